//! Builds a pool.

use std::time::Duration;
use std::{fmt, io};

use super::pool::ThreadPoolExecutor;
use super::rejected::Rejected;
use super::stateful::StatefulPool;
use super::submission::RejectionHandler;
use super::test_driver::TestDriver;
use crate::config::{ConfigError, PoolConfig, QueueCapacity, RejectionPolicy};
use crate::scheduler::{Hooks, WorkerThread, new_scheduler};
use crate::sync::thread::JoinHandle;
use crate::task::{TaskFailure, TaskInfo};
use crate::worker_state::StateFactory;

/// A pool's settings and hooks, from [`ThreadPoolExecutor::builder`].
///
/// Apart from [`config`](Self::config), the calls can come in any order. [`PoolConfig`] gives each
/// setting's default. A hook may panic or call back into the pool without harming it.
///
/// ```
/// use std::time::Duration;
/// use crewpool::{RejectionPolicy, ThreadPoolExecutor};
///
/// let pool = ThreadPoolExecutor::builder("mail")
///     .core_threads(10)
///     .max_threads(200)
///     .queue_capacity(25)
///     .rejection_policy(RejectionPolicy::CallerRuns)
///     .await_termination_timeout(Duration::from_secs(60))
///     .on_failure(|failure| eprintln!("{failure}"))
///     .build()?;
/// assert_eq!(pool.config().max_threads, 200);
/// # Ok::<(), crewpool::ConfigError>(())
/// ```
#[must_use = "call `build` to get the pool"]
pub struct ExecutorBuilder {
    name: String,
    config: PoolConfig,
    /// Kept apart until `build`, because one given alone sets both.
    core_threads: Option<usize>,
    max_threads: Option<usize>,
    /// Both counts came in a `PoolConfig`, so the user may not have chosen them.
    has_counts_of_config: bool,
    hooks: Hooks,
    handler: Option<Box<RejectionHandler>>,
    driver: Option<TestDriver>,
}

impl ThreadPoolExecutor {
    /// Starts describing a pool. Its name labels its metrics, logs and threads.
    pub fn builder(name: impl Into<String>) -> ExecutorBuilder {
        ExecutorBuilder::new(name.into())
    }

    /// The classic pool: its threads start at once, and `execute` blocks while the queue is full.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::fixed("resize", 4, 16)?;
    /// for image in 0..100 {
    ///     pool.execute(move || println!("resized {image}"))?;
    /// }
    /// assert_eq!(pool.close().completed, 100);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// `threads` is 0 or above 32,768, or the name cannot be a label.
    pub fn fixed(
        name: impl Into<String>,
        threads: usize,
        capacity: usize,
    ) -> Result<Self, ConfigError> {
        Self::builder(name)
            .core_threads(threads)
            .queue_capacity(capacity)
            .prestart(true)
            .rejection_policy(RejectionPolicy::Block)
            .build()
    }
}

impl ExecutorBuilder {
    fn new(name: String) -> Self {
        let (config, hooks) = Default::default();
        Self {
            name,
            config,
            core_threads: None,
            max_threads: None,
            has_counts_of_config: false,
            hooks,
            handler: None,
            driver: None,
        }
    }

    /// Replaces every setting, and keeps the hooks. Later calls change single settings of it.
    pub fn config(mut self, config: PoolConfig) -> Self {
        (self.core_threads, self.max_threads) =
            (Some(config.core_threads), Some(config.max_threads));
        (self.config, self.has_counts_of_config) = (config, true);
        self
    }

    /// Threads that stay when idle. Set alone, it is also the maximum.
    pub fn core_threads(mut self, threads: usize) -> Self {
        (self.core_threads, self.has_counts_of_config) = (Some(threads), false);
        self
    }

    /// The most workers there can be. Set alone, it is also the core size.
    ///
    /// A spare thread may stand in for a worker that waits on the pool.
    pub fn max_threads(mut self, threads: usize) -> Self {
        (self.max_threads, self.has_counts_of_config) = (Some(threads), false);
        self
    }

    /// Whether the pool chooses how many tasks run at once, and keeps that fitted to the work.
    ///
    /// It stays between `core_threads` and `max_threads`. These then default to 1 and 512, and
    /// neither sets the other.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("mail").auto_size(true).build()?;
    /// let stats = pool.stats();
    /// assert_eq!((stats.core_threads, stats.max_threads), (1, 512));
    /// println!("up to {} tasks at once: {}", stats.limit, stats.limit_reason);
    /// # Ok::<(), crewpool::ConfigError>(())
    /// ```
    pub fn auto_size(mut self, auto: bool) -> Self {
        self.config.auto_size = auto;
        self
    }

