//! Runs one task inside its scope, its span and the user's hook, and reports its failure.

use std::sync::Arc;

use super::current;
use super::events;
use super::shared::Scheduler;
use super::slots::SlotIndex;
use crate::sync::{contain, dispose, run_within};
use crate::task::{
    Context, FailureCause, Fault, Job, JoinErrorKind, Label, PoolScope, Promised, RESOLVED, Repeat,
    SpanFields, TaskFailure, TaskId, TaskInfo, TaskScope,
};
use crate::worker_state::StateScope;

/// Every task runs here, on whichever thread, and nothing unwinds out of it.
///
/// Returns the task's promise, which the caller resolves once the task is counted. A task that may run
/// again gives none, and is the only kind that still has its context afterwards.
#[inline(always)]
pub(super) fn run(
    scheduler: &Scheduler,
    job: &mut Job,
    id: TaskId,
    started: u64,
) -> Option<Arc<dyn Promised>> {
    let needs_nothing =
        job.work.promise().is_none() && job.deadline.is_none() && job.context.is_none();
    if needs_nothing && scheduler.hooks.around_task.is_none() {
        call(scheduler, job, None);
        return None;
    }
    call_any(scheduler, job, id, started)
}

#[inline(always)]
fn call_any(
    scheduler: &Scheduler,
    job: &mut Job,
    id: TaskId,
    started: u64,
) -> Option<Arc<dyn Promised>> {
    match job.timing().and_then(|timing| timing.repeat) {
        None => call_wrapped(scheduler, job, id, started),
        Some(repeat) => call_repeated(scheduler, job, id, started, repeat),
    }
}

#[cold]
fn call_repeated(
    scheduler: &Scheduler,
    job: &mut Job,
    id: TaskId,
    started: u64,
    repeat: Repeat,
) -> Option<Arc<dyn Promised>> {
    let kept = job.context.clone()?;
    match repeat {
        // The schedule's context brings its subscriber and runtime.
        Repeat::Every(..) => kept.run(0, None, || {
            job.context = kept.for_one_run(SpanFields {
                pool: scheduler.name(),
                name: kept.name().or(scheduler.names.name(job.label)).map(|name| &**name),
                location: job.location,
                priority: job.priority,
                is_keyed: job.key.is_some(),
            });
            call_wrapped(scheduler, job, id, started);
            None
        }),
        Repeat::OnError => {
            let promise = call_wrapped(scheduler, job, id, started)?;
            if promise.rerun().is_none() {
                dispose(kept);
                return Some(promise);
            }
            let (pool, label) = (Arc::downgrade(&scheduler.to_arc()), job.label);
            promise.on_giving_up(Box::new(move |failure| {
                let Some(scheduler) = pool.upgrade() else { return };
                scheduler.lock_state().counters.count_failed(label, failure.cause);
                report_failure(&scheduler, &failure);
            }));
        }
    }
    job.context = Some(kept);
    None
}

#[inline(never)]
fn call_wrapped(
    scheduler: &Scheduler,
    job: &mut Job,
    id: TaskId,
    started: u64,
) -> Option<Arc<dyn Promised>> {
    let scope = TaskScope::enter(job.work.promise().cloned(), job.deadline);
    let (context, label, location) = (job.context.take(), job.label, job.location);
    let start_by = job.deadline.map(|deadline| deadline.moment().saturating_sub(id));
    let mut task = || call(scheduler, job, context.as_deref());
    let mut hooked = || match &scheduler.hooks.around_task {
        Some(hook) => run_within(
            |task| hook(&scheduler.describe(label, location, context.as_deref()), task),
            &mut task,
        ),
        None => task(),
    };
    match &context {
        Some(context) => context.run(started.saturating_sub(id), start_by, hooked),
        None => drop(hooked()),
    }
    // It may hold the last reference to the subscriber.
    dispose(context);
    scope.leave()
}

#[inline(always)]
fn call(scheduler: &Scheduler, job: &mut Job, context: Option<&Context>) -> Option<Box<Fault>> {
    // Lazy, because most tasks are never described.
    let (label, location) = (job.label, job.location);
    let describe = move || scheduler.describe(label, location, context);
    job.work.run(describe).inspect(|fault| note_fault(scheduler, label, fault, describe()))
}

/// Runs a `CallerRuns` task, which has a slot and holds its key, if it has one.
pub(super) fn run_on_submitter(scheduler: &Scheduler, slot: SlotIndex, job: Job) {
    let _scope = PoolScope::enter(Some(scheduler.stop.clone()), None);
    let promise = current::on_behalf_of(scheduler.id, || run_nested(scheduler, job));
    scheduler.update(|pool| {
        scheduler.vacate(pool, slot);
        pool.state.unfinished -= 1;
        pool.effects
            .wakeups
            .add(promise.as_ref().map(|it| it.latch().set(RESOLVED)).unwrap_or_default());
    });
}

/// Runs a task that was given back to the user, who wants it done whatever the pool's state.
pub(crate) fn run_unstarted(scheduler: &Scheduler, job: Job) {
    let _scope = PoolScope::enter(None, None);
    let state = StateScope::enter();
    if let Some(Err(error)) = scheduler.hooks.state.as_ref().map(|factory| state.renew(factory)) {
        scheduler.lock_state().counters.state_failures += 1;
        events::state_failed(scheduler.name(), error, 1);
        return job.discard(JoinErrorKind::NoWorkerState);
    }
    run_nested(scheduler, job).inspect(|promise| promise.latch().set(RESOLVED).wake());
}

fn run_nested(scheduler: &Scheduler, mut job: Job) -> Option<Arc<dyn Promised>> {
    let now = scheduler.now();
    let promise = current::nested(|| call_any(scheduler, &mut job, now, now));
    if job.context.is_some() {
        // Only a worker can have it run again.
        job.discard(JoinErrorKind::Discarded);
    }
    promise
}

#[cold]
fn note_fault(scheduler: &Scheduler, label: Label, fault: &Fault, task: TaskInfo) {
    if fault.is_retried {
        return events::attempt_failed(&task, &fault.message);
    }
    let mut state = scheduler.lock_state();
    state.counters.count_failed(label, fault.cause);
    if let Some(slot) = current::slot_in(scheduler.id)
        && scheduler.hooks.state.is_some()
        && fault.cause == FailureCause::Panic
    {
        state.stateless.spoil(slot);
        state.needs_slow_path = true;
    }
    drop(state);
    if !fault.held_by_handle {
        let failure = TaskFailure { task, cause: fault.cause, message: fault.message.clone() };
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
