//! The time limit of a wait.

use std::time::Duration;

use super::now;
use crate::sync::thread;

/// Saturates at 584 years, so that no setting can overflow the clock.
pub(crate) fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TimeLimit(u64);

impl TimeLimit {
    pub const PASSED: Self = Self(0);
    pub const NONE: Self = Self(u64::MAX);

    pub fn at(moment: u64) -> Self {
        Self(moment)
    }

    pub fn after(timeout: Duration) -> Self {
        Self(now().saturating_add(nanos(timeout)))
    }

    pub fn has_passed(self) -> bool {
        self == Self::PASSED || (self != Self::NONE && now() >= self.0)
    }

    /// For a limit on a pool's own clock, which a test may be moving.
    pub fn has_passed_at(self, now: u64) -> bool {
        now >= self.0
    }

    /// Parks this thread once, until the limit at the latest.
    pub fn park(self) {
        match self {
            Self::NONE => thread::park(),
            Self(moment) => {
                thread::park_timeout(Duration::from_nanos(moment.saturating_sub(now())))
            }
        }
    }
}
