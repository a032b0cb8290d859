//! A bounded queue for passing your own items between threads. Start at [`BlockingQueue`].

mod blocking;
mod errors;
// These two are the collections that a pool's tasks wait in.
mod levels;
mod sorted;

pub use blocking::BlockingQueue;
pub use errors::{PutError, TakeError};
pub(crate) use levels::Levels;
pub(crate) use sorted::SortedQueue;
