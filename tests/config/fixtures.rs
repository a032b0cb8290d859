//! Sample files, and ways to load and read them.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io, thread};

use crewpool::{PoolConfig, Pools, PoolsError, RejectionPolicy};
use tempfile::TempDir;

pub const MAIL_TOML: &str = r#"[pools.mail]
core_threads = 10
max_threads = 200
queue_capacity = 25          # or "unbounded"
keep_alive = "90s"
thread_name_prefix = "taskExecutor->"
rejection_policy = "caller_runs"
wait_for_tasks = true
await_termination_timeout = "60s"
"#;

pub const MAIL_YAML: &str = "pools:
  mail:
    core_threads: 10
    max_threads: 200
    queue_capacity: 25
    keep_alive: 90s
    thread_name_prefix: taskExecutor->
    rejection_policy: caller_runs
    wait_for_tasks: true
    await_termination_timeout: 60s
";

/// What both samples say.
pub fn mail_config() -> PoolConfig {
    let mut config = PoolConfig::default();
    config.core_threads = 10;
    config.max_threads = 200;
    config.queue_capacity = 25.into();
    config.keep_alive = Duration::from_secs(90);
    config.thread_name_prefix = Some("taskExecutor->".into());
    config.rejection_policy = RejectionPolicy::CallerRuns;
    config.await_termination_timeout = Some(Duration::from_secs(60));
    config
}

/// A file in a folder of its own.
pub struct Saved {
    pub folder: TempDir,
    pub path: PathBuf,
}

impl Saved {
    pub fn new(name: &str, content: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let saved = Self { path: folder.path().join(name), folder };
        saved.write(content);
        saved
    }

    pub fn write(&self, content: impl AsRef<[u8]>) {
        fs::write(&self.path, content).unwrap();
    }

    pub fn load(&self) -> Result<Pools, PoolsError> {
        Pools::from_file(&self.path)
    }
}

pub fn from_toml(text: &str) -> Pools {
    Pools::builder().toml(text).build().unwrap()
}

pub fn config_of(pools: &Pools, name: &str) -> PoolConfig {
    pools.get(name).unwrap().config()
}

pub fn names_in(pools: &Pools) -> Vec<String> {
    pools.all().iter().map(|pool| pool.name().to_owned()).collect()
}

#[track_caller]
pub fn assert_mentions(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    for part in parts {
        assert!(message.contains(part), "no {part:?} in: {message}");
    }
}

/// Installs a global subscriber that blocks for ever on its first line, as on a full pipe.
pub fn install_stalled_log() {
    fn stalled() -> io::Sink {
        loop {
            thread::park();
        }
    }
    tracing_subscriber::fmt().with_writer(stalled).init();
}