    /// How many tasks may wait for a worker. With 0, a task is handed straight to a thread.
    pub fn queue_capacity(mut self, tasks: usize) -> Self {
        self.config.queue_capacity = tasks.into();
        self
    }

    /// Lets the queue grow without limit.
    pub fn unbounded_queue(mut self) -> Self {
        self.config.queue_capacity = QueueCapacity::Unbounded;
        self
    }

    /// How long a thread above core stays idle before it exits.
    pub fn keep_alive(mut self, idle: Duration) -> Self {
        self.config.keep_alive = idle;
        self
    }

    /// Whether core threads also exit after `keep_alive`.
    pub fn allow_core_timeout(mut self, allow: bool) -> Self {
        self.config.allow_core_timeout = allow;
        self
    }

    /// Whether core threads start before there is work for them.
    pub fn prestart(mut self, prestart: bool) -> Self {
        self.config.prestart = prestart;
        self
    }

    /// Whether a task with no idle worker gets a new thread, up to the maximum, before it queues.
    pub fn eager_growth(mut self, eager: bool) -> Self {
        self.config.eager_growth = eager;
        self
    }

    /// What a full pool does with a new task.
    pub fn rejection_policy(mut self, policy: RejectionPolicy) -> Self {
        self.config.rejection_policy = policy;
        self
    }

    /// How soon a task must start, unless it has a deadline of its own. A later one expires.
    pub fn start_deadline(mut self, within: Duration) -> Self {
        self.config.start_deadline = Some(within);
        self
    }

    /// How many tasks may wait behind another of the same key.
    pub fn max_queued_per_key(mut self, tasks: usize) -> Self {
        self.config.max_queued_per_key = Some(tasks);
        self
    }

