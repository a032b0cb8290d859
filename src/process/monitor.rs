//! The background thread that drives each pool's upkeep and sampling, and looks for deadlocks.
//!
//! All pools share it, so it runs no user code: whatever might gets a thread of its own.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::registry;
use super::sampler::Sampler;
use crate::log;
use crate::scheduler::{Scheduler, Upkeep, break_deadlocks, resizing};
use crate::sync::contain;
use crate::task::note_global_subscriber;
use crate::time::{nanos, now};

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
    let (mut retries, mut sampler) = (Vec::new(), Sampler::default());
    loop {
        note_global_subscriber();
        let next_tick = now() + nanos(TICK);
        while let Some(due) = sampler.due().filter(|&due| due < next_tick) {
            sleep_until(due);
            if contain(|| sampler.round(release, restore)).is_none() {
                sampler = Sampler::default();
            }
        }
        sleep_until(next_tick);
        contain(|| tick(&mut retries, &mut sampler));
    }
}

fn sleep_until(moment: u64) {
    thread::sleep(Duration::from_nanos(moment.saturating_sub(now())));
}

/// `retries` has the address of each pool whose spawns are being retried, and the thread that does it.
fn tick(retries: &mut Vec<(usize, JoinHandle<()>)>, sampler: &mut Sampler) {
    retries.retain(|(_, thread)| !thread.is_finished());
    let pools = registry::pools();
    break_deadlocks(&pools);
    for pool in pools {
        let address = Arc::as_ptr(&pool).addr();
        let Upkeep { must_retry, has_work } = pool.upkeep();
        if has_work {
            sampler.watch(&pool);
        }
        if must_retry && !retries.iter().any(|(other, _)| *other == address) {
            let own = pool.clone();
            match aside(move || own.retry_spawns()) {
                Some(thread) => retries.push((address, thread)),
                // The process can have no new thread, so this is also what expires tasks.
                None => pool.retry_spawns(),
            }
        } else {
            release(pool);
        }
    }
}

/// A pool's hooks are dropped with its last reference.
fn release(pool: Arc<Scheduler>) {
    if let Some(last) = Arc::into_inner(pool) {
        aside(move || drop(last));
    }
}

fn restore(pool: &Arc<Scheduler>) {
    let own = pool.clone();
    // If the process can have no new thread, nor can the pool.
    aside(move || resizing::restore(&own));
}

fn aside(work: impl FnOnce() + Send + 'static) -> Option<JoinHandle<()>> {
    thread::Builder::new().name("crewpool-upkeep".into()).spawn(work).ok()
}
