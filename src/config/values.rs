//! The settings that are more than a number or a flag.

use std::fmt;

/// How many tasks may wait for a worker.
///
/// ```
/// use crewpool::QueueCapacity;
///
/// assert_eq!(QueueCapacity::from(25), QueueCapacity::Bounded(25));
/// assert_eq!(QueueCapacity::Unbounded.limit(), None);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum QueueCapacity {
    /// At most this many. With 0, a task is accepted only if a thread can take it at once.
    Bounded(usize),
    /// As many as memory holds.
    Unbounded,
}

impl QueueCapacity {
    /// The bound, if there is one.
    pub fn limit(self) -> Option<usize> {
        match self {
            Self::Bounded(limit) => Some(limit),
            Self::Unbounded => None,
        }
    }
}

impl From<usize> for QueueCapacity {
    fn from(limit: usize) -> Self {
        Self::Bounded(limit)
    }
}

impl fmt::Display for QueueCapacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bounded(limit) => limit.fmt(f),
            Self::Unbounded => f.pad("unbounded"),
        }
    }
}

/// What `execute` and `submit` do when the queue is full and no thread can be added.
///
/// After shutdown they return an error under every policy.
///
/// ```
/// use crewpool::{JoinErrorKind, RejectionPolicy, ThreadPoolExecutor};
///
/// let builder = ThreadPoolExecutor::builder("prices").queue_capacity(1);
/// let pool = builder.rejection_policy(RejectionPolicy::DiscardOldest).build()?;
/// pool.pause();
/// let (stale, fresh) = (pool.submit(|| 1)?, pool.submit(|| 2)?);
/// pool.resume();
/// assert_eq!(stale.join().unwrap_err().kind(), JoinErrorKind::Evicted);
/// assert_eq!(fresh.join()?, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectionPolicy {
    /// Return an error that holds the task.
    #[default]
    Abort,
    /// Run the task on the submitting thread.
    CallerRuns,
    /// Drop the task. Its handle resolves as discarded.
    Discard,
    /// Drop the oldest queued task and queue this one. The dropped task's handle resolves as evicted.
    DiscardOldest,
    /// Wait for room.
    Block,
}

impl RejectionPolicy {
    /// The name used in files, logs and the `policy` label, such as `caller_runs`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Abort => "abort",
            Self::CallerRuns => "caller_runs",
            Self::Discard => "discard",
            Self::DiscardOldest => "discard_oldest",
            Self::Block => "block",
        }
    }
}

impl fmt::Display for RejectionPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
