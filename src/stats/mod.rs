//! What a pool counts and times, and the snapshots that report it.

mod counts;
mod histogram;
mod running;
mod snapshot;
mod window;

pub(crate) use counts::AppliedPolicy;
pub use counts::{Dropped, Failed, RejectReason, Rejections};
pub(crate) use histogram::{BUCKET_BOUNDS, Histogram, Timings};
pub use running::{RunningTask, Saturation};
pub(crate) use snapshot::Snapshot;
pub use snapshot::{PoolState, Stats};
pub(crate) use window::{Sample, Window};
