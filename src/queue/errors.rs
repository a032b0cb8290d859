//! The errors of a [`BlockingQueue`](crate::BlockingQueue).

use std::fmt;

/// Why an item was not put. It holds the item.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum PutError<T> {
    /// There was no room within the time allowed.
    Full(T),
    /// The queue is closed.
    Closed(T),
    /// The current task was asked to stop while it waited.
    Cancelled(T),
}

impl<T> PutError<T> {
    /// The item.
    pub fn into_inner(self) -> T {
        let (Self::Full(item) | Self::Closed(item) | Self::Cancelled(item)) = self;
        item
    }
}

impl<T> fmt::Debug for PutError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full(_) => "Full(..)",
            Self::Closed(_) => "Closed(..)",
            Self::Cancelled(_) => "Cancelled(..)",
        })
    }
}

impl<T> fmt::Display for PutError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full(_) => "the queue is full; wait longer or raise its capacity",
            Self::Closed(_) => "the queue is closed",
            Self::Cancelled(_) => "the task was asked to stop while it waited for room",
        })
    }
}

impl<T> std::error::Error for PutError<T> {}

/// Why no item was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TakeError {
    /// There was no item within the time allowed.
    Empty,
    /// The queue is closed and empty.
    Closed,
    /// The current task was asked to stop while it waited.
    Cancelled,
}

impl fmt::Display for TakeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => "the queue is empty",
            Self::Closed => "the queue is closed and empty",
            Self::Cancelled => "the task was asked to stop while it waited for an item",
        })
    }
}

impl std::error::Error for TakeError {}
