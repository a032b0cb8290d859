//! The public handle to a pool.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

#[cfg(feature = "config")]
use super::drop_wait::DropWait;
use super::owner::{Owner, begin_closing, finish_closing};
use super::rejected::UnstartedTask;
use super::report::ShutdownReport;
use super::submission::RejectionHandler;
use super::task_builder::TaskBuilder;
use crate::config::{ConfigError, PoolConfig};
use crate::log;
use crate::scheduler::{Scheduler, await_termination};
use crate::stats::{Diagnosis, GroupStats, RunningTask, Saturation, ScheduleStats, Stats};
use crate::time::TimeLimit;
use crate::wait::off_thread;

/// A pool of threads with a queue in front. Clones are cheap and share the pool.
///
/// Dropping the last clone closes the pool and waits for its tasks, unless it has been closed
/// already. Async code should therefore await [`close_async`](Self::close_async) first. A pool that
/// is never dropped, such as a static one, is drained when the process exits.
///
/// ```
/// use crewpool::ThreadPoolExecutor;
///
/// let pool = ThreadPoolExecutor::builder("mail").core_threads(2).max_threads(8).build()?;
/// pool.execute(|| println!("sent"))?;
/// assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
/// assert_eq!(pool.close().completed, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ThreadPoolExecutor(Arc<Owner>);

// No user code runs under the pool's locks, so no panic leaves it half changed.
impl UnwindSafe for ThreadPoolExecutor {}
impl RefUnwindSafe for ThreadPoolExecutor {}

impl ThreadPoolExecutor {
    pub(super) fn start(scheduler: Arc<Scheduler>, handler: Option<Box<RejectionHandler>>) -> Self {
        Self(Arc::new(Owner::start(scheduler, handler)))
    }

