//! The submitter's hold on a task.

use std::fmt;
use std::future::poll_fn;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use super::rejected::Rejected;
use super::submission::{AwaitRoom, Submitted};
use crate::scheduler::{Scheduler, report_failure, wait_for_task};
use crate::task::{
    CANCELLED, JoinError, JoinErrorKind, NEVER_STARTS, Outcome, RESOLVED, TaskId, WithLatch,
    hold_clock_until_woken,
};
use crate::time::TimeLimit;
use crate::wait::{Latch, SpinFor, spin_until};

/// A submitted task's result: join it, await it on any runtime, or cancel it.
///
/// Every handle resolves, also when its task is discarded, evicted, expired or handed back.
/// Dropping it detaches the task, and a panic that it never showed goes to the failure handler.
///
/// ```
/// let pool = crewpool::ThreadPoolExecutor::builder("math").build()?;
/// let handle = pool.submit(|| 6 * 7)?;
/// assert_eq!(handle.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "join or await it to get the result; use `execute`, or drop the handle, if none is wanted"]
pub struct TaskHandle<T> {
    promise: Arc<dyn Outcome<T>>,
    scheduler: Arc<Scheduler>,
    /// `None` if the pool did not accept the task: its policy or handler has dealt with it.
    id: Option<TaskId>,
    submit: Submit,
    cancel_on_drop: bool,
    is_spent: bool,
}

/// How far the call that submits the task has come.
#[derive(Clone, Copy)]
enum Submit {
    Waiting,
    Answered,
    /// The task belongs to the error, which can still run it or have it resubmitted.
    Refused,
}

impl<T> UnwindSafe for TaskHandle<T> {}
impl<T> RefUnwindSafe for TaskHandle<T> {}

impl<T> TaskHandle<T> {
    #[inline]
    pub(super) fn new(
        promise: Arc<dyn Outcome<T>>,
        scheduler: Arc<Scheduler>,
        cancel_on_drop: bool,
    ) -> Self {
        Self {
            promise,
            scheduler,
            id: None,
            submit: Submit::Waiting,
            cancel_on_drop,
            is_spent: false,
        }
    }

    #[inline]
    pub(super) fn answered(mut self, answer: Submitted) -> Result<Self, Rejected>
    where
        T: 'static,
    {
        match answer {
            Ok(id) => Ok(self.accepted(id)),
            Err(rejected) => {
                self.submit = Submit::Refused;
                Err(rejected.keeping(Box::new(self)))
            }
        }
    }

    #[inline]
    pub(super) fn accepted(mut self, id: Option<TaskId>) -> Self {
        (self.id, self.submit) = (id, Submit::Answered);
        self
    }

    /// Makes this the handle of a `run`, which is only ever awaited. A worker wakes that without a pause in its work.
    #[inline]
    pub(super) fn for_run(mut self) -> Self {
        self.cancel_on_drop = true;
        self.promise.latch().set_prompt();
        self
    }

    /// Awaits `room` and then the result. The pool wakes it only for the second, or for a refusal.
    pub(super) async fn after(self, mut room: AwaitRoom) -> Result<T, JoinError>
    where
        T: 'static,
    {
        let answer = poll_fn(|context| {
            let answer = Pin::new(&mut room).poll(context);
            if answer.is_pending() && self.poll_resolved(context, true).is_ready() {
                // The answer has just come, or is about to.
                context.waker().wake_by_ref();
            }
            answer
        });
        let answer = answer.await;
        self.answered(answer).map_err(Rejected::into_join_error)?.await
    }

    fn poll_resolved(&self, context: &Context<'_>, is_in_pool: bool) -> Poll<()> {
        let will_start = || is_in_pool && !self.is_finished() && self.scheduler.starts_tasks();
        let holding = hold_clock_until_woken(context.waker(), will_start);
        self.promise.latch().poll(RESOLVED, holding.as_ref().unwrap_or(context.waker()))
    }

    pub(super) fn resubmitted_to(mut self, scheduler: &Arc<Scheduler>) -> Self {
        (self.scheduler, self.submit) = (scheduler.clone(), Submit::Waiting);
        self
    }

