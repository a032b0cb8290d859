//! The background thread that drives each pool's upkeep and looks for deadlocks.
//!
//! All pools share it, so it runs no user code: whatever might gets a thread of its own.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::registry;
use crate::log;
use crate::scheduler::{Scheduler, break_deadlocks};
use crate::sync::contain;
use crate::task::note_global_subscriber;

const TICK: Duration = Duration::from_millis(250);

pub(crate) fn ensure_monitor() {
    static RUNNING: AtomicBool = AtomicBool::new(false);
    if cfg!(crewpool_model) || RUNNING.swap(true, Relaxed) {
        return;
    }
    log::prepare();
    if let Err(error) = thread::Builder::new().name("crewpool-monitor".into()).spawn(monitor) {
        RUNNING.store(false, Relaxed);
        log::emit(move || {
            tracing::error!(target: "crewpool", %error, "could not start the monitor thread; the next new pool or worker tries again");
        });
    }
}

fn monitor() {
    let mut retries = Vec::new();
    loop {
        note_global_subscriber();
        thread::sleep(TICK);
        contain(|| tick(&mut retries));
    }
}

/// `retries` has the address of each pool whose spawns are being retried, and the thread that does it.
fn tick(retries: &mut Vec<(usize, JoinHandle<()>)>) {
    retries.retain(|(_, thread)| !thread.is_finished());
    let pools = registry::pools();
    break_deadlocks(&pools);
    for pool in pools {
        let address = Arc::as_ptr(&pool).addr();
        if pool.upkeep() && !retries.iter().any(|(other, _)| *other == address) {
            let own = pool.clone();
            match aside(move || own.retry_spawns()) {
                Some(thread) => retries.push((address, thread)),
                // The process can have no new thread, so this is also what expires tasks.
                None => pool.retry_spawns(),
            }
        } else if let Some(last) = Arc::<Scheduler>::into_inner(pool) {
            // The pool's hooks are dropped with it.
            aside(move || drop(last));
        }
    }
}

fn aside(work: impl FnOnce() + Send + 'static) -> Option<JoinHandle<()>> {
    thread::Builder::new().name("crewpool-upkeep".into()).spawn(work).ok()
}
