//! Small pools, and tasks that hold their workers.

#![allow(dead_code, reason = "each test binary uses a part of it")]

use std::sync::mpsc;
use std::time::{Duration, Instant};

use crewpool::{ExecutorBuilder, ThreadPoolExecutor};

pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn one_thread(name: &str, queue: usize) -> ExecutorBuilder {
    ThreadPoolExecutor::builder(name).max_threads(1).queue_capacity(queue)
}

/// Ends its task when dropped.
#[must_use]
pub struct Held(mpsc::Sender<()>);

/// Returns once a task named `held`, submitted at the caller's line, is running.
#[track_caller]
pub fn hold(pool: &ThreadPoolExecutor) -> Held {
    let ((release, released), (start, started)) = (mpsc::channel(), mpsc::channel());
    let task = move || {
        start.send(()).unwrap();
        let _ = released.recv();
    };
    pool.task().name("held").execute(task).unwrap();
    started.recv_timeout(PATIENCE).unwrap();
    Held(release)
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