    /// Waits for the task's result.
    ///
    /// If one of the pool's own tasks joins one that is still queued, that starts at once on another
    /// thread, so nested joins cannot starve the pool.
    ///
    /// # Errors
    /// The task panicked or never ran, or the caller is a task that was asked to stop or could never
    /// have been woken. [`JoinError::kind`] says which.
    pub fn join(mut self) -> Result<T, JoinError> {
        if !self.is_finished() && !spin_until(SpinFor::Result, || self.is_finished()) {
            wait_for_task(&self.scheduler, self.id, self.promise.clone(), TimeLimit::NONE)
                .map_err(JoinError::new)?;
        }
        self.take()
    }

    /// Waits up to `timeout`, and says whether the handle has resolved.
    ///
    /// If the caller is itself a task, it lends its turn as in [`join`](Self::join), and the wait also ends
    /// when the caller is asked to stop.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
    /// let handle = pool.task().delay(Duration::from_secs(3600)).submit(|| "sent")?;
    /// assert!(!handle.wait_timeout(Duration::from_millis(1)));
    /// handle.cancel();
    /// assert!(handle.wait_timeout(Duration::from_secs(60)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        let limit = TimeLimit::after(timeout);
        let is_over = || self.is_finished() || limit.has_passed();
        if !is_over() && !spin_until(SpinFor::Result, is_over) {
            _ = wait_for_task(&self.scheduler, self.id, self.promise.clone(), limit);
        }
        self.is_finished()
    }

    /// Whether the handle has resolved, so that `join` would not wait.
    pub fn is_finished(&self) -> bool {
        self.promise.latch().is_set(RESOLVED)
    }

    /// Cancels the task, and returns true if it will never start.
    ///
    /// A queued or delayed task is dropped and frees its place at once. A running one is only asked to stop,
    /// through [`is_cancelled`](crate::is_cancelled), and keeps its result.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
    /// pool.pause();
    /// let handle = pool.submit(|| "sent")?;
    /// assert!(handle.cancel());
    /// assert_eq!(handle.join().unwrap_err().kind(), crewpool::JoinErrorKind::Cancelled);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cancel(&self) -> bool {
        let latch = self.promise.latch();
        if !self.is_finished() {
            match self.id {
                Some(id) => self.scheduler.cancel(id, Some(&*self.promise)),
                None if self.promise.drop_closure() => {
                    self.promise.fail(JoinErrorKind::Cancelled).wake()
                }
                None => {}
            }
            latch.set(CANCELLED).wake();
        }
        latch.is_set(NEVER_STARTS)
    }

    pub(super) fn wake_when_finished(&self, waker: &Waker) {
        if self.promise.latch().poll(RESOLVED, waker).is_ready() {
            waker.wake_by_ref();
        }
    }

    /// Waits for `RESOLVED` on `signal`, which must come no later than the task's end. To the pool it is a `join`.
    pub(super) fn wait_as_joiner(&self, signal: Arc<Latch>) -> Result<(), JoinErrorKind> {
        let task = WithLatch { task: self.promise.clone(), latch: signal };
        wait_for_task(&self.scheduler, self.id, Arc::new(task), TimeLimit::NONE)
    }

    fn take(&mut self) -> Result<T, JoinError> {
        self.is_spent = true;
        self.promise.take().expect("a TaskHandle was polled after it completed")
    }
}

impl<T> Future for TaskHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        ready!(self.poll_resolved(context, self.id.is_some()));
        Poll::Ready(self.take())
    }
}

impl<T> Drop for TaskHandle<T> {
    fn drop(&mut self) {
        if self.is_spent {
            return;
        }
        self.promise.latch().forget_future();
        match self.submit {
            Submit::Answered if self.cancel_on_drop => _ = self.cancel(),
            // The dropped future withdraws its task, unless that has started.
            Submit::Waiting if self.cancel_on_drop => self.promise.latch().set(CANCELLED).wake(),
            _ => {}
        }
        if let Some(Err(error)) = self.promise.take() {
            error
                .failure()
                .into_iter()
                .for_each(|failure| report_failure(&self.scheduler, failure));
            crate::sync::dispose(error);
        }
    }
}

impl<T> fmt::Debug for TaskHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskHandle")
            .field("pool", self.scheduler.name())
            .field("finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}
