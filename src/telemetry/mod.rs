//! Turns the pools' snapshots into metrics. Workers never call the `metrics` facade.

mod catalogue;
mod monitor;
mod publisher;
mod registry;

#[cfg(feature = "prometheus")]
pub(crate) use catalogue::{bucket_bounds, histogram_names, metric_names};
pub(crate) use monitor::{ensure_monitor, register};
#[cfg(feature = "prometheus")]
pub(crate) use publisher::between_publishes;
#[cfg(feature = "prometheus")]
pub(crate) use registry::live_pools;
pub use registry::publish_metrics;
pub(crate) use registry::publish_pool;