    /// Starts describing a task that has a name, a priority, a key, a deadline or another option.
    #[inline]
    pub fn task(&self) -> TaskBuilder<'_> {
        TaskBuilder::new(&self.0.scheduler, self.0.handler.as_deref())
    }

    pub(crate) fn scheduler(&self) -> &Arc<Scheduler> {
        &self.0.scheduler
    }

    /// The pool's name.
    pub fn name(&self) -> &str {
        self.0.scheduler.name()
    }

    /// The settings in force.
    pub fn config(&self) -> PoolConfig {
        self.0.scheduler.config()
    }

    /// The pool's numbers at this instant. [`Stats`] has an example.
    pub fn stats(&self) -> Stats {
        self.0.scheduler.stats()
    }

    /// What holds the pool's tasks up, what they spend their time on, and what to do about it.
    ///
    /// It is sampled in the background, and follows a change within 15 seconds. The
    /// [`diagnosis`](crate::diagnosis) module has an example.
    pub fn diagnosis(&self) -> Diagnosis {
        self.0.scheduler.diagnosis()
    }

    /// The tasks that are running, oldest first, `CallerRuns` ones included.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
    /// let own = pool.clone();
    /// let running = pool.task().name("look").submit(move || own.running_tasks())?.join()?;
    /// assert_eq!(running[0].name.as_deref(), Some("look"));
    /// println!("{}", running[0]); // with its submit location, age and thread
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn running_tasks(&self) -> Vec<RunningTask> {
        self.0.scheduler.running_tasks()
    }

    /// The ten groups that have had the most thread time lately, most first.
    ///
    /// It is empty in a pool that uses no groups. See [`TaskBuilder::group`].
    pub fn groups(&self) -> Vec<GroupStats> {
        self.0.scheduler.groups()
    }

    /// The periodic tasks that have not ended, oldest first. See [`TaskBuilder::every`].
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("chores").build()?;
    /// pool.task().name("poll").every(std::time::Duration::from_secs(3600), || ())?;
    /// let schedules = pool.schedules();
    /// assert_eq!((schedules[0].name.as_deref(), schedules[0].runs), (Some("poll"), 0));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn schedules(&self) -> Vec<ScheduleStats> {
        self.0.scheduler.schedules()
    }

    /// What held the workers the last five times that the pool was full, oldest first.
    ///
    /// At most one is kept every ten seconds.
    pub fn saturations(&self) -> Vec<Saturation> {
        self.0.scheduler.saturations()
    }

    /// Changes settings on the live pool: all of them, or none.
    ///
    /// `edit` runs again if another change gets in first, so no update is lost.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("mail").core_threads(2).build()?;
    /// pool.reconfigure(|config| {
    ///     config.core_threads = 4;
    ///     config.max_threads = 8;
    ///     config.queue_capacity = 100.into();
    /// })?;
    /// assert!(pool.reconfigure(|config| config.core_threads = 9).is_err());
    /// assert_eq!(pool.config().core_threads, 4);
    /// # Ok::<(), crewpool::ConfigError>(())
    /// ```
    ///
    /// # Errors
    /// The new settings cannot work, change `thread_name_prefix` or `stack_size`, or turn on `auto_size`
    /// with `core_threads` equal to `max_threads`.
    pub fn reconfigure(&self, mut edit: impl FnMut(&mut PoolConfig)) -> Result<(), ConfigError> {
        let mut checked = Ok(());
        self.apply(|config| {
            let old = config.clone();
            edit(config);
            checked = if old.auto_size { Ok(()) } else { config.check_room_to_size(self.name()) };
            if checked.is_err() {
                *config = old;
            }
        })?;
        checked
    }

    /// Also for a settings file, whose thread counts are equal only if it says so.
    pub(crate) fn apply(&self, edit: impl FnMut(&mut PoolConfig)) -> Result<(), ConfigError> {
        self.0.scheduler.reconfigure(edit).inspect(|()| log::flush())
    }

    /// Stops workers from starting tasks. Running ones finish, and the queue goes on filling.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
    /// pool.pause();
    /// let handle = pool.submit(|| 6 * 7)?;
    /// assert_eq!(pool.stats().queued, 1);
    /// pool.resume();
    /// assert_eq!(handle.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn pause(&self) {
        self.0.scheduler.pause();
        log::flush();
    }

    /// Undoes [`pause`](Self::pause). So does shutting down.
    pub fn resume(&self) {
        self.0.scheduler.resume();
        log::flush();
    }

    /// Refuses new tasks and releases blocked submitters. Queued tasks still run. It does not wait.
    ///
    /// Delayed tasks that are not yet due never run. A later [`close`](Self::close) hands them back.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
    /// pool.execute(|| println!("sent"))?;
    /// pool.shutdown();
    /// assert!(pool.execute(|| println!("too late")).is_err());
    /// assert!(pool.await_termination(std::time::Duration::from_secs(60)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn shutdown(&self) {
        self.0.scheduler.shutdown();
        log::flush();
    }

    /// Refuses new tasks, asks running ones to stop, and returns the queued and delayed ones.
    ///
    /// It does not wait. The handles of the tasks returned resolve as shut down.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
    /// pool.pause();
    /// pool.execute(|| println!("sent"))?;
    /// let unstarted = pool.shutdown_now();
    /// assert_eq!(unstarted.len(), 1);
    /// unstarted.into_iter().for_each(|task| task.run());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn shutdown_now(&self) -> Vec<UnstartedTask> {
        let scheduler = &self.0.scheduler;
        let unstarted = scheduler.shutdown_now();
        log::flush();
        unstarted.into_iter().map(|job| UnstartedTask::handed_back(scheduler, job)).collect()
    }

    /// Waits up to `timeout` for the threads to exit after a shutdown, and says whether they have.
    ///
    /// In one of the pool's own tasks or hooks it returns false at once.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        await_termination(&self.0.scheduler, TimeLimit::after(timeout))
    }

    /// Whether the pool refuses new tasks.
    pub fn is_shutdown(&self) -> bool {
        self.0.scheduler.state().is_shutdown()
    }

    /// Whether the pool is shut down and its threads have exited.
    pub fn is_terminated(&self) -> bool {
        self.0.scheduler.is_terminated()
    }

    /// Shuts down as `wait_for_tasks` and `await_termination_timeout` say, and reports the result.
    ///
    /// At the time limit it hands back what is still queued, asks running tasks to stop, and
    /// returns. In one of the pool's own tasks or hooks it does not wait.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("mail")
    ///     .await_termination_timeout(std::time::Duration::from_secs(60))
    ///     .build()?;
    /// pool.execute(|| println!("sent"))?;
    /// let report = pool.close();
    /// assert!(report.terminated && report.unstarted.is_empty(), "{report}");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn close(&self) -> ShutdownReport {
        let report = finish_closing(&self.0.scheduler, begin_closing(&self.0.scheduler));
        // A worker did not wait, so the last clone still has to.
        self.0.is_closed.fetch_or(!self.0.scheduler.is_own_thread(), Relaxed);
        report
    }

    /// [`close`](Self::close) for any async runtime. The shutdown begins at the call.
    ///
    /// ```
    /// # futures_lite::future::block_on(async {
    /// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
    /// pool.execute_async(|| println!("sent")).await?;
    /// assert_eq!(pool.close_async().await.completed, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn close_async(&self) -> impl Future<Output = ShutdownReport> + Send + use<> {
        let pool = self.clone();
        let scheduler = &pool.0.scheduler;
        // A task that awaited the thread below would be waiting for itself.
        let closing = if scheduler.is_own_thread() {
            Ok(pool.close())
        } else {
            let (scheduler, began) = (scheduler.clone(), begin_closing(scheduler));
            Err(off_thread("crewpool-close", move || finish_closing(&scheduler, began)))
        };
        async move {
            match closing {
                Ok(report) => report,
                Err(waiting) => {
                    let report = waiting.await;
                    pool.0.is_closed.store(true, Relaxed);
                    report
                }
            }
        }
    }

    /// One tick of the monitor thread, which a model does not have.
    #[cfg(crewpool_model)]
    pub fn upkeep(&self) {
        crate::scheduler::break_deadlocks(std::slice::from_ref(&self.0.scheduler));
        if self.0.scheduler.upkeep().must_retry {
            self.0.scheduler.retry_spawns();
        }
    }

    /// The monitor's search for deadlocks, across several pools.
    #[cfg(crewpool_model)]
    pub fn break_deadlocks(pools: &[&Self]) {
        crate::scheduler::break_deadlocks(&Vec::from_iter(
            pools.iter().map(|it| it.0.scheduler.clone()),
        ));
    }

    /// Closes the pool as a drop would on the thread that `wait` was found for.
    #[cfg(feature = "config")]
    pub(crate) fn close_for_drop(&self, wait: DropWait) {
        self.0.close(wait);
    }

    /// Drops this clone as the thread that `wait` was found for would.
    #[cfg(feature = "config")]
    pub(crate) fn drop_with(self, wait: DropWait) {
        Arc::into_inner(self.0).inspect(|last| last.close(wait));
    }

    #[cfg(feature = "config")]
    pub(crate) fn is_own_worker(&self) -> bool {
        self.0.scheduler.is_own_thread()
    }

    #[cfg(feature = "config")]
    pub(crate) fn note_reload(&self, reload: crate::stats::ReloadState) {
        self.0.scheduler.note_reload(reload);
    }
}

impl fmt::Debug for ThreadPoolExecutor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Stats { state, threads, active, queued, .. } = self.stats();
        f.debug_struct("ThreadPoolExecutor")
            .field("name", &self.name())
            .field("state", &state)
            .field("threads", &threads)
            .field("active", &active)
            .field("queued", &queued)
            .finish_non_exhaustive()
    }
}
