//! The time limit of a wait.

use std::time::Duration;

use crate::sync::{nanos, steady_now, thread};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Limit(u64);

impl Limit {
    pub const PASSED: Self = Self(0);
    pub const NONE: Self = Self(u64::MAX);

    /// A reading of `steady_now`.
    pub fn at(instant: u64) -> Self {
        Self(instant)
    }

    pub fn after(timeout: Duration) -> Self {
        Self(steady_now().saturating_add(nanos(timeout)))
    }

    pub fn has_passed(self) -> bool {
        self == Self::PASSED || (self != Self::NONE && steady_now() >= self.0)
    }

    /// Parks this thread once, unless the limit has passed. Returns whether it did.
    pub fn park(self) -> bool {
        if self == Self::NONE {
            thread::park();
            return true;
        }
        let left = self.0.saturating_sub(steady_now());
        if left > 0 {
            thread::park_timeout(Duration::from_nanos(left));
        }
        left > 0
    }
}
