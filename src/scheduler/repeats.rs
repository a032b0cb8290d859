//! What follows a run of a task that may run again.

use std::time::Duration;

use super::locked::Locked;
use super::shared::Scheduler;
use super::sharing;
use super::slots::SlotIndex;
use crate::stats::RunOutcome;
use crate::task::{CANCELLED, FailureCause, Job, JoinErrorKind, Rerun};
use crate::time::nanos;

/// Ends the run and plans the next in one step, so that a cancel or a shutdown finds the task in one of them.
pub(super) fn after_run(
    scheduler: &Scheduler,
    slot: SlotIndex,
    job: Job,
    ended: u64,
) -> Locked<'_> {
    let mut pool = scheduler.lock();
    let state = &mut *pool.state;
    let key = state.slots.finish(slot, ended);
    sharing::settle(state, slot, true, ended);
    state.slots.clear(slot);
    let last = match job.rerun().filter(|_| !job.is_cancelled()) {
        Some(Rerun::Periodic(failure)) => {
            pool.run_again(job, outcome(failure));
            None
        }
        Some(Rerun::Retry(pause)) => match next_attempt(scheduler, &pool, &job, pause) {
            Ok(due) => {
                pool.state.counters.count_retry(job.label);
                pool.delay(job, due);
                // It keeps its key.
                return pool;
            }
            Err(reason) => Some((job, reason)),
        },
        None => Some((job, JoinErrorKind::Cancelled)),
    };
    key.inspect(|&key| pool.state.backlog.release_key(key));
    last.into_iter().for_each(|(job, reason)| pool.release_closure(job, reason));
    pool
}

/// When the next attempt is due, or why there is none.
fn next_attempt(
    scheduler: &Scheduler,
    pool: &Locked<'_>,
    job: &Job,
    pause: Duration,
) -> Result<u64, JoinErrorKind> {
    let (state, due) = (&*pool.state, pool.now.saturating_add(nanos(pause)));
    if state.lifecycle.is_shutdown() || scheduler.stop.is_set(CANCELLED) {
        Err(JoinErrorKind::ShutDown)
    } else if job.deadline.is_some_and(|deadline| deadline.moment() <= due) {
        Err(JoinErrorKind::Expired)
    } else if state.delayed() >= state.config.max_delayed_tasks {
        Err(JoinErrorKind::Refused)
    } else {
        Ok(due)
    }
}

fn outcome(failure: Option<FailureCause>) -> RunOutcome {
    match failure {
        None => RunOutcome::Succeeded,
        Some(FailureCause::Error) => RunOutcome::Failed,
        Some(FailureCause::Panic) => RunOutcome::Panicked,
    }
}
