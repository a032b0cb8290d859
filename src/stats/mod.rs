//! What a pool counts and times.
//!
//! | Call on the pool | Gives |
//! |---|---|
//! | [`stats`](crate::ThreadPoolExecutor::stats) | [`Stats`]: all of its numbers at one instant |
//! | [`running_tasks`](crate::ThreadPoolExecutor::running_tasks) | a [`RunningTask`] for each task that runs now |
//! | [`saturations`](crate::ThreadPoolExecutor::saturations) | a [`Saturation`] for each recent time that it was full |
//! | [`groups`](crate::ThreadPoolExecutor::groups) | [`GroupStats`] for its busiest groups |
//! | [`schedules`](crate::ThreadPoolExecutor::schedules) | [`ScheduleStats`] for each periodic task |
//!
//! To have these numbers scraped, see [`export`](crate::export).

pub(crate) mod activity;
pub(crate) mod counts;
pub(crate) mod diagnosis;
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

pub(crate) use activity::{Activity, Roughly, TaskActivity, TimeSplit};
pub(crate) use counts::{AppliedPolicy, RejectReason, Setbacks};
pub use counts::{Dropped, Failed, Rejections};
pub(crate) use diagnosis::{Cause, CpuUse, Culprit, Diagnosis};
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

pub use crate::sizing::LimitReason;
