//! What follows a run of a task that may run again.

use super::locked::Locked;
use super::shared::Scheduler;
use super::sharing;
use super::slots::SlotIndex;
use crate::stats::RunOutcome;
use crate::task::{FailureCause, Job, JoinErrorKind, Rerun};

/// Ends the run and plans the next in one step, so that a cancel or a shutdown finds the task in one of them.
pub(super) fn after_run(
    scheduler: &Scheduler,
    slot: SlotIndex,
    job: Job,
    ended: u64,
) -> Locked<'_> {
    let mut pool = scheduler.lock();
    let state = &mut *pool.state;
    let is_cancelled = state.slots.at(slot).task().is_some_and(|task| task.is_cancelled);
    state.finish(slot, ended);
    sharing::settle(state, slot, true, ended);
    state.slots.clear(slot);
    match job.rerun().filter(|_| !is_cancelled) {
        Some(Rerun::Periodic(failure)) => pool.run_again(job, outcome(failure)),
        None => pool.release_closure(job, JoinErrorKind::Cancelled),
    }
    pool
}

fn outcome(failure: Option<FailureCause>) -> RunOutcome {
    match failure {
        None => RunOutcome::Succeeded,
        Some(FailureCause::Error) => RunOutcome::Failed,
        Some(FailureCause::Panic) => RunOutcome::Panicked,
    }
}