    /// Whether a task with no [`group`](crate::TaskBuilder::group) is grouped by its name, or else
    /// its call site, so that no kind of task can take the whole pool.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("web").fair_sharing(true).build()?;
    /// pool.task().name("export").execute(|| println!("slow"))?;
    /// pool.task().name("login").execute(|| println!("quick"))?;
    /// assert_eq!(pool.groups().len(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn fair_sharing(mut self, share: bool) -> Self {
        self.config.fair_sharing = share;
        self
    }

    /// How many tasks of one group may run at once, even while other threads are idle.
    pub fn max_running_per_group(mut self, tasks: usize) -> Self {
        self.config.max_running_per_group = Some(tasks);
        self
    }

    /// How many tasks may wait for their time to come. See [`delay`](crate::TaskBuilder::delay).
    pub fn max_delayed_tasks(mut self, tasks: usize) -> Self {
        self.config.max_delayed_tasks = tasks;
        self
    }

    /// How long a task may run before the watchdog reports it. `None` turns the watchdog off.
    pub fn stuck_task_threshold(mut self, threshold: impl Into<Option<Duration>>) -> Self {
        self.config.stuck_task_threshold = threshold.into();
        self
    }

    /// Whether `close` runs the queued tasks, or hands them back and asks running ones to stop.
    pub fn wait_for_tasks(mut self, wait: bool) -> Self {
        self.config.wait_for_tasks = wait;
        self
    }

    /// How long `close` waits before it asks running tasks to stop, and returns.
    pub fn await_termination_timeout(mut self, timeout: Duration) -> Self {
        self.config.await_termination_timeout = Some(timeout);
        self
    }

    /// What comes before each thread's number. Linux shows a name over 15 bytes in a short form.
    pub fn thread_name_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.config.thread_name_prefix = Some(prefix.into());
        self
    }

    /// Each thread's stack, in bytes.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.config.stack_size = Some(bytes);
        self
    }

    /// Starts the workers, each on a new thread of its own. See [`WorkerThread`].
    ///
    /// Whichever thread needs the worker waits for it, so it must not wait for a task of this pool.
    pub fn thread_factory(
        mut self,
        factory: impl Fn(WorkerThread) -> io::Result<JoinHandle<()>> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.thread_factory = Some(Box::new(factory));
        self
    }

    /// Runs on each worker before its first task. A panic counts as a failure to start that thread.
    pub fn on_thread_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.on_thread_start = Some(Box::new(hook));
        self
    }

    /// Runs on each worker after its last task.
    pub fn on_thread_stop(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.on_thread_stop = Some(Box::new(hook));
        self
    }

    /// Wraps every task, wherever it runs. The hook calls its second argument to run the task.
    ///
    /// That call returns even if the task panics. If the hook does not make it, the pool does.
    ///
    /// ```
    /// let (send, timings) = std::sync::mpsc::channel();
    /// let pool = crewpool::ThreadPoolExecutor::builder("mail")
    ///     .around_task(move |task, run| {
    ///         let started = std::time::Instant::now();
    ///         run();
    ///         send.send((task.name.clone(), started.elapsed())).unwrap();
    ///     })
    ///     .build()?;
    /// pool.task().name("send").execute(|| println!("sent"))?;
    /// assert_eq!(timings.recv()?.0.as_deref(), Some("send"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn around_task(
        mut self,
        hook: impl Fn(&TaskInfo, &mut dyn FnMut()) + Send + Sync + 'static,
    ) -> Self {
        self.hooks.around_task = Some(Box::new(hook));
        self
    }

    /// Receives each panic that no handle shows, and each reported `Err`, in place of the log.
    ///
    /// ```
    /// let (send, failures) = std::sync::mpsc::channel();
    /// let pool = crewpool::ThreadPoolExecutor::builder("mail")
    ///     .on_failure(move |failure| send.send(failure.message.clone()).unwrap())
    ///     .build()?;
    /// pool.task().report_errors().execute(|| Err::<(), _>("no route"))?;
    /// assert_eq!(failures.recv()?, "no route");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn on_failure(mut self, handler: impl Fn(&TaskFailure) + Send + Sync + 'static) -> Self {
        self.hooks.on_failure = Some(Box::new(handler));
        self
    }

    /// Stands in for the rejection policy, on the submitting thread.
    ///
    /// It may run, keep or drop the task, or return the error to the submitter, who also gets any
    /// panic of the handler's. It is not called after shutdown, or by the `try_`, `_timeout` and
    /// `_async` forms.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("mail")
    ///     .queue_capacity(0)
    ///     .rejection_handler(|rejected| {
    ///         eprintln!("{rejected}");
    ///         rejected.into_task().run();
    ///         Ok(())
    ///     })
    ///     .build()?;
    /// pool.pause();
    /// assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn rejection_handler(
        mut self,
        handler: impl Fn(Rejected) -> Result<(), Rejected> + Send + Sync + 'static,
    ) -> Self {
        self.handler = Some(Box::new(handler));
        self
    }

    /// For tests: the pool starts tasks only when `driver` says so, and keeps time by its clock.
    pub fn driven_by(mut self, driver: &TestDriver) -> Self {
        (self.hooks.clock, self.driver) = (Some(driver.clock.clone()), Some(driver.clone()));
        self
    }

    /// Creates a pool in which each worker has a value of its own, which its tasks get as `&mut S`.
    ///
    /// A worker calls `make` when it starts, and again after a task of its own panics. [`StatefulPool`] has
    /// an example.
    ///
    /// # Errors
    /// As for [`build`](Self::build), or the rejection policy is `CallerRuns`. An error from `make` comes
    /// later, on a worker.
    pub fn build_with_state<S: 'static, E: fmt::Display>(
        self,
        make: impl Fn() -> Result<S, E> + Send + Sync + 'static,
    ) -> Result<StatefulPool<S>, ConfigError> {
        self.worker_state(StateFactory::new(make)).build().map(StatefulPool::new)
    }

    pub(crate) fn worker_state(mut self, factory: StateFactory) -> Self {
        self.hooks.state = Some(factory);
        self
    }

    /// Checks the settings and creates the pool.
    ///
    /// # Errors
    /// A setting that cannot work, such as core above max, or a max that can never be reached.
    pub fn build(mut self) -> Result<ThreadPoolExecutor, ConfigError> {
        self.config.set_threads(self.core_threads, self.max_threads);
        self.config.validate(&self.name)?;
        if self.has_counts_of_config {
            self.config.check_room_to_size(&self.name)?;
        }
        self.hooks.allow(&self.config, &self.name)?;
        self.hooks.after_spawn = Some(crate::process::ensure_monitor);
        let scheduler = new_scheduler(self.name.into(), self.config, self.hooks);
        self.driver.inspect(|driver| driver.add(&scheduler));
        Ok(ThreadPoolExecutor::start(scheduler, self.handler))
    }
}

impl fmt::Debug for ExecutorBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut config = self.config.clone();
        config.set_threads(self.core_threads, self.max_threads);
        f.debug_struct("ExecutorBuilder")
            .field("name", &self.name)
            .field("config", &config)
            .finish_non_exhaustive()
    }
}
