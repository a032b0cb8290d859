//! When a worker tries again to make its state, and which of a pool's workers have none.

use std::time::Duration;

use crate::sync::thread::{self, Thread};
use crate::wait::Wakeups;

const FIRST_DELAY: Duration = Duration::from_millis(25);
const MAX_DELAY: Duration = Duration::from_secs(1);
/// Handles wait through this many failures, which take about 0.8 s.
const PASSING_FAILURES: u32 = if cfg!(crewpool_model) { 0 } else { 5 };

/// One worker's failures in a row.
#[derive(Default)]
pub(crate) struct Retries {
    failures: u32,
}

impl Retries {
    /// Counts a failure, and returns how long to wait before the next try.
    pub fn fail(&mut self) -> Duration {
        self.failures = self.failures.saturating_add(1);
        FIRST_DELAY.saturating_mul(2_u32.saturating_pow(self.failures - 1)).min(MAX_DELAY)
    }

    pub fn is_first(&self) -> bool {
        self.failures == 1
    }

    pub fn has_failed(&self) -> bool {
        self.failures > 0
    }

    /// Whether handles should stop waiting for this worker.
    pub fn is_lasting(&self) -> bool {
        self.failures > PASSING_FAILURES
    }
}

/// A pool's threads that need a new state.
#[derive(Default)]
pub(crate) struct Stateless {
    /// The slots of those whose task has panicked, until they notice.
    spoiled: Vec<usize>,
    /// Those that have failed to make one.
    failing: Vec<Thread>,
}

impl Stateless {
    pub fn spoil(&mut self, slot: usize) {
        self.spoiled.push(slot);
    }

    #[inline]
    pub fn is_any_spoiled(&self) -> bool {
        !self.spoiled.is_empty()
    }

    #[inline]
    pub fn take_spoiled(&mut self, slot: usize) -> bool {
        self.is_any_spoiled() && self.spoiled.extract_if(.., |other| *other == slot).count() > 0
    }

    pub fn set_this_thread_failing(&mut self, is_failing: bool) {
        let this = thread::current();
        self.failing.retain(|thread| thread.id() != this.id());
        self.failing.extend(is_failing.then_some(this));
    }

    pub fn failing(&self) -> usize {
        self.failing.len()
    }

    pub fn wake_failing(&self, wakeups: &mut Wakeups) {
        self.failing.iter().for_each(|thread| wakeups.add_thread(thread.clone()));
    }
}
