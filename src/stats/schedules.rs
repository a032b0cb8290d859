//! How one periodic task is doing.

use std::fmt;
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

impl RunOutcome {
    /// The name that the status page's data uses, such as `succeeded`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Panicked => "panicked",
            Self::Dropped => "dropped",
        }
    }
}

impl fmt::Display for RunOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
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
