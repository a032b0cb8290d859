//! The ways to hand over a task that is tried again when it returns `Err`.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::batch::Template;
use super::handle::TaskHandle;
use super::options::Options;
use super::rejected::Rejected;
use super::submission::{AwaitRoom, RejectionHandler, carry_runtime, submit_slowly};
use crate::scheduler::{Scheduler, try_push};
use crate::task::{Job, Repeat, Retried, Work};
use crate::time::TimeLimit;

/// A [`TaskBuilder`](crate::TaskBuilder) after [`retry`](crate::TaskBuilder::retry). It has the same ways
/// to hand over a task, for an `FnMut` that returns a `Result`.
///
/// The form of the call applies to the first attempt. Later ones wait for room, as delayed tasks do.
#[must_use = "nothing runs until `execute`, `submit` or one of their forms is called"]
pub struct RetryBuilder<'a, S, P> {
    scheduler: &'a Arc<Scheduler>,
    handler: Option<&'a RejectionHandler>,
    options: Options,
    pauses: P,
    state: PhantomData<S>,
}

type Handle<T, E> = TaskHandle<Result<T, E>>;

impl<'a, S, P: Iterator<Item = Duration> + Send + 'static> RetryBuilder<'a, S, P> {
    pub(super) fn new(
        scheduler: &'a Arc<Scheduler>,
        handler: Option<&'a RejectionHandler>,
        mut options: Options,
        pauses: P,
    ) -> Self {
        options.timing().repeat = Some(Repeat::OnError);
        Self { scheduler, handler, options, pauses, state: PhantomData }
    }

    /// For `execute`, which is a `submit` whose handle is dropped, and for `run`.
    pub(super) fn cancel_on_drop(mut self, cancels: bool) -> Self {
        self.options.cancel_on_drop = cancels;
        self
    }

    #[track_caller]
    pub(super) fn into_template(self) -> (Template, P) {
        (Template::new(self.scheduler, self.options), self.pauses)
    }

    /// With no `limit`, the policy or the handler decides.
    #[track_caller]
    pub(super) fn submit_by<T: Send + 'static, E: Display + Send + 'static>(
        self,
        task: impl FnMut() -> Result<T, E> + Send + 'static,
        limit: Option<TimeLimit>,
    ) -> Result<Handle<T, E>, Rejected> {
        let (scheduler, handler) = (self.scheduler, self.handler);
        let (mut job, handle) = self.into_job(task);
        job.context = carry_runtime(job.context.take(), || scheduler.starts_tasks());
        handle.answered(match try_push(scheduler, job) {
            Ok(id) => Ok(Some(id)),
            Err(job) => submit_slowly(scheduler, job, limit, handler),
        })
    }

    #[track_caller]
    pub(super) fn await_room<T: Send + 'static, E: Display + Send + 'static>(
        self,
        task: impl FnMut() -> Result<T, E> + Send + 'static,
    ) -> (AwaitRoom, Handle<T, E>) {
        let (scheduler, (job, handle)) = (self.scheduler, self.into_job(task));
        (AwaitRoom::new(scheduler, job), handle)
    }

    #[track_caller]
    fn into_job<T: Send + 'static, E: Display + Send + 'static>(
        self,
        task: impl FnMut() -> Result<T, E> + Send + 'static,
    ) -> (Job, Handle<T, E>) {
        let Self { scheduler, options, pauses, .. } = self;
        let promise = Arc::new(Retried::new(task, Box::new(pauses)));
        let handle = TaskHandle::new(promise.clone(), scheduler.clone(), options.cancel_on_drop);
        let work = Work::Joinable(promise);
        (options.into_job(scheduler, Location::caller(), work, |context| context), handle)
    }
}

impl<S, P> fmt::Debug for RetryBuilder<'_, S, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryBuilder")
            .field("pool", self.scheduler.name())
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
