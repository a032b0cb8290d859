//! Turns the pools' snapshots into metrics. Workers never call a metrics library.
//!
//! `catalogue` defines the metrics, `reading` computes their series for one pool name, and
//! `registry` knows the pools. `families` is the snapshot that a scrape reads. `deltas`, `facade`
//! and `publisher` serve the `metrics` crate, which cannot ask for values and must be sent them.

mod catalogue;
mod deltas;
mod facade;
mod families;
mod metric;
mod pool;
mod publisher;
mod reading;
mod registry;
mod text;

#[cfg(feature = "prometheus")]
pub(crate) use facade::install_and_bypass;
pub use families::histogram_buckets;
pub use publisher::publish_metrics;
pub(crate) use publisher::{publish_pool, register, release_pool};
#[cfg(feature = "tower")]
pub(crate) use registry::live_pools;
pub use text::render_metrics;
#[allow(unused_imports, reason = "each feature's adapter uses a part of these")]
pub(crate) use {
    catalogue::METRICS,
    deltas::{Deltas, Samples, Sink},
    families::{Families, cumulative_counts, seconds},
    metric::{Kind, Metric},
    reading::{Series, Value},
};
