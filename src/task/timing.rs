//! The options of a task that starts later, or more than once.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use super::failure::FailureCause;
use crate::time::nanos;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Start {
    After(Duration),
    /// A moment of the pool's clock.
    At(u64),
}

/// Unique in the process.
pub(crate) type ScheduleId = u64;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Repeat {
    Every(Duration, ScheduleId),
    OnError,
}

/// What a task that has run needs the pool to know, if it may run again.
#[derive(Clone, Copy)]
pub(crate) enum Rerun {
    /// How its latest run failed, if it did.
    Periodic(Option<FailureCause>),
    /// Its latest attempt failed, and the next is to come after this long.
    Retry(Duration),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Timing {
    pub start: Option<Start>,
    pub jitter: Duration,
    pub repeat: Option<Repeat>,
    pub is_fixed_gap: bool,
    /// The task's own `start_deadline`, which counts from when it is due.
    pub start_deadline: Option<Duration>,
}

impl Timing {
    pub fn is_delayed(&self) -> bool {
        self.start.is_some() || !self.jitter.is_zero() || self.schedule().is_some()
    }

    /// The period and the id, if the task is periodic.
    pub fn schedule(&self) -> Option<(Duration, ScheduleId)> {
        let Repeat::Every(period, id) = self.repeat? else { return None };
        Some((period, id))
    }

    pub fn retries(&self) -> bool {
        matches!(self.repeat, Some(Repeat::OnError))
    }

    /// When a task that is submitted `now` is due, before any jitter.
    pub fn due(&self, now: u64) -> u64 {
        match self.start {
            Some(Start::After(delay)) => now.saturating_add(nanos(delay)),
            Some(Start::At(moment)) => moment.max(now),
            None => self.schedule().map_or(now, |(period, _)| now.saturating_add(nanos(period))),
        }
    }
}

/// A random moment from `moment` to `most` later.
pub(crate) fn jittered(moment: u64, most: Duration) -> u64 {
    // Each `RandomState` has new keys.
    let random = || RandomState::new().hash_one(()) % nanos(most);
    if most.is_zero() { moment } else { moment.saturating_add(random()) }
}
