//! Settings by key, for files, environment variables and serde.

use super::scalar::{Kind, Scalar, fold, quote, read_limit};
use super::settings::PoolConfig;

/// One field of [`PoolConfig`].
#[derive(Debug)]
pub(crate) struct Setting {
    pub(crate) key: &'static str,
    read: fn(&mut PoolConfig, &Scalar) -> Result<(), String>,
    pub(super) write: fn(&PoolConfig) -> Scalar,
}

macro_rules! settings {
    (@read) => { Kind::read };
    (@read $read:path) => { $read };
    ($($field:ident $(: $read:path)?),* $(,)?) => {
        pub(super) const SETTINGS: &[Setting] = &[$(Setting {
            key: stringify!($field),
            read: |config, value| settings!(@read $($read)?)(value).map(|value| config.$field = value),
            write: |config| config.$field.write(),
        }),*];

        // Stops compiling when a field is missing from the list.
        const _: fn(PoolConfig) = |PoolConfig { $($field: _),* }| ();
    };
}

settings![
    core_threads,
    max_threads,
    auto_size,
    queue_capacity,
    keep_alive,
    allow_core_timeout,
    prestart,
    eager_growth,
    rejection_policy,
    start_deadline,
    max_queued_per_key,
    fair_sharing,
    max_running_per_group: read_limit,
    max_delayed_tasks,
    stuck_task_threshold,
    wait_for_tasks,
    await_termination_timeout,
    thread_name_prefix,
    stack_size,
];

/// The setting that `key` spells, in any case and with any separators.
pub(crate) fn find_setting(key: &str) -> Result<&'static Setting, String> {
    let folded = fold(key);
    SETTINGS.iter().find(|setting| fold(setting.key) == folded).ok_or_else(|| {
        let keys: Vec<_> = SETTINGS.iter().map(|setting| setting.key).collect();
        format!("unknown key {}; the settings are {}", quote(key), keys.join(", "))
    })
}

/// A [`PoolConfig`] that is being filled in, by one or more layers that each override the last.
#[derive(Clone, Debug)]
pub(crate) struct Draft {
    config: PoolConfig,
    core_threads: Option<usize>,
    max_threads: Option<usize>,
    in_this_layer: Vec<&'static str>,
}

impl Draft {
    /// Starts from the defaults.
    pub(crate) fn new() -> Self {
        Self { core_threads: None, max_threads: None, ..PoolConfig::default().into() }
    }

    pub(crate) fn start_layer(&mut self) {
        self.in_this_layer.clear();
    }

    pub(crate) fn set(&mut self, setting: &Setting, value: &Scalar) -> Result<(), String> {
        let key = setting.key;
        if self.in_this_layer.contains(&key) {
            return Err(format!("{key} is given twice; keep one"));
        }
        self.in_this_layer.push(key);
        (setting.read)(&mut self.config, value).map_err(|problem| format!("{key} {problem}"))?;
        match key {
            "core_threads" => self.core_threads = Some(self.config.core_threads),
            "max_threads" => self.max_threads = Some(self.config.max_threads),
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> PoolConfig {
        self.config.set_threads(self.core_threads, self.max_threads);
        self.config
    }
}

impl From<PoolConfig> for Draft {
    fn from(config: PoolConfig) -> Self {
        Self {
            core_threads: Some(config.core_threads),
            max_threads: Some(config.max_threads),
            config,
            in_this_layer: Vec::new(),
        }
    }
}
