//! What a pool counts and times, and the snapshots that report it.

mod counts;
mod histogram;
mod running;
mod snapshot;
mod window;

pub use counts::{Dropped, Failed, Rejections};
pub(crate) use counts::{Remedy, Shortage};
pub(crate) use histogram::{BUCKET_BOUNDS, Histogram, Timings};
pub use running::{RunningTask, Saturation};
pub(crate) use snapshot::Snapshot;
pub use snapshot::{PoolState, Stats};
pub(crate) use window::{Sample, Window};
