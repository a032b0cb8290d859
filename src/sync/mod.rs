//! Threads and locks, and the fence around user code.

mod containment;
// The one switch between the real primitives and the model checker's.
#[cfg_attr(crewpool_model, path = "model.rs")]
mod primitives;

pub(crate) use containment::{contain, dispose, run_within};
#[cfg(crewpool_model)]
pub use primitives::clock;
pub(crate) use primitives::*;
