//! The background thread that drives each pool's upkeep.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use super::registry;
use crate::sync::contain;

const TICK: Duration = Duration::from_millis(250);

pub(crate) fn ensure_monitor() {
    static RUNNING: AtomicBool = AtomicBool::new(false);
    if cfg!(crewpool_model) || RUNNING.swap(true, Relaxed) {
        return;
    }
    if let Err(error) = thread::Builder::new().name("crewpool-monitor".into()).spawn(monitor) {
        RUNNING.store(false, Relaxed);
        contain(|| {
            tracing::error!(target: "crewpool", %error, "could not start the monitor thread; the next new pool or worker tries again");
        });
    }
}

fn monitor() {
    loop {
        thread::sleep(TICK);
        for pool in registry::live_pools() {
            contain(move || pool.upkeep());
        }
    }
}
