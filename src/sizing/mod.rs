//! Chooses how many tasks a pool with `auto_size` runs at once. `README.md` explains how.
//!
//! Nothing here takes a lock or reads a clock.

mod ceiling;
mod controller;
mod limit;
mod measurement;
mod mix;
mod noise;
mod reason;
mod search;
mod size;
mod stall;

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

pub(crate) use controller::{Controller, Decision, TICK};
pub(crate) use limit::Bounds;
pub(crate) use measurement::{CpuTimes, Sample};
pub(crate) use mix::Finished;
pub use reason::LimitReason;
pub(crate) use size::Size;
