//! What a load expects the pool's counters to say about its tasks.

use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crewpool::{JoinError, JoinErrorKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Count {
    Completed,
    OnCaller,
    Refused,
    Panicked,
    Errors,
    Cancelled,
    Expired,
    /// Evicted or discarded. Without a handle, a submitter cannot tell which.
    Displaced,
    Retries,
}

const COUNTS: usize = Count::Retries as usize + 1;

#[derive(Default)]
pub struct Tally {
    certain: [AtomicU64; COUNTS],
    possible: [AtomicU64; COUNTS],
    /// How many times the load has done its work and seen the results.
    pub rounds: AtomicU64,
}

impl Tally {
    pub fn add(&self, count: Count, tasks: u64) {
        self.certain[count as usize].fetch_add(tasks, Relaxed);
    }

    /// For what a submitter cannot know, such as whether a delayed task was due when it was cancelled.
    pub fn allow(&self, count: Count, tasks: u64) {
        self.possible[count as usize].fetch_add(tasks, Relaxed);
    }

    pub fn expected(&self, count: Count) -> RangeInclusive<u64> {
        let certain = self.certain[count as usize].load(Relaxed);
        certain..=certain + self.possible[count as usize].load(Relaxed)
    }

    /// Counts a task that never ran. No wait here is part of a cycle, so `WouldDeadlock` is a failure.
    pub fn outcome<T>(&self, result: Result<T, JoinError>) -> Result<T, JoinErrorKind> {
        let result = result.map_err(|error| error.kind());
        match result {
            Ok(_) | Err(JoinErrorKind::Panicked) => {}
            Err(JoinErrorKind::Cancelled) => self.add(Count::Cancelled, 1),
            Err(JoinErrorKind::Expired) => self.add(Count::Expired, 1),
            Err(JoinErrorKind::Evicted | JoinErrorKind::Discarded) => self.add(Count::Displaced, 1),
            Err(kind) => panic!("a task ended as {kind:?}"),
        }
        result
    }

    /// Counts a panic, and skips the panic hook, which ends the soak.
    pub fn panic(&self) -> ! {
        self.add(Count::Panicked, 1);
        std::panic::resume_unwind(Box::new("on purpose"))
    }
}
