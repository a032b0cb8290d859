//! A pool's timer and cleanup threads. Each exists only while the pool has had its kind of work lately.

use std::time::Duration;

use super::idle::Sleeper;
use super::invariants::serve_waiting;
use super::shared::Scheduler;
use super::timers::{BackgroundThread, Duty};
use crate::task::JoinErrorKind;
use crate::time::{TimeLimit, nanos};

/// How long such a thread stays with nothing to do.
const LINGER: Duration = Duration::from_secs(10);
const CLEANUP_BATCH: usize = 64;

/// Returns once the duty has had no work for `LINGER`, or the pool is drained.
pub(super) fn run_background(scheduler: &Scheduler, duty: Duty) {
    let (sleeper, mut idle_since) = (Sleeper::current(), None);
    loop {
        if duty == Duty::Cleanup {
            drop_expired(scheduler);
        }
        let mut pool = scheduler.lock();
        // This is what expires the timers that are due.
        serve_waiting(&mut pool);
        let due = pool.state.next_work(duty);
        if sleeper.reset() || due.is_some() {
            idle_since = None;
        }
        let until = due.unwrap_or_else(|| *idle_since.get_or_insert(pool.now) + nanos(LINGER));
        if due.is_none() && (pool.state.is_drained() || until <= pool.now) {
            pool.state.background[duty as usize] = BackgroundThread::Absent;
            return scheduler.commit(pool);
        }
        pool.state.background[duty as usize] =
            BackgroundThread::Asleep { until, sleeper: sleeper.clone() };
        scheduler.commit(pool);
        sleeper.sleep(TimeLimit::at(until));
    }
}

pub(super) fn drop_expired(scheduler: &Scheduler) {
    let mut state = scheduler.lock_state();
    let count = state.expired.len().min(CLEANUP_BATCH);
    let batch = state.expired.drain(..count).map(|job| (job, JoinErrorKind::Expired)).collect();
    drop(state);
    scheduler.drop_closures(batch);
}
