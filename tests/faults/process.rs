//! What can happen to a whole process: a limit on threads, a stop, and `panic = "abort"`.

use std::error::Error;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use crewpool::{JoinErrorKind, RejectReason, ThreadPoolExecutor};
use futures_lite::future::block_on;
use rustix::process::{Resource, Rlimit, Signal, geteuid, getrlimit, setrlimit};

use crate::own_process::{own_process, own_process_by};
use crate::support::*;

/// This test binary, as a user whom the limit binds. Root ignores it.
fn unprivileged() -> Command {
    const NOBODY: u32 = 65_534;
    // That user may not be able to reach the binary by its own path.
    let mut command = Command::new("/proc/self/exe");
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// Runs `steps` while the kernel refuses this process any new thread.
fn at_the_limit<T>(steps: impl FnOnce() -> T) -> T {
    let usual = getrlimit(Resource::Nproc);
    setrlimit(Resource::Nproc, Rlimit { current: Some(1), ..usual }).unwrap();
    assert!(thread::Builder::new().spawn(|| ()).is_err(), "the limit binds");
    let result = steps();
    setrlimit(Resource::Nproc, usual).unwrap();
    result
}

#[test]
fn at_the_process_limit_a_pool_works_with_the_threads_it_has_and_grows_later() {
    own_process_by(unprivileged(), || {
        let pool = sized(4, 4, 2).build().unwrap();
        let held = hold(&pool);
        at_the_limit(|| {
            let expiring = pool.task().start_deadline(MOMENT).submit(|| ()).unwrap();
            assert_eq!(fate(expiring), JoinErrorKind::Expired);
            let queued = [1, 2].map(|n| pool.submit(move || n).unwrap());
            let rejected = pool.execute(|| ()).unwrap_err();
            assert_eq!(rejected.reason(), RejectReason::SpawnFailed);
            let cause = rejected.source().unwrap().downcast_ref::<io::Error>().unwrap();
            assert_eq!(cause.kind(), io::ErrorKind::WouldBlock);
            drop(held);
            assert_eq!(queued.map(|handle| handle.join().unwrap()), [1, 2]);
        });
        meet(&pool, 4);
        assert_unharmed(&pool);
    });
}

#[test]
fn a_first_pool_built_at_the_process_limit_recovers() {
    own_process_by(unprivileged(), || {
        let pool = at_the_limit(|| {
            let pool = sized(2, 2, 2).prestart(true).build().unwrap();
            assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::SpawnFailed);
            pool
        });
        meet(&pool, 2);
        // Only the monitor, which could not start either, expires this one.
        let held = [(); 2].map(|()| hold(&pool));
        at_the_limit(|| {
            let expiring = pool.task().start_deadline(MOMENT).submit(|| ()).unwrap();
            assert_eq!(fate(expiring), JoinErrorKind::Expired);
        });
        drop(held);
        assert_unharmed(&pool);
    });
}

#[test]
fn at_the_process_limit_closing_loses_nothing() {
    own_process_by(unprivileged(), || {
        let (pool, log) = (sized(1, 1, 4).build().unwrap(), Log::new());
        pool.pause();
        pool.execute(log.task(())).unwrap();
        assert!(at_the_limit(|| block_on(pool.close_async())).terminated);
        assert_eq!(log.entries().len(), 1);
    });
}

#[cfg(all(feature = "config", feature = "prometheus"))]
#[test]
fn at_the_process_limit_an_endpoint_is_an_error_and_a_set_still_closes() {
    own_process_by(unprivileged(), || {
        let pools = crewpool::Pools::builder().toml("[pools.a]\n[pools.b]\nclose_after = ['a']");
        let pools = pools.build().unwrap();
        pools.all().iter().for_each(|pool| pool.execute(|| thread::sleep(MOMENT)).unwrap());
        let report = at_the_limit(|| {
            assert!(crewpool::MetricsEndpoint::builder().listen("127.0.0.1:0").start().is_err());
            block_on(pools.close_async())
        });
        assert!(report.terminated && report.pools.iter().all(|pool| pool.completed == 1));
    });
}

#[test]
fn a_process_that_is_stopped_and_continued_loses_no_task_and_no_time_limit() {
    own_process(|| {
        const LONG: Duration = Duration::from_secs(1);
        let busy = ThreadPoolExecutor::fixed("busy", 3, 4).unwrap();
        let producers = [(); 2].map(|()| {
            from_thread(&busy, |pool| (0..).take_while(|_| pool.execute(|| ()).is_ok()).count())
        });
        let pool = sized(0, 2, 1).eager_growth(true).keep_alive(MOMENT).build().unwrap();
        let (held, began) = (hold(&pool), Instant::now());
        let sleeper = pool.submit(move || crewpool::sleep(LONG).map(|()| began.elapsed())).unwrap();

        let stop_thrice = "for _ in 1 2 3; do kill -STOP $PPID; sleep 0.1; kill -CONT $PPID; done";
        assert!(Command::new("sh").args(["-c", stop_thrice]).status().unwrap().success());

        busy.close();
        let sent: usize = producers.into_iter().map(|producer| producer.join().unwrap()).sum();
        assert_eq!(busy.stats().completed, sent as u64);
        assert!(pool.stats().longest_running >= Duration::from_millis(250), "stopped time counts");
        assert!(sleeper.join().unwrap().unwrap() >= LONG);
        drop(held);
        eventually("the threads retire", || pool.stats().threads == 0);
        assert_unharmed(&pool);
    });
}

#[test]
#[ignore = "builds the crate and its dependencies again"]
fn with_panic_abort_everything_works_until_a_task_panics() {
    let (root, project) =
        (env!("CARGO_MANIFEST_DIR"), Path::new(env!("CARGO_TARGET_TMPDIR")).join("aborting"));
    let manifest = format!(
        r#"
        package = {{ name = "aborting", edition = "2024" }}
        bin = [{{ name = "aborting", path = '{root}/tests/faults/aborting.rs' }}]
        dependencies.crewpool = {{ path = '{root}', default-features = false }}
        profile.dev = {{ panic = "abort", debug = false }}
        [workspace]
        "#
    );
    fs::create_dir_all(&project).unwrap();
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::copy(Path::new(root).join("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--offline", "--target-dir", "target"]).current_dir(project);
    let output = cargo.output().unwrap();

    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(String::from_utf8_lossy(&output.stdout), "nothing has panicked\n", "{stderr}");
    assert_eq!(output.status.signal(), Some(Signal::ABORT.as_raw()), "{stderr}");
    assert!(stderr.contains("'doomed-1'") && stderr.contains("on purpose"), "{stderr}");
}
