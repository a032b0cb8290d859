//! What a pool counts and times, and the snapshots that report it.

mod activity;
mod counts;
mod diagnosis;
mod durations;
mod groups;
mod histogram;
mod reload;
mod running;
mod schedules;
#[cfg(feature = "config")]
mod serialization;
mod snapshot;
mod window;

pub(crate) use activity::Roughly;
pub use activity::{Activity, TaskActivity, TimeSplit};
pub(crate) use counts::{AppliedPolicy, Setbacks};
pub use counts::{Dropped, Failed, RejectReason, Rejections};
pub use diagnosis::{Cause, CpuUse, Culprit, Diagnosis};
pub use durations::Durations;
pub use groups::GroupStats;
pub(crate) use histogram::{BUCKET_BOUNDS, Histogram, Timings};
pub(crate) use reload::ReloadState;
pub use running::{RunningTask, Saturation};
pub use schedules::{RunOutcome, ScheduleStats};
pub use snapshot::{PoolState, Stats};
pub(crate) use snapshot::{Snapshot, TaskTotals};
#[cfg(feature = "tower")]
pub(crate) use window::Peaks;
pub(crate) use window::{Sample, Window};
