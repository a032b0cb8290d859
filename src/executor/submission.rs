//! Takes a finished job to the scheduler, and turns the answer into the user's result.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::rejected::Rejected;
use crate::scheduler::{Admission, BlockedSubmit, Scheduler, WaitMode, submit, try_push, withdraw};
use crate::task::{self, Job, JoinErrorKind, Runtime, TaskId, Timing, hold_clock_until_woken};
use crate::time::TimeLimit;

pub(super) type RejectionHandler = dyn Fn(Rejected) -> Result<(), Rejected> + Send + Sync;

/// The task's id if the pool accepted it, or `None` if its policy dealt with it another way.
pub(super) type Submitted = Result<Option<TaskId>, Rejected>;

/// Adds this thread's tokio runtime, if it has one, to a task's context.
#[inline(always)]
pub(super) fn carry_runtime(
    context: Option<Arc<task::Context>>,
    will_start: impl Fn() -> bool,
) -> Option<Arc<task::Context>> {
    #[inline(never)]
    fn add(
        context: Option<Arc<task::Context>>,
        mut runtime: Runtime,
        will_start: impl Fn() -> bool,
    ) -> Arc<task::Context> {
        let is_delayed =
            || context.as_ref().and_then(|it| it.timing()).is_some_and(Timing::is_delayed);
        runtime.hold_paused_clock(|| !is_delayed() && will_start());
        task::Context::with_runtime(context, runtime)
    }
    match Runtime::current() {
        Some(runtime) => Some(add(context, runtime, will_start)),
        None => context,
    }
}

/// With no `limit`, the policy or the handler decides.
#[inline(never)]
pub(super) fn submit_slowly(
    scheduler: &Arc<Scheduler>,
    job: Job,
    limit: Option<TimeLimit>,
    handler: Option<&RejectionHandler>,
) -> Submitted {
    let by_default = if handler.is_some() { WaitMode::Handler } else { WaitMode::Policy };
    conclude(scheduler, submit(scheduler, job, limit.map_or(by_default, WaitMode::Until)), handler)
}

pub(super) fn conclude(
    scheduler: &Arc<Scheduler>,
    admission: Admission,
    handler: Option<&RejectionHandler>,
) -> Submitted {
    let refusal = match (admission, handler) {
        (Admission::Accepted(id), _) => return Ok(Some(id)),
        (Admission::ForHandler(refusal), Some(handler)) => {
            return handler(Rejected::new(scheduler, refusal)).map(|()| None);
        }
        (Admission::Refused(refusal) | Admission::ForHandler(refusal), _) => refusal,
        _ => return Ok(None),
    };
    Err(Rejected::new(scheduler, refusal).for_submitter())
}

/// Waits for room without blocking. Dropping it takes the task out of the line.
pub(super) struct AwaitRoom {
    scheduler: Arc<Scheduler>,
    /// Until the first poll.
    job: Option<Job>,
    /// From then until the answer.
    blocked: Option<BlockedSubmit>,
}

impl AwaitRoom {
    pub fn new(scheduler: &Arc<Scheduler>, job: Job) -> Self {
        Self { scheduler: scheduler.clone(), job: Some(job), blocked: None }
    }
}

// The closure inside is moved about, and never pinned.
impl Unpin for AwaitRoom {}

impl Future for AwaitRoom {
    type Output = Submitted;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Submitted> {
        if let Some(mut job) = self.job.take() {
            // Not any sooner, since `block_on(pool.run(..))` makes the future outside the runtime.
            job.context = carry_runtime(job.context.take(), || self.scheduler.starts_tasks());
            let slowly = |job| submit(&self.scheduler, job, WaitMode::Async);
            match try_push(&self.scheduler, job).map_or_else(slowly, Admission::Accepted) {
                Admission::Blocked(blocked) => self.blocked = Some(blocked),
                admission => return Poll::Ready(conclude(&self.scheduler, admission, None)),
            }
        }
        let reply = &self.blocked.as_ref().expect("polled after completion").reply;
        let holding = hold_clock_until_woken(context.waker(), || self.scheduler.starts_tasks());
        let admission = ready!(reply.poll(holding.as_ref().unwrap_or(context.waker()))).into();
        // It may not have been woken, and the pool must not be left to drop its waker.
        reply.latch.forget_future();
        self.blocked = None;
        Poll::Ready(conclude(&self.scheduler, admission, None))
    }
}

impl Drop for AwaitRoom {
    fn drop(&mut self) {
        if let Some(job) = self.job.take() {
            job.discard(JoinErrorKind::Cancelled);
        }
        // Its owner never learnt that it got in, so it should not run if that can still be helped.
        if let Some(id) = self.blocked.take().and_then(|blocked| withdraw(&self.scheduler, blocked))
        {
            self.scheduler.cancel(id, None);
        }
    }
}
