//! A pool whose tasks get their worker's state. Each call binds the closure to that, and is then the plain one.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::time::Duration;

use super::batch::{Template, batch_forms};
use super::handle::TaskHandle;
use super::permit::Permit;
use super::pool::ThreadPoolExecutor;
use super::rejected::Rejected;
use super::schedule::Schedule;
use super::task_builder::{NoState, TaskBuilder};
use crate::task::{ErrorMode, JoinError, PlainResults, Unclaimed};
use crate::worker_state::with_state;

/// A pool in which each worker has its own `S`, from
/// [`build_with_state`](crate::ExecutorBuilder::build_with_state). Clones are cheap and share the pool.
///
/// A state is made, used and dropped on one thread, so it need not be `Send`. It is made again after a
/// task panics. A worker that fails to make it takes no task, and tries again with back-off. If no worker
/// can, tasks stay queued, but a handle whose task has no start deadline soon gives
/// [`NoWorkerState`](crate::JoinErrorKind::NoWorkerState).
///
/// It dereferences to [`ThreadPoolExecutor`], which gives it `stats`, `close` and the rest.
///
/// ```
/// use std::io::{Seek, Write};
///
/// let builder = crewpool::ThreadPoolExecutor::builder("spool").max_threads(1);
/// let spool = builder.build_with_state(|| tempfile::tempfile())?;
/// spool.task().report_errors().execute(|file| file.write_all(b"hello"))?;
/// assert_eq!(spool.submit(|file| file.stream_position())?.join()??, 5);
/// spool.close();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct StatefulPool<S> {
    pool: ThreadPoolExecutor,
    state: PhantomData<WithState<S>>,
}

/// Marks a [`TaskBuilder`] whose task takes `&mut S`.
pub struct WithState<S>(PhantomData<fn(&mut S)>);

impl<S> fmt::Debug for WithState<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WithState").finish()
    }
}

/// Writes each way to hand over a task, for a type whose method `plain` gives an ordinary builder.
macro_rules! forms {
    ($this:ty, $mode:ty, [$($captured:ident),*]) => {
        forms!(@now $this, $mode: Unclaimed, (), [], execute() try_execute() execute_timeout(timeout));
        forms!(@now $this, $mode: ErrorMode, TaskHandle<T>, [Send], submit() try_submit() submit_timeout(timeout));
        forms!(@later $this, $mode: Unclaimed, Result<(), Rejected>, [], [$($captured),*], execute_async);
        forms!(@later $this, $mode: ErrorMode, Result<TaskHandle<T>, Rejected>, [Send], [$($captured),*], submit_async);
        forms!(@later $this, $mode: ErrorMode, Result<T, JoinError>, [Send], [$($captured),*], run);
        batch_forms!($this, <T> Fn(&mut S) -> T, where [$mode: ErrorMode<T>], |this, order, call| {
            let (task, call) = (this.plain(), move |item| with_state(|state| call(state, item))());
            Template::new(task.scheduler, task.options).into_window::<$mode, _, _>(order, call)
        });
    };
    (@now $this:ty, $mode:ty: $rule:ident, $answer:ty, [$($bounds:tt)*], $name:ident($($timeout:ident)?) $($rest:tt)*) => {
        #[doc = forms!(@doc $name)]
        #[inline]
        #[track_caller]
        pub fn $name<T>(
            self: $this,
            task: impl FnOnce(&mut S) -> T + Send + 'static,
            $($timeout: Duration)?
        ) -> Result<$answer, Rejected>
        where
            T: 'static + $($bounds)*,
            $mode: $rule<T>,
        {
            self.plain().$name(with_state(task), $($timeout)?)
        }

        forms!(@now $this, $mode: $rule, $answer, [$($bounds)*], $($rest)*);
    };
    (@now $this:ty, $mode:ty: $rule:ident, $answer:ty, [$($bounds:tt)*],) => {};
    (@later $this:ty, $mode:ty: $rule:ident, $answer:ty, [$($bounds:tt)*], [$($captured:ident),*], $name:ident) => {
        #[doc = forms!(@doc $name)]
        #[track_caller]
        pub fn $name<T, F>(self: $this, task: F) -> impl Future<Output = $answer> + Send + use<T, F, $($captured),*>
        where
            T: 'static + $($bounds)*,
            F: FnOnce(&mut S) -> T + Send + 'static,
            $mode: $rule<T>,
        {
            self.plain().$name(with_state(task))
        }
    };
    (@doc $name:ident) => {
        concat!("[`ThreadPoolExecutor::", stringify!($name), "`] for a task that takes its worker's state.")
    };
}

