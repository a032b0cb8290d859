//! The user's code that a pool calls.

use std::sync::Arc;
use std::{fmt, io};

use crate::config::{ConfigError, PoolConfig, RejectionPolicy};
use crate::sync::dispose;
use crate::sync::thread::{Builder, JoinHandle};
use crate::task::{TaskFailure, TaskInfo};
use crate::time::ManualClock;
use crate::worker_state::StateFactory;

type ThreadFactory = dyn Fn(WorkerThread) -> io::Result<JoinHandle<()>> + Send + Sync;
type ThreadHook = dyn Fn() + Send + Sync;
type AroundTask = dyn Fn(&TaskInfo, &mut dyn FnMut()) + Send + Sync;
type FailureHandler = dyn Fn(&TaskFailure) + Send + Sync;

#[derive(Default)]
pub(crate) struct Hooks {
    pub thread_factory: Option<Box<ThreadFactory>>,
    pub on_thread_start: Option<Box<ThreadHook>>,
    pub on_thread_stop: Option<Box<ThreadHook>>,
    pub around_task: Option<Box<AroundTask>>,
    pub on_failure: Option<Box<FailureHandler>>,
    pub state: Option<StateFactory>,
    /// Set if a test drives the pool, which then starts no task by itself.
    pub clock: Option<Arc<ManualClock>>,
    /// The crate's own: a thread has just started, so one that could not before may now.
    pub after_spawn: Option<fn()>,
}

impl Hooks {
    /// Refuses settings that these hooks rule out.
    pub fn allow(&self, config: &PoolConfig, pool: &str) -> Result<(), ConfigError> {
        if self.state.is_some() && config.rejection_policy == RejectionPolicy::CallerRuns {
            let problem = "is caller_runs, but a submitter has no worker state to run a task with; use block or abort";
            return Err(ConfigError::new(pool, "rejection_policy", problem));
        }
        Ok(())
    }
}

impl Drop for Hooks {
    /// One at a time: two destructors that panicked together would abort the process.
    fn drop(&mut self) {
        dispose(self.thread_factory.take());
        dispose(self.on_thread_start.take());
        dispose(self.on_thread_stop.take());
        dispose(self.around_task.take());
        dispose(self.on_failure.take());
        dispose(self.state.take());
    }
}

/// A worker that a thread factory is asked to start.
///
/// ```
/// let pool = crewpool::ThreadPoolExecutor::builder("mail")
///     .thread_factory(|worker| {
///         let (builder, body) = worker.into_parts();
///         builder.spawn(move || {
///             // Pin the thread, lower its priority or enter a runtime here.
///             body()
///         })
///     })
///     .build()?;
/// assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct WorkerThread {
    pub(super) builder: Builder,
    pub(super) body: Box<dyn FnOnce() + Send>,
}

impl WorkerThread {
    /// Starts the thread as the pool itself would.
    ///
    /// # Errors
    /// The operating system's, if it cannot create the thread.
    pub fn spawn(self) -> io::Result<JoinHandle<()>> {
        self.builder.spawn(self.body)
    }

    /// A builder with the worker's name and stack size, and the code for its new thread to run.
    pub fn into_parts(self) -> (Builder, Box<dyn FnOnce() + Send>) {
        (self.builder, self.body)
    }
}

impl fmt::Debug for WorkerThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerThread").field("builder", &self.builder).finish_non_exhaustive()
    }
}
