//! A pool's timer and cleanup threads. Each exists only while the pool has had its kind of work lately.

use std::sync::Arc;
use std::time::Duration;

use super::current;
use super::idle::Sleeper;
use super::invariants::serve_waiting;
use super::locked::{Locked, State};
use super::shared::Scheduler;
use super::timers::BackgroundThread;
use crate::task::JoinErrorKind;
use crate::time::{TimeLimit, nanos};

/// How long such a thread stays with nothing to do.
const LINGER: Duration = Duration::from_secs(10);
const CLEANUP_BATCH: usize = 64;

/// Expires tasks on time, even when every worker is stuck.
pub(super) fn watch_timers(scheduler: &Scheduler) {
    let mut sleep = Linger::new(|state| &mut state.timer_thread);
    while let Some(limit) = scheduler.update(|pool| {
        serve_waiting(pool);
        sleep.begin(pool, pool.state.timers.next_due())
    }) {
        sleep.sleeper.sleep(limit);
    }
}

/// Drops the closures of expired tasks, so that their destructors hold up nothing else.
pub(super) fn clean_up(scheduler: &Scheduler) {
    let mut sleep = Linger::new(|state| &mut state.cleanup_thread);
    loop {
        drop_expired(scheduler);
        let next = |pool: &Locked<'_>| pool.state.expired.front().map(|_| 0);
        let Some(limit) = scheduler.update(|pool| sleep.begin(pool, next(pool))) else { return };
        sleep.sleeper.sleep(limit);
    }
}

pub(super) fn drop_expired(scheduler: &Scheduler) {
    let mut state = scheduler.lock_state();
    let count = state.expired.len().min(CLEANUP_BATCH);
    let batch: Vec<_> = state.expired.drain(..count).collect();
    drop(state);
    current::on_behalf_of(scheduler.id, || {
        batch.into_iter().for_each(|job| job.discard(JoinErrorKind::Expired))
    });
    scheduler.update(|pool| pool.state.unfinished -= count);
}

struct Linger {
    sleeper: Arc<Sleeper>,
    record: fn(&mut State) -> &mut BackgroundThread,
    /// When it leaves, if no work comes first.
    leaves_at: Option<u64>,
}

impl Linger {
    fn new(record: fn(&mut State) -> &mut BackgroundThread) -> Self {
        Self { sleeper: Sleeper::current(), record, leaves_at: None }
    }

    /// Says how long to sleep, given when its next work is due. `None` if the thread should leave.
    fn begin(&mut self, pool: &mut Locked<'_>, due: Option<u64>) -> Option<TimeLimit> {
        if self.sleeper.reset() || due.is_some() {
            self.leaves_at = None;
        }
        let until = due.unwrap_or_else(|| *self.leaves_at.get_or_insert(pool.now + nanos(LINGER)));
        if due.is_none() && (pool.state.is_drained() || until <= pool.now) {
            *(self.record)(&mut pool.state) = BackgroundThread::Absent;
            return None;
        }
        *(self.record)(&mut pool.state) =
            BackgroundThread::Asleep { until, sleeper: self.sleeper.clone() };
        Some(TimeLimit::at(until))
    }
}
