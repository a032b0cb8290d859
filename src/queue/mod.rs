//! The collections that tasks wait in, and the public blocking queue.

mod blocking;
mod errors;
mod levels;
mod sorted;

pub use blocking::BlockingQueue;
pub use errors::{PutError, TakeError};
pub(crate) use levels::Levels;
pub(crate) use sorted::SortedQueue;
