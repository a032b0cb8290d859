//! The pool's own ways to hand over a task. Most are short for `task()` with no options.

use std::time::Duration;

use super::batch::{Template, batch_forms};
use super::handle::TaskHandle;
use super::options::Options;
use super::permit::Permit;
use super::pool::ThreadPoolExecutor;
use super::rejected::Rejected;
use super::resubmit::{Resubmitted, resubmit, resubmit_async};
use crate::task::{JoinError, PlainResults, Unclaimed};

impl ThreadPoolExecutor {
    /// Runs `task` on the pool. If the pool is full, its rejection policy decides.
    ///
    /// # Errors
    /// The pool is shut down, or is full and its policy refuses.
    #[inline(always)]
    #[track_caller]
    pub fn execute<T>(&self, task: impl FnOnce() -> T + Send + 'static) -> Result<(), Rejected>
    where
        PlainResults: Unclaimed<T>,
    {
        self.task().execute(task)
    }

    /// Runs `task` on the pool and returns its handle. If the pool is full, its policy decides.
    ///
    /// # Errors
    /// The pool is shut down, or is full and its policy refuses.
    #[inline]
    #[track_caller]
    pub fn submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        self.task().submit(task)
    }

    /// [`TaskBuilder::try_execute`](crate::TaskBuilder::try_execute) with no options: never waits, and never runs the task here.
    ///
    /// # Errors
    /// The pool is shut down or full, whatever its policy.
    #[inline]
    #[track_caller]
    pub fn try_execute<T>(&self, task: impl FnOnce() -> T + Send + 'static) -> Result<(), Rejected>
    where
        PlainResults: Unclaimed<T>,
    {
        self.task().try_execute(task)
    }

    /// [`TaskBuilder::try_submit`](crate::TaskBuilder::try_submit) with no options: never waits, and never runs the task here.
    ///
    /// # Errors
    /// The pool is shut down or full, whatever its policy.
    #[track_caller]
    pub fn try_submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        self.task().try_submit(task)
    }

    /// [`TaskBuilder::execute_timeout`](crate::TaskBuilder::execute_timeout) with no options: waits up to `timeout` for room.
    ///
    /// # Errors
    /// The pool is shut down, or is still full after `timeout`.
    #[track_caller]
    pub fn execute_timeout<T>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
        timeout: Duration,
    ) -> Result<(), Rejected>
    where
        PlainResults: Unclaimed<T>,
    {
        self.task().execute_timeout(task, timeout)
    }

    /// [`TaskBuilder::submit_timeout`](crate::TaskBuilder::submit_timeout) with no options: waits up to `timeout` for room.
    ///
    /// # Errors
    /// The pool is shut down, or is still full after `timeout`.
    #[track_caller]
    pub fn submit_timeout<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
        timeout: Duration,
    ) -> Result<TaskHandle<T>, Rejected> {
        self.task().submit_timeout(task, timeout)
    }

    /// [`TaskBuilder::execute_async`](crate::TaskBuilder::execute_async) with no options: awaits room.
    ///
    /// # Errors
    /// The pool is shut down.
    #[track_caller]
    pub fn execute_async<T, F>(
        &self,
        task: F,
    ) -> impl Future<Output = Result<(), Rejected>> + Send + use<T, F>
    where
        F: FnOnce() -> T + Send + 'static,
        PlainResults: Unclaimed<T>,
    {
        self.task().execute_async(task)
    }

    /// [`TaskBuilder::submit_async`](crate::TaskBuilder::submit_async) with no options: awaits room, then gives a handle to await.
    ///
    /// ```
    /// # futures_lite::future::block_on(async {
    /// let pool = crewpool::ThreadPoolExecutor::builder("hash").build()?;
    /// let answer = pool.submit_async(|| 6 * 7).await?.await?;
    /// assert_eq!(answer, 42);
    /// pool.close_async().await;
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    /// The pool is shut down.
    #[track_caller]
    pub fn submit_async<T, F>(
        &self,
        task: F,
    ) -> impl Future<Output = Result<TaskHandle<T>, Rejected>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        self.task().submit_async(task)
    }

    /// [`TaskBuilder::run`](crate::TaskBuilder::run) with no options: awaits room and then the result.
    ///
    /// ```
    /// # futures_lite::future::block_on(async {
    /// let pool = crewpool::ThreadPoolExecutor::builder("hash").build()?;
    /// assert_eq!(pool.run(|| 6 * 7).await?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    /// The task panicked or never ran. [`JoinError::kind`] says why.
    #[track_caller]
    pub fn run<T, F>(
        &self,
        task: F,
    ) -> impl Future<Output = Result<T, JoinError>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        self.task().run(task)
    }

    /// [`TaskBuilder::try_reserve`](crate::TaskBuilder::try_reserve) with no options: holds a place for a task.
    ///
    /// # Errors
    /// The pool is shut down or full, whatever its policy.
    #[track_caller]
    pub fn try_reserve(&self) -> Result<Permit, Rejected> {
        self.task().try_reserve()
    }

    /// [`TaskBuilder::reserve`](crate::TaskBuilder::reserve) with no options: awaits a place for a task.
    ///
    /// # Errors
    /// The pool is shut down.
    #[track_caller]
    pub fn reserve(&self) -> impl Future<Output = Result<Permit, Rejected>> + Send + use<> {
        self.task().reserve()
    }

    batch_forms!(&Self, <T> Fn() -> T, where [], |this, order, call| {
        Template::new(this.scheduler(), Options::default()).into_window::<PlainResults, _, _>(order, call)
    });

    /// Submits a task that this pool or another refused, and waits up to `timeout` for room.
    ///
    /// It returns what the refused call would have: a [`TaskHandle<T>`] for `submit`, and `()` for
    /// `execute`. The task keeps its options, and its start deadline does not move.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = crewpool::ThreadPoolExecutor::builder("math").queue_capacity(0).build()?;
    /// pool.pause();
    /// let answer = pool.try_submit(|| 6 * 7).or_else(|rejected| {
    ///     pool.resume();
    ///     pool.resubmit_timeout(rejected, Duration::from_secs(1))
    /// })?;
    /// assert_eq!(answer.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// The pool is shut down, or is still full after `timeout`. The error can be resubmitted too.
    ///
    /// # Panics
    /// If `R` is a handle that the refused call would not have returned. `()` always does.
    #[track_caller]
    pub fn resubmit_timeout<R: Resubmitted>(
        &self,
        rejected: Rejected,
        timeout: Duration,
    ) -> Result<R, Rejected> {
        resubmit(self.scheduler(), rejected, timeout)
    }

    /// Like [`resubmit_timeout`](Self::resubmit_timeout), but awaits room.
    ///
    /// # Errors
    /// The pool is shut down.
    ///
    /// # Panics
    /// As `resubmit_timeout` does.
    #[track_caller]
    pub fn resubmit_async<R: Resubmitted>(
        &self,
        rejected: Rejected,
    ) -> impl Future<Output = Result<R, Rejected>> + Send + use<R> {
        resubmit_async(self.scheduler(), rejected)
    }
}
