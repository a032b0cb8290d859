//! What a pool counts and times, and the snapshots that report it.

mod counts;
mod durations;
mod histogram;
mod running;
#[cfg(feature = "config")]
mod serialization;
mod snapshot;
mod window;

pub(crate) use counts::{AppliedPolicy, Setbacks};
pub use counts::{Dropped, Failed, RejectReason, Rejections};
pub use durations::Durations;
pub(crate) use histogram::{BUCKET_BOUNDS, Histogram, Timings};
pub use running::{RunningTask, Saturation};
pub use snapshot::{PoolState, Stats};
pub(crate) use snapshot::{Snapshot, TaskTotals};
pub(crate) use window::{Sample, Window};
