//! The options that decide when a task may start.

use std::fmt;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

/// Which queued tasks start first. Within a level, the oldest does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// Starts last and is evicted first, but is passed over at most 16 times in a row.
    Low,
    /// The default.
    #[default]
    Normal,
    /// Starts first and is evicted last.
    High,
}

impl Priority {
    pub(crate) const ASCENDING: [Self; 3] = [Self::Low, Self::Normal, Self::High];
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["low", "normal", "high"][*self as usize])
    }
}

/// A user's key, hashed. A collision would only run two keys one at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(u64);

impl Key {
    pub fn of(key: impl Hash) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(HASHER.hash_one(key))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Plan {
    pub priority: Priority,
    pub key: Option<Key>,
    /// The latest start, on the task clock.
    pub deadline: Option<u64>,
}
