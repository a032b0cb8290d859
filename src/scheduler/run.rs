//! Runs one task inside its span, its scope and the user's hook, and reports its failure.

use std::panic::Location;
use std::sync::Arc;

use super::events;
use super::nested::Nesting;
use super::seat::{Unresolved, resolve};
use super::state::Scheduler;
use crate::sync::{contain, run_within};
use crate::task::{
    Extras, FailureCause, Fault, Job, Label, PoolScope, TaskFailure, TaskInfo, TaskScope,
};

impl Scheduler {
    /// A task with no span needs little wrapping, as a worker's scope is nearly the right one.
    #[inline(always)]
    pub(super) fn run(&self, job: &mut Job, waited: u64) -> Unresolved {
        if matches!(job.extras, Extras::Traced(..) | Extras::Boxed(..))
            || self.hooks.around_task.is_some()
        {
            return self.run_wrapped(job, waited);
        }
        let (promise, deadline) = (job.work.promise().cloned(), job.plan().deadline);
        let scope =
            (promise.is_some() || deadline.is_some()).then(|| TaskScope::enter(promise, deadline));
        let describe = self.describer(job);
        if let Some(fault) = job.work.run(&describe) {
            self.note_fault(&fault, describe);
        }
        scope?.leave()
    }

    #[inline(never)]
    pub(super) fn run_wrapped(&self, job: &mut Job, waited: u64) -> Unresolved {
        let describe = self.describer(job);
        let (plan, trace) = (job.plan(), job.extras.take_trace());
        let scope = TaskScope::enter(job.work.promise().cloned(), plan.deadline);
        let start_by = plan.deadline.map(|deadline| deadline.saturating_sub(job.accepted));
        let mut task = || {
            let fault = match &self.hooks.around_task {
                Some(hook) => {
                    run_within(|task| hook(&describe(), task), || job.work.run(&describe))
                }
                None => job.work.run(&describe),
            };
            fault.inspect(|fault| self.note_fault(fault, &describe))
        };
        match trace {
            Some(trace) => trace.run(waited, start_by, task),
            None => task(),
        };
        scope.leave()
    }

    /// Runs a task that the pool did not accept. It holds its key, if it has one.
    pub(super) fn run_on_submitter(&self, job: Job) {
        let key = job.plan().key;
        let _scope = PoolScope::enter(Some(self.stop.clone()));
        self.run_outside(job, || {
            if let Some(key) = key {
                self.locked(|pool| pool.front.ordered.release(key));
            }
        });
    }

    /// Runs a task that was given back to the user, who wants it done whatever the pool's state.
    pub fn run_unstarted(&self, job: Job) {
        let _scope = PoolScope::enter(None);
        self.run_outside(job, || {});
    }

    fn run_outside(&self, mut job: Job, before_resolving: impl FnOnce()) {
        let nesting = Nesting::deeper();
        let promise = self.run_wrapped(&mut job, 0);
        drop(nesting);
        before_resolving();
        resolve(promise).wake();
    }

    /// Lazy, because most tasks are never described.
    #[inline(always)]
    pub fn describer<'a>(&'a self, job: &Job) -> impl Fn() -> TaskInfo + use<'a> {
        let (label, location) = (job.extras.label(), job.location);
        let name = job.extras.name().cloned();
        move || self.describe(label, name.as_ref(), location)
    }

    pub(super) fn describe(
        &self,
        label: Label,
        name: Option<&Arc<str>>,
        location: &'static Location<'static>,
    ) -> TaskInfo {
        let name = name.or(self.names.name(label)).cloned();
        TaskInfo { pool: self.name.clone(), name, location }
    }

    #[cold]
    pub(super) fn note_fault(&self, fault: &Fault, describe: impl Fn() -> TaskInfo) {
        let mut front = self.ends.front();
        match fault.cause {
            FailureCause::Panic => front.ledger.failed.panicked += 1,
            FailureCause::Error => front.ledger.failed.errored += 1,
        }
        drop(front);
        if !fault.held_by_handle {
            self.report_failure(&TaskFailure {
                task: describe(),
                cause: fault.cause,
                message: fault.message.clone(),
            });
        }
    }

    pub fn report_failure(&self, failure: &TaskFailure) {
        let handled =
            self.hooks.on_failure.as_ref().and_then(|handler| contain(|| handler(failure)));
        if handled.is_none() {
            events::failed(failure);
        }
    }
}
