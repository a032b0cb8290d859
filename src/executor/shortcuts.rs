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
    /// The task returns nothing. For one that returns a `Result`, see
    /// [`report_errors`](crate::TaskBuilder::report_errors).
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
    /// let (send, outbox) = std::sync::mpsc::channel();
    /// pool.execute(move || send.send("sent").unwrap())?;
    /// assert_eq!(outbox.recv()?, "sent");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("math").build()?;
    /// let handle = pool.submit(|| 6 * 7)?;
    /// assert_eq!(handle.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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

    /// Like [`execute`](Self::execute), but never waits, and never runs the task on this thread.
    ///
    /// ```
    /// use crewpool::{RejectReason, ThreadPoolExecutor};
    ///
    /// let pool = ThreadPoolExecutor::builder("mail").queue_capacity(1).build()?;
    /// pool.pause();
    /// pool.try_execute(|| println!("queued"))?;
    /// let rejected = pool.try_execute(|| println!("no room")).unwrap_err();
    /// assert_eq!(rejected.reason(), RejectReason::Saturated);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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

    /// Like [`submit`](Self::submit), but never waits, and never runs the task on this thread.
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

    /// Like [`execute`](Self::execute), but waits up to `timeout` for room, whatever the policy.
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

    /// Like [`submit`](Self::submit), but waits up to `timeout` for room, whatever the policy.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("math").build()?;
    /// let handle = pool.submit_timeout(|| 6 * 7, std::time::Duration::from_secs(1))?;
    /// assert_eq!(handle.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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

    /// Like [`execute`](Self::execute), but awaits room, whatever the policy.
    ///
    /// Dropping the future withdraws the task, unless a worker has already started it.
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

    /// Like [`submit`](Self::submit), but awaits room, whatever the policy.
    ///
    /// It gives a handle, which takes a second `.await`. [`run`](Self::run) does both in one.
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

    /// Awaits room, whatever the policy, and then the task's result. It works on any runtime.
    ///
    /// Nothing happens until the future is polled. Dropping it cancels the task.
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

    /// Holds a place for a task that you will submit later, and never waits. See [`Permit`].
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("uploads").build()?;
    /// let permit = pool.try_reserve()?;
    /// assert_eq!(pool.stats().permits, 1);
    /// assert_eq!(permit.submit(|| 6 * 7).join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// The pool is shut down or full, whatever its policy.
    #[track_caller]
    pub fn try_reserve(&self) -> Result<Permit, Rejected> {
        self.task().try_reserve()
    }

    /// Like [`try_reserve`](Self::try_reserve), but awaits a place.
    ///
    /// ```
    /// # futures_lite::future::block_on(async {
    /// let pool = crewpool::ThreadPoolExecutor::builder("uploads").build()?;
    /// let permit = pool.reserve().await?;
    /// assert_eq!(permit.run(|| 6 * 7).await?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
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
