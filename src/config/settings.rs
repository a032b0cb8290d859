//! The one home of a pool's settings.

use std::fmt;
use std::num::NonZero;
use std::time::Duration;

use super::values::{QueueCapacity, RejectionPolicy};

/// The longest time that a file can give. A longer one is written as "forever".
pub(super) const MAX_DURATION: Duration = Duration::from_secs(366 * 24 * 60 * 60);

const AUTO_MAX_THREADS: usize = 512;

/// A pool's settings, shared by the builder, configuration files and `reconfigure`.
///
/// All can change on a live pool except `thread_name_prefix` and `stack_size`.
///
/// With the `config` feature it is serde data, read by the same rules as a pools file, so it can
/// nest in an application's own settings.
///
/// ```
/// use crewpool::{PoolConfig, ThreadPoolExecutor};
///
/// let mut config = PoolConfig::default();
/// config.core_threads = 2;
/// config.max_threads = 8;
/// config.queue_capacity = 100.into();
/// let pool = ThreadPoolExecutor::builder("mail").config(config).build()?;
/// assert_eq!(pool.config().max_threads, 8);
/// # Ok::<(), crewpool::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolConfig {
    /// Threads that stay when idle. Default: the available parallelism, or 1 with `auto_size`.
    pub core_threads: usize,
    /// The most workers there can be, not counting spare threads. Default: the available parallelism,
    /// or 512 with `auto_size`.
    pub max_threads: usize,
    /// Whether the pool chooses how many tasks run at once, from `core_threads` to `max_threads`.
    /// Default: no.
    ///
    /// Set those two as well: turning this on while they are equal, as they are by default, is an error.
    pub auto_size: bool,
    /// How many tasks may wait for a worker. Default: 1024.
    pub queue_capacity: QueueCapacity,
    /// How long a thread above core stays idle before it exits. Default: 60 s.
    pub keep_alive: Duration,
    /// Whether `keep_alive` applies to core threads too. Default: no.
    pub allow_core_timeout: bool,
    /// Whether core threads start before there is work for them. Default: no.
    pub prestart: bool,
    /// Whether the pool grows to `max_threads` before it queues. Default: no, it queues first.
    pub eager_growth: bool,
    /// What a full pool does with a new task. Default: `Abort`.
    pub rejection_policy: RejectionPolicy,
    /// How soon after its submission a task must start, unless it sets its own deadline.
    /// Default: no limit.
    pub start_deadline: Option<Duration>,
    /// How many tasks may wait behind another of the same key. Default: half the queue, rounded up.
    pub max_queued_per_key: Option<usize>,
    /// Whether a task with no group is grouped by its name, or else its call site. Default: no.
    pub fair_sharing: bool,
    /// How many tasks of one group may run at once. Default: no limit.
    pub max_running_per_group: Option<usize>,
    /// How many tasks may wait for their time to come. Default: 100,000.
    pub max_delayed_tasks: usize,
    /// How long a task may run before the watchdog reports it. Default: 60 s.
    pub stuck_task_threshold: Option<Duration>,
    /// Whether `close` runs the queued tasks. Default: yes.
    pub wait_for_tasks: bool,
    /// How long `close` waits. Default: no limit.
    pub await_termination_timeout: Option<Duration>,
    /// What comes before each thread's number. Default: the pool's name and a hyphen.
    pub thread_name_prefix: Option<String>,
    /// Each thread's stack, in bytes. Default: the standard library's.
    pub stack_size: Option<usize>,
}

impl Default for PoolConfig {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            core_threads: threads,
            max_threads: threads,
            auto_size: false,
            queue_capacity: QueueCapacity::Bounded(1024),
            keep_alive: Duration::from_secs(60),
            allow_core_timeout: false,
            prestart: false,
            eager_growth: false,
            rejection_policy: RejectionPolicy::Abort,
            start_deadline: None,
            max_queued_per_key: None,
            fair_sharing: false,
            max_running_per_group: None,
            max_delayed_tasks: 100_000,
            stuck_task_threshold: Some(Duration::from_secs(60)),
            wait_for_tasks: true,
            await_termination_timeout: None,
            thread_name_prefix: None,
            stack_size: None,
        }
    }
}

impl PoolConfig {
    /// Applies the thread counts that a user gave: one alone sets both, except with `auto_size`.
    pub(crate) fn set_threads(&mut self, core: Option<usize>, max: Option<usize>) {
        if self.auto_size {
            self.core_threads = core.unwrap_or(1);
            self.max_threads = max.unwrap_or(AUTO_MAX_THREADS.max(self.core_threads));
            return;
        }
        self.core_threads = core.or(max).unwrap_or(self.core_threads);
        self.max_threads = max.or(core).unwrap_or(self.max_threads);
    }

    /// Whether a task with no idle worker gets a new thread, within the limit, before it queues.
    #[inline]
    pub(crate) fn grows_eagerly(&self) -> bool {
        self.eager_growth || self.auto_size
    }

    pub(crate) fn queue_limit(&self) -> usize {
        self.queue_capacity.limit().unwrap_or(usize::MAX)
    }

    pub(crate) fn key_limit(&self) -> usize {
        self.max_queued_per_key.unwrap_or(self.queue_limit().div_ceil(2))
    }

    /// Each setting's key and value, as logs and the status page show them.
    pub(crate) fn entries(&self) -> [(&'static str, String); 19] {
        fn or(value: &Option<impl fmt::Debug>, unset: &str) -> String {
            value.as_ref().map_or(unset.to_owned(), |value| format!("{value:?}"))
        }
        fn time(value: Option<Duration>) -> String {
            match value {
                Some(time) if time > MAX_DURATION => "forever".to_owned(),
                _ => or(&value, "none"),
            }
        }
        [
            ("core_threads", self.core_threads.to_string()),
            ("max_threads", self.max_threads.to_string()),
            ("auto_size", self.auto_size.to_string()),
            ("queue_capacity", self.queue_capacity.to_string()),
            ("keep_alive", time(Some(self.keep_alive))),
            ("allow_core_timeout", self.allow_core_timeout.to_string()),
            ("prestart", self.prestart.to_string()),
            ("eager_growth", self.eager_growth.to_string()),
            ("rejection_policy", self.rejection_policy.to_string()),
            ("start_deadline", time(self.start_deadline)),
            ("max_queued_per_key", or(&self.max_queued_per_key, "default")),
            ("fair_sharing", self.fair_sharing.to_string()),
            ("max_running_per_group", or(&self.max_running_per_group, "none")),
            ("max_delayed_tasks", self.max_delayed_tasks.to_string()),
            ("stuck_task_threshold", time(self.stuck_task_threshold)),
            ("wait_for_tasks", self.wait_for_tasks.to_string()),
            ("await_termination_timeout", time(self.await_termination_timeout)),
            ("thread_name_prefix", or(&self.thread_name_prefix, "default")),
            ("stack_size", or(&self.stack_size, "default")),
        ]
    }
}
