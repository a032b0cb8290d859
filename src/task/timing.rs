//! The options of a task that starts later.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use crate::time::nanos;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Start {
    After(Duration),
    /// A moment of the pool's clock.
    At(u64),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Timing {
    pub start: Option<Start>,
    pub jitter: Duration,
    /// The task's own `start_deadline`, which counts from when it is due.
    pub start_deadline: Option<Duration>,
}

impl Timing {
    pub fn is_delayed(&self) -> bool {
        self.start.is_some() || !self.jitter.is_zero()
    }

    /// When a task that is submitted `now` is due, before any jitter.
    pub fn due(&self, now: u64) -> u64 {
        match self.start {
            Some(Start::After(delay)) => now.saturating_add(nanos(delay)),
            Some(Start::At(moment)) => moment.max(now),
            None => now,
        }
    }
}

/// A random moment from `moment` to `most` later.
pub(crate) fn jittered(moment: u64, most: Duration) -> u64 {
    // Each `RandomState` has new keys.
    let random = || RandomState::new().hash_one(()) % nanos(most);
    if most.is_zero() { moment } else { moment.saturating_add(random()) }
}
