//! Where tasks wait, and the public queue built from the same parts.

mod blocking;
mod ends;
mod gather;
mod lane;
mod ordered;
mod sorted;

pub use blocking::{BlockingQueue, PutError, TakeError};
pub(crate) use ends::Ends;
pub(crate) use gather::Gather;
pub(crate) use lane::Lane;
pub(crate) use ordered::{Holder, Ordered};
