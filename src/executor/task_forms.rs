//! `TaskBuilder`'s ways to hand a task over, or to hold a place for it.

use std::panic::Location;
use std::time::Duration;

use super::batch::{Template, batch_forms};
use super::handle::TaskHandle;
use super::permit::{Permit, Reserving};
use super::rejected::Rejected;
use super::schedule::Schedule;
use super::submission::{AwaitRoom, Submitted, carry_runtime, submit_slowly};
use super::task_builder::TaskBuilder;
use crate::scheduler::try_push;
use crate::task::{ErrorMode, JoinError, Unclaimed, Work};
use crate::time::TimeLimit;

impl<M> TaskBuilder<'_, M> {
    /// Runs `task` on the pool. If the pool is full, its rejection policy decides.
    ///
    /// # Errors
    /// The pool is shut down, or is full and its policy refuses.
    #[inline(always)]
    #[track_caller]
    pub fn execute<T>(self, task: impl FnOnce() -> T + Send + 'static) -> Result<(), Rejected>
    where
        M: Unclaimed<T>,
    {
        self.admit(Work::detached::<M, T>(task), None).map(drop)
    }

    /// Like [`execute`](Self::execute), but never waits and never runs or drops a task on this thread.
    ///
    /// # Errors
    /// The pool is shut down or full, whatever its policy.
    #[inline]
    #[track_caller]
    pub fn try_execute<T>(self, task: impl FnOnce() -> T + Send + 'static) -> Result<(), Rejected>
    where
        M: Unclaimed<T>,
    {
        self.admit(Work::detached::<M, T>(task), Some(TimeLimit::PASSED)).map(drop)
    }

    /// Like [`execute`](Self::execute), but waits up to `timeout` for room, whatever the policy.
    ///
    /// # Errors
    /// The pool is shut down, or is still full after `timeout`.
    #[track_caller]
    pub fn execute_timeout<T>(
        self,
        task: impl FnOnce() -> T + Send + 'static,
        timeout: Duration,
    ) -> Result<(), Rejected>
    where
        M: Unclaimed<T>,
    {
        self.admit(Work::detached::<M, T>(task), Some(TimeLimit::after(timeout))).map(drop)
    }

    /// Like [`execute`](Self::execute), but awaits room, whatever the policy.
    ///
    /// It never blocks the runtime's thread or runs the task there. Waiters are served in order.
    /// Dropping the future withdraws the task, unless a worker has already started it.
    ///
    /// # Errors
    /// The pool is shut down.
    #[track_caller]
    pub fn execute_async<T, F>(
        self,
        task: F,
    ) -> impl Future<Output = Result<(), Rejected>> + Send + use<T, F, M>
    where
        F: FnOnce() -> T + Send + 'static,
        M: Unclaimed<T>,
    {
        let room = self.await_room(Work::detached::<M, T>(task));
        async move { room.await.map(drop) }
    }

    /// Runs `task` on the pool and returns its handle. If the pool is full, its policy decides.
    ///
    /// # Errors
    /// The pool is shut down, or is full and its policy refuses.
    #[inline]
    #[track_caller]
    pub fn submit<T: Send + 'static>(
        self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected>
    where
        M: ErrorMode<T>,
    {
        self.submit_by(task, None)
    }

    /// Like [`submit`](Self::submit), but never waits and never runs or drops a task on this thread.
    ///
    /// # Errors
    /// The pool is shut down or full, whatever its policy.
    #[track_caller]
    pub fn try_submit<T: Send + 'static>(
        self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected>
    where
        M: ErrorMode<T>,
    {
        self.submit_by(task, Some(TimeLimit::PASSED))
    }

    /// Like [`submit`](Self::submit), but waits up to `timeout` for room, whatever the policy.
    ///
    /// # Errors
    /// The pool is shut down, or is still full after `timeout`.
    #[track_caller]
    pub fn submit_timeout<T: Send + 'static>(
        self,
        task: impl FnOnce() -> T + Send + 'static,
        timeout: Duration,
    ) -> Result<TaskHandle<T>, Rejected>
    where
        M: ErrorMode<T>,
    {
        self.submit_by(task, Some(TimeLimit::after(timeout)))
    }

    /// Like [`submit`](Self::submit), but awaits room as [`execute_async`](Self::execute_async) does.
    ///
    /// # Errors
    /// The pool is shut down.
    #[track_caller]
    pub fn submit_async<T, F>(
        self,
        task: F,
    ) -> impl Future<Output = Result<TaskHandle<T>, Rejected>> + Send + use<T, F, M>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
        M: ErrorMode<T>,
    {
        let (work, handle) = self.with_handle(task);
        let room = self.await_room(work);
        async move {
            let answer = room.await;
            handle.answered(answer)
        }
    }

    /// Awaits room as [`submit_async`](Self::submit_async) does, and then the task's result.
    ///
    /// Nothing happens until the future is polled. Dropping it cancels the task.
    ///
    /// # Errors
    /// The task panicked or never ran. [`JoinError::kind`] says why.
    #[track_caller]
    pub fn run<T, F>(
        self,
        task: F,
    ) -> impl Future<Output = Result<T, JoinError>> + Send + use<T, F, M>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
        M: ErrorMode<T>,
    {
        let (work, handle) = self.with_handle(task);
        handle.for_run().after(self.await_room(work))
    }

    batch_forms!(Self, <T> Fn() -> T, where [M: ErrorMode<T>], |this, order, call| {
        Template::new(this.scheduler, this.options).into_window::<M, _, _>(order, call)
    });

    /// Runs `task` once each `period`, until the schedule is cancelled or the pool is shut down.
    ///
    /// The first run is after one period, unless [`delay`](Self::delay) or [`at`](Self::at) says otherwise.
    /// Runs never overlap: if one is still going when the next is due, the next is skipped. A failure
    /// is reported, and the schedule goes on. The other options apply to each run.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = crewpool::ThreadPoolExecutor::builder("chores").build()?;
    /// let (send, polls) = std::sync::mpsc::channel();
    /// let schedule = pool.task().every(Duration::from_millis(1), move || _ = send.send("polled"))?;
    /// assert_eq!(polls.iter().take(3).count(), 3);
    /// schedule.cancel();
    /// assert!(schedule.wait_timeout(Duration::from_secs(60)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// The pool is shut down, or has `max_delayed_tasks` delayed tasks.
    ///
    /// # Panics
    /// If `period` is zero.
    #[track_caller]
    pub fn every<T>(
        self,
        period: Duration,
        task: impl FnMut() -> T + Send + 'static,
    ) -> Result<Schedule, Rejected>
    where
        M: Unclaimed<T>,
    {
        Schedule::start::<M, T>(self.scheduler, self.options, period, task)
    }

    #[inline]
    #[track_caller]
    fn submit_by<T: Send + 'static>(
        self,
        task: impl FnOnce() -> T + Send + 'static,
        limit: Option<TimeLimit>,
    ) -> Result<TaskHandle<T>, Rejected>
    where
        M: ErrorMode<T>,
    {
        let (work, handle) = self.with_handle(task);
        handle.answered(self.admit(work, limit))
    }

    #[inline]
    fn with_handle<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> (Work, TaskHandle<T>)
    where
        M: ErrorMode<T>,
    {
        let (work, promise) = Work::joinable::<M, T>(task);
        (work, TaskHandle::new(promise, self.scheduler.clone(), self.options.cancel_on_drop))
    }

    /// With no `limit`, the policy or the handler decides.
    #[inline(always)]
    #[track_caller]
    fn admit(self, work: Work, limit: Option<TimeLimit>) -> Submitted {
        let (scheduler, handler) = (self.scheduler, self.handler);
        let job = self.options.into_job(scheduler, Location::caller(), work, |context| {
            carry_runtime(context, move || scheduler.starts_tasks())
        });
        match try_push(scheduler, job) {
            Ok(id) => Ok(Some(id)),
            Err(job) => submit_slowly(scheduler, job, limit, handler),
        }
    }

    #[track_caller]
    fn await_room(self, work: Work) -> AwaitRoom {
        let job =
            self.options.into_job(self.scheduler, Location::caller(), work, |context| context);
        AwaitRoom::new(self.scheduler, job)
    }
}

impl<M, S> TaskBuilder<'_, M, S> {
    /// Holds a place for a task with these options, and never waits. It counts towards the limits of the
    /// task's key and group.
    ///
    /// # Errors
    /// The pool is shut down or full, whatever its policy. The task in that error does nothing.
    #[track_caller]
    pub fn try_reserve(self) -> Result<Permit<M, S>, Rejected> {
        Permit::try_new(self, Location::caller())
    }

    /// Like [`try_reserve`](Self::try_reserve), but awaits a place, in line with waiting submitters.
    ///
    /// If the future is dropped while it waits, that is counted as a refusal.
    ///
    /// # Errors
    /// The pool is shut down.
    #[track_caller]
    pub fn reserve(
        self,
    ) -> impl Future<Output = Result<Permit<M, S>, Rejected>> + Send + use<M, S> {
        Reserving::new(self, Location::caller())
    }
}
