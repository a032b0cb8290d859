//! Submits a refused task again, with the handle that its first submit did not return.

use std::any::type_name;
use std::sync::Arc;
use std::time::Duration;

use super::handle::TaskHandle;
use super::rejected::{KeptHandle, Rejected};
use super::submission::{AwaitRoom, Submitted, carry_runtime, submit_slowly};
use crate::scheduler::Scheduler;
use crate::task::Job;
use crate::time::TimeLimit;

/// What [`resubmit_timeout`](crate::ThreadPoolExecutor::resubmit_timeout) can return: `()` or a [`TaskHandle`].
pub trait Resubmitted: sealed::Answer {}

impl Resubmitted for () {}
impl<T: 'static> Resubmitted for TaskHandle<T> {}

mod sealed {
    pub trait Answer: Sized + Send + 'static {
        /// `None` if the refused call would have returned another type.
        fn waiting(refused: super::Refused<'_>) -> Option<Self>;
        fn accept(self, answer: super::Answered) -> Result<Self, super::Rejected>;
    }
}

// These keep private types out of the trait's signatures.
#[derive(Debug)]
pub struct Answered(Submitted);

#[expect(missing_debug_implementations, reason = "users never see it")]
pub struct Refused<'a> {
    handle: Option<KeptHandle>,
    next_pool: &'a Arc<Scheduler>,
}

impl sealed::Answer for () {
    fn waiting(_: Refused<'_>) -> Option<Self> {
        Some(())
    }

    fn accept(self, answer: Answered) -> Result<Self, Rejected> {
        answer.0.map(drop)
    }
}

impl<T: 'static> sealed::Answer for TaskHandle<T> {
    fn waiting(refused: Refused<'_>) -> Option<Self> {
        Some(refused.handle?.downcast::<Self>().ok()?.resubmitted_to(refused.next_pool))
    }

    fn accept(self, answer: Answered) -> Result<Self, Rejected> {
        self.answered(answer.0)
    }
}

#[track_caller]
fn reclaim<R: Resubmitted>(next_pool: &Arc<Scheduler>, rejected: Rejected) -> (Job, R) {
    let (task, handle) = rejected.into_parts();
    let Some(answer) = R::waiting(Refused { handle, next_pool }) else {
        panic!(
            "{} cannot be resubmitted for a `{}`; ask for the type that the refused call returns, or for `()`",
            task.info(),
            type_name::<R>()
        );
    };
    (task.into_job_for(next_pool), answer)
}

#[track_caller]
pub(super) fn resubmit<R: Resubmitted>(
    scheduler: &Arc<Scheduler>,
    rejected: Rejected,
    timeout: Duration,
) -> Result<R, Rejected> {
    let (mut job, answer) = reclaim::<R>(scheduler, rejected);
    job.context = carry_runtime(job.context.take(), || scheduler.starts_tasks());
    answer.accept(Answered(submit_slowly(scheduler, job, Some(TimeLimit::after(timeout)), None)))
}

#[track_caller]
pub(super) fn resubmit_async<R: Resubmitted>(
    scheduler: &Arc<Scheduler>,
    rejected: Rejected,
) -> impl Future<Output = Result<R, Rejected>> + Send + use<R> {
    let (job, answer) = reclaim::<R>(scheduler, rejected);
    let room = AwaitRoom::new(scheduler, job);
    async move {
        let submitted = room.await;
        answer.accept(Answered(submitted))
    }
}
