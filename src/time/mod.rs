//! The one clock, and the time limit of a wait. A moment is a `u64` of nanoseconds on that clock.

#[cfg(not(crewpool_model))]
mod clock;
mod limit;
mod manual;
#[cfg(test)]
mod tests;

#[cfg(not(crewpool_model))]
pub(crate) use clock::{moment_of, now, timestamp};
pub(crate) use limit::{TimeLimit, nanos};
pub(crate) use manual::ManualClock;

#[cfg(crewpool_model)]
pub(crate) use crate::sync::clock::{moment_of, now, now as timestamp};
