//! How one periodic task is doing.

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

/// How one run of a schedule ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RunOutcome {
    /// It returned, and with no error that was to be reported.
    Succeeded,
    /// It returned `Err`, under `report_errors`.
    Failed,
    /// It panicked.
    Panicked,
    /// It never started: it expired, was evicted, or no worker could make its state.
    Dropped,
}

/// One schedule, from [`ThreadPoolExecutor::schedules`](crate::ThreadPoolExecutor::schedules).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScheduleStats {
    /// The name given with `task().name(..)`.
    pub name: Option<Arc<str>>,
    /// Where `every` was called.
    pub location: &'static Location<'static>,
    /// The time given to `every`.
    pub period: Duration,
    /// The runs that have ended.
    pub runs: u64,
    /// The runs that it left out, since their time passed before an earlier one had ended.
    pub skipped: u64,
    /// How the latest run ended, and how long ago.
    pub last_run: Option<(RunOutcome, Duration)>,
    /// How long ago a run last succeeded.
    pub last_success: Option<Duration>,
    /// How long until the next run is due. `None` while one is due or running.
    pub next_run: Option<Duration>,
    /// Its latest run did not succeed, or one has been due and unfinished for longer than both the
    /// period and the pool's `stuck_task_threshold`.
    pub is_failing: bool,
}
