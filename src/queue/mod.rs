//! The collection that tasks wait in, and the public blocking queue.

mod blocking;
mod errors;
mod sorted;

pub use blocking::BlockingQueue;
pub use errors::{PutError, TakeError};
pub(crate) use sorted::SortedQueue;
