//! A pool at one instant.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::counts::{Dropped, Failed, Rejections, Setbacks};
use super::diagnosis::Diagnosis;
use super::durations::Durations;
use super::histogram::Timings;
#[cfg(feature = "config")]
use super::serialization::seconds;
use crate::config::QueueCapacity;
use crate::sizing::LimitReason;

/// Where a pool is in its life. Apart from pausing and resuming, it only moves down this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "config", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum PoolState {
    /// Accepts and runs tasks.
    Running,
    /// Accepts tasks, but its workers start none.
    Paused,
    /// Refuses tasks and runs those that are queued.
    Draining,
    /// Refuses tasks, has handed back its queue and has asked running tasks to stop.
    Stopping,
    /// Its threads have exited.
    Terminated,
}

impl PoolState {
    /// The name used in logs and the `state` label, such as `draining`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Draining => "draining",
            Self::Stopping => "stopping",
            Self::Terminated => "terminated",
        }
    }

    pub(crate) fn is_shutdown(self) -> bool {
        self >= Self::Draining
    }
}

impl fmt::Display for PoolState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A pool's numbers, all read at the same instant. The metrics come from the same reading.
///
/// At rest, `accepted == completed + dropped.total() + queued + active`. With the `config` feature it
/// implements `Serialize`.
///
/// ```
/// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
/// pool.submit(|| ())?.join()?;
/// let stats = pool.stats();
/// assert_eq!((stats.accepted, stats.completed, stats.active), (1, 1, 0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "config", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Stats {
    /// Where the pool is in its life.
    pub state: PoolState,
    /// Threads alive.
    pub threads: usize,
    /// The part of `threads` that are spares, which stand in for workers that wait on the pool.
    pub spare_threads: usize,
    /// The part of `threads` that have failed to make their worker state, and take no task until they do.
    pub threads_without_state: usize,
    /// Threads running a task.
    pub active: usize,
    /// Tasks waiting for a worker or for their key. One handed to an idle worker is not counted.
    pub queued: usize,
    /// The part of `queued` that has high priority.
    pub queued_high: usize,
    /// The part of `queued` that has low priority.
    pub queued_low: usize,
    /// The part of `queued` that waits behind another task of the same key.
    pub queued_behind_key: usize,
    /// Keys that have a task queued or running.
    pub active_keys: usize,
    /// Groups that have a task queued or running. It is 0 in a pool that uses no groups.
    pub active_groups: usize,
    /// Places that permits hold for tasks that are yet to be submitted.
    pub permits: usize,
    /// The places in the queue that neither a task nor a permit holds. `None` if it is unbounded.
    pub queue_remaining: Option<usize>,
    /// Threads and futures waiting for room.
    pub blocked_submitters: usize,
    /// Tasks that wait for their time to come. They are not yet counted as accepted.
    pub delayed: usize,
    /// The part of `delayed` that is due, and waits for room in the queue.
    pub overdue: usize,
    /// Periodic tasks that have not ended.
    pub schedules: usize,
    /// The part of `schedules` that [is failing](crate::stats::ScheduleStats::is_failing).
    pub failing_schedules: usize,
    /// Tasks that have run for longer than `stuck_task_threshold` and are still running.
    pub stuck: usize,

    /// How many tasks may run at once: `max_threads`, or what `auto_size` has chosen.
    pub limit: usize,
    /// Why `limit` last changed.
    pub limit_reason: LimitReason,

    /// The `core_threads` setting.
    pub core_threads: usize,
    /// The `max_threads` setting.
    pub max_threads: usize,
    /// The `auto_size` setting.
    pub auto_size: bool,
    /// The `queue_capacity` setting.
    pub queue_capacity: QueueCapacity,
    /// The `eager_growth` setting.
    pub eager_growth: bool,

    /// How long the oldest queued task has waited.
    #[cfg_attr(
        feature = "config",
        serde(rename = "oldest_queued_seconds", serialize_with = "seconds")
    )]
    pub oldest_queued: Duration,
    /// How long the oldest running task has run.
    #[cfg_attr(
        feature = "config",
        serde(rename = "longest_running_seconds", serialize_with = "seconds")
    )]
    pub longest_running: Duration,
    /// The most tasks queued in the last minute: exact up to 64, and within 2% above that.
    pub peak_queued: usize,
    /// The most threads active in the last minute.
    pub peak_active: usize,
    /// Active threads averaged over the last 15 seconds, counting tasks that still run.
    pub busy_threads: f64,
    /// `max_threads`, or with `auto_size` the tasks that could run at once, averaged over the same time.
    pub mean_limit: f64,

    /// Tasks accepted.
    pub accepted: u64,
    /// Tasks that a worker ran, failed ones included.
    pub completed: u64,
    /// Items of batches that shared a task with another, and so are missing from `completed`.
    pub shared_items: u64,
    /// Submissions that met a full or closed pool, by what became of them.
    pub rejected: Rejections,
    /// Tasks that were accepted and never ran, by reason.
    pub dropped: Dropped,
    /// Tasks that failed, wherever they ran, by cause.
    pub failed: Failed,
    /// Tasks that were cancelled through their handle while they ran. They also count as completed.
    pub cancelled_running: u64,
    /// Failed attempts after which another was planned. Each attempt is accepted and completed as a task.
    pub retries: u64,
    /// Runs of periodic tasks that were left out, since their time passed before an earlier one had ended.
    pub skipped_runs: u64,
    /// Tasks still running when `close` ran out of time.
    pub abandoned: u64,
    /// Threads started.
    pub threads_started: u64,
    /// Threads that could not be started.
    pub spawn_failures: u64,
    /// Tries to make a worker's state that failed.
    pub worker_state_failures: u64,
    /// Changes of settings.
    pub reconfigurations: u64,
    /// Reloads of the pool's configuration file that were applied.
    pub reloads_applied: u64,
    /// Reloads of the pool's configuration file that were refused.
    pub reloads_failed: u64,

    /// How long the completed tasks waited to start.
    pub wait: Durations,
    /// How long the completed tasks ran.
    pub run: Durations,
}

impl Stats {
    /// `busy_threads` as a share of `mean_limit`, from 0 to 1.
    pub fn utilization(&self) -> f64 {
        (self.busy_threads / self.mean_limit).min(1.0)
    }
}

/// The stats and the histograms of the same instant.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    pub stats: Stats,
    pub diagnosis: Diagnosis,
    /// For each `task` label that has been used, since the pool was built.
    pub tasks: Vec<(Arc<str>, TaskTotals)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct TaskTotals {
    pub timings: Timings,
    pub setbacks: Setbacks,
}
