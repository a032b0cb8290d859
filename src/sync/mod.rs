//! Threads, locks and clocks, and the fence around user code.

mod cache;
mod containment;
#[cfg(not(crewpool_model))]
mod lock;
// The one switch between the real primitives and the model checker's.
#[cfg_attr(crewpool_model, path = "model.rs")]
mod primitives;

pub(crate) use cache::claim;
pub(crate) use containment::{contain, dispose, run_within};
#[cfg(crewpool_model)]
pub use primitives::clock;
pub(crate) use primitives::*;

/// Saturates at 584 years, so that no setting can overflow a clock.
pub(crate) fn nanos(duration: std::time::Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}
