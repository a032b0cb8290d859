//! Runs one task inside its scope, its span and the user's hook, and reports its failure.

use std::sync::Arc;

use super::current;
use super::shared::Scheduler;
use super::workers::SlotIndex;
use crate::sync::{contain, dispose, run_within};
use crate::task::{
    Fault, Job, Label, PoolScope, Promised, RESOLVED, TaskFailure, TaskId, TaskInfo, TaskScope,
};

/// Every task runs here, on whichever thread, and nothing unwinds out of it.
///
/// Returns the task's promise, which the caller resolves once the task is counted.
#[inline]
pub(super) fn run(
    scheduler: &Scheduler,
    mut job: Job,
    id: TaskId,
    started: u64,
) -> Option<Arc<dyn Promised>> {
    let describe = scheduler.describer(&job);
    let scope = TaskScope::enter(job.work.promise(), job.deadline);
    let mut task = || {
        let fault = match &scheduler.hooks.around_task {
            Some(hook) => run_within(|task| hook(&describe(), task), || job.work.run(&describe)),
            None => job.work.run(&describe),
        };
        fault.inspect(|fault| note_fault(scheduler, job.label, fault, &describe))
    };
    match job.context {
        None => drop(task()),
        Some(context) => {
            let start_by = job.deadline.map(|deadline| deadline.moment().saturating_sub(id));
            context.run(started.saturating_sub(id), start_by, task);
            // It may hold the last reference to the subscriber.
            dispose(context);
        }
    }
    scope.leave()
}

/// Runs a `CallerRuns` task, which has a slot and holds its key, if it has one.
pub(super) fn run_on_submitter(scheduler: &Scheduler, slot: SlotIndex, job: Job) {
    let _scope = PoolScope::enter(Some(scheduler.stop.clone()));
    let promise = current::helping(scheduler.id, || run_nested(scheduler, job));
    scheduler.update(|pool| {
        scheduler.vacate(pool, slot);
        pool.state.unfinished -= 1;
        pool.effects
            .wakeups
            .add(promise.as_ref().and_then(|it| it.latch().set(RESOLVED)).unwrap_or_default());
    });
}

/// Runs a task that was given back to the user, who wants it done whatever the pool's state.
pub(crate) fn run_unstarted(scheduler: &Scheduler, job: Job) {
    let _scope = PoolScope::enter(None);
    run_nested(scheduler, job).inspect(|promise| promise.latch().set_and_wake(RESOLVED));
}

fn run_nested(scheduler: &Scheduler, job: Job) -> Option<Arc<dyn Promised>> {
    let (outer, now) = (TaskScope::enter_empty(), crate::time::now());
    let promise = current::nested(|| run(scheduler, job, now, now));
    outer.leave();
    promise
}

#[cold]
fn note_fault(scheduler: &Scheduler, label: Label, fault: &Fault, describe: &dyn Fn() -> TaskInfo) {
    scheduler.lock_state().counters.count_failed(label, fault.cause);
    if !fault.held_by_handle {
        let failure =
            TaskFailure { task: describe(), cause: fault.cause, message: fault.message.clone() };
        report_failure(scheduler, &failure);
    }
}

/// Passes a failure that no handle will show to the user's handler, or else to the log.
pub(crate) fn report_failure(scheduler: &Scheduler, failure: &TaskFailure) {
    let handler = scheduler.hooks.on_failure.as_ref();
    if handler.and_then(|handler| contain(|| handler(failure))).is_none() {
        scheduler.failure_log.report(failure);
    }
}
