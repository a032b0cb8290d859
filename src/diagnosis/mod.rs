//! Finds out what a pool's tasks spend their time on, and why the pool is slow.
//!
//! `observe` asks the system about threads. The rest are pure functions of what it found: `interval`
//! and `period` add that up, `facts` describes the last ten periods, `rules` names a cause, and
//! `judge` keeps the verdict steady.

mod case;
mod crowding;
mod facts;
mod interval;
mod judge;
mod long_tasks;
mod observe;
mod period;
mod pressure;
mod rules;
#[cfg(test)]
mod tests;
mod threads_needed;

pub(crate) use interval::Interval;
pub(crate) use judge::Judge;
pub(crate) use observe::{Subject, SubjectTask, ThreadRecord, look_closer, observe};
pub(crate) use period::{Counts, Period, Present, Queue};
