//! Which pools come first in the table.

use super::outcomes::{Outcome, Outcomes};
use crate::stats::{Cause, PoolState, Stats};

/// The worst thing about a pool in one second. Later ones are worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Concern {
    Terminated,
    Idle,
    Working,
    Cancelling,
    /// Submissions met a full pool and were not lost.
    Overflowing,
    /// Paused, or shutting down.
    NotRunning,
    /// Tasks fail, or workers cannot make their state.
    Failing,
    /// The diagnosis names a cause.
    Slow,
    LosingWork,
    Stuck,
}

impl Concern {
    /// `lately` is what became of the tasks in that second.
    pub fn of(stats: &Stats, cause: Cause, lately: &Outcomes) -> Self {
        let overflowed = [Outcome::RanOnCaller, Outcome::Waited, Outcome::Handled]
            .into_iter()
            .any(|outcome| lately.has(outcome));
        let is_live = stats.state != PoolState::Terminated;
        let found = [
            (Self::Idle, is_live),
            (Self::Working, stats.active > 0 || lately.has(Outcome::Completed)),
            (Self::Cancelling, lately.has(Outcome::Cancelled)),
            (Self::Overflowing, overflowed || stats.blocked_submitters + stats.overdue > 0),
            (Self::NotRunning, is_live && stats.state != PoolState::Running),
            (
                Self::Failing,
                lately.has(Outcome::Failed)
                    || stats.threads_without_state + stats.failing_schedules > 0,
            ),
            (Self::Slow, !matches!(cause, Cause::Healthy | Cause::Paused)),
            (Self::LosingWork, lately.has(Outcome::Lost)),
            (Self::Stuck, stats.stuck > 0),
        ];
        let found = found.into_iter().filter_map(|(concern, holds)| holds.then_some(concern));
        found.max().unwrap_or(Self::Terminated)
    }

    pub fn needs_attention(self) -> bool {
        self >= Self::Overflowing
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Terminated => "terminated",
            Self::Idle => "idle",
            Self::Working => "working",
            Self::Cancelling => "cancelling",
            Self::Overflowing => "overflowing",
            Self::NotRunning => "not_running",
            Self::Failing => "failing",
            Self::Slow => "slow",
            Self::LosingWork => "losing_work",
            Self::Stuck => "stuck",
        }
    }
}
