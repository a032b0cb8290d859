//! The one background thread of the process: it drives each pool's upkeep, and publishes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use super::publisher::Occasion;
use super::registry;
use crate::scheduler::Scheduler;
use crate::sync::contain;

const TICK: Duration = Duration::from_millis(250);
const TICKS_PER_PUBLISH: usize = 4;

/// Makes a new pool known, and publishes its counters at zero.
pub(crate) fn register(pool: &Arc<Scheduler>) {
    // A model's pools live inside one execution, where no outside thread may touch them.
    if cfg!(crewpool_model) {
        return;
    }
    registry::add(pool);
    ensure_monitor();
    registry::publish_pool(pool.name());
}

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
        for _ in 0..TICKS_PER_PUBLISH {
            thread::sleep(TICK);
            for pool in registry::live_pools() {
                contain(move || pool.upkeep());
            }
        }
        contain(|| registry::publish_all(Occasion::Timer));
    }
}