impl<S: 'static> StatefulPool<S> {
    /// The pool's factory makes an `S`.
    pub(crate) fn new(pool: ThreadPoolExecutor) -> Self {
        Self { pool, state: PhantomData }
    }

    /// Starts describing a task that has a name, a priority, a key, a deadline or another option.
    #[inline]
    pub fn task(&self) -> TaskBuilder<'_, PlainResults, WithState<S>> {
        self.pool.task().retyped()
    }

    #[inline]
    fn plain(&self) -> TaskBuilder<'_> {
        self.pool.task()
    }

    forms!(&Self, PlainResults, [S]);

    /// [`ThreadPoolExecutor::try_reserve`] for a task that takes its worker's state.
    #[track_caller]
    pub fn try_reserve(&self) -> Result<Permit<PlainResults, WithState<S>>, Rejected> {
        self.task().try_reserve()
    }

    /// [`ThreadPoolExecutor::reserve`] for a task that takes its worker's state.
    #[track_caller]
    pub fn reserve(
        &self,
    ) -> impl Future<Output = Result<Permit<PlainResults, WithState<S>>, Rejected>> + Send + use<S>
    {
        self.task().reserve()
    }
}

impl<'a, M, S: 'static> TaskBuilder<'a, M, WithState<S>> {
    #[inline]
    fn plain(self) -> TaskBuilder<'a, M, NoState> {
        self.retyped()
    }

    forms!(Self, M, [M, S]);

    /// `every`, for a task that takes the state of whichever worker runs it.
    #[track_caller]
    pub fn every<T>(
        self,
        period: Duration,
        mut task: impl FnMut(&mut S) -> T + Send + 'static,
    ) -> Result<Schedule, Rejected>
    where
        M: Unclaimed<T>,
    {
        self.plain().every(period, move || with_state(&mut task)())
    }
}

impl<M, S: 'static> Permit<M, WithState<S>> {
    /// Runs `task` on the pool with its worker's state, and never waits.
    ///
    /// # Errors
    /// The pool has been shut down, or has no thread and can start none.
    pub fn execute<T: 'static>(
        self,
        task: impl FnOnce(&mut S) -> T + Send + 'static,
    ) -> Result<(), Rejected>
    where
        M: Unclaimed<T>,
    {
        self.retyped::<NoState>().execute(with_state(task))
    }

    /// Runs `task` on the pool with its worker's state and returns its handle, and never waits.
    pub fn submit<T: Send + 'static>(
        self,
        task: impl FnOnce(&mut S) -> T + Send + 'static,
    ) -> TaskHandle<T>
    where
        M: ErrorMode<T>,
    {
        self.retyped::<NoState>().submit(with_state(task))
    }

    /// Submits `task` at once, and awaits its result. Dropping the future cancels the task.
    ///
    /// # Errors
    /// The task panicked or never ran. [`JoinError::kind`] says why.
    pub fn run<T, F>(
        self,
        task: F,
    ) -> impl Future<Output = Result<T, JoinError>> + Send + use<T, F, M, S>
    where
        T: Send + 'static,
        F: FnOnce(&mut S) -> T + Send + 'static,
        M: ErrorMode<T>,
    {
        self.retyped::<NoState>().run(with_state(task))
    }
}

impl<S> Deref for StatefulPool<S> {
    type Target = ThreadPoolExecutor;

    fn deref(&self) -> &ThreadPoolExecutor {
        &self.pool
    }
}

impl<S> Clone for StatefulPool<S> {
    fn clone(&self) -> Self {
        Self { pool: self.pool.clone(), state: PhantomData }
    }
}

impl<S> fmt::Debug for StatefulPool<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StatefulPool").field(&self.pool).finish()
    }
}
