//! What one group of tasks has of its pool.

/// One group's part of a pool, from [`ThreadPoolExecutor::groups`](crate::ThreadPoolExecutor::groups).
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "config", derive(serde::Serialize))]
#[non_exhaustive]
pub struct GroupStats {
    /// The strings and numbers in the value given to `group`, or else the task's name or call site.
    pub name: String,
    /// The weight of its latest task.
    pub weight: u16,
    /// Its tasks that are on the pool's threads.
    pub running: usize,
    /// Its tasks that are accepted and not started.
    pub queued: usize,
    /// Its part of the pool's thread time in about the last five seconds, from 0 to 1.
    pub share: f64,
}
