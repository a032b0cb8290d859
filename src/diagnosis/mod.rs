//! Why a pool is slow, and what its tasks spend their time on.
//!
//! A background thread samples every pool that has work. [`ThreadPoolExecutor::diagnosis`](crate::ThreadPoolExecutor::diagnosis)
//! gives the latest [`Diagnosis`], which has a [`Cause`], the evidence for it and advice.
//!
//! ```
//! use crewpool::diagnosis::Cause;
//!
//! let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
//! let diagnosis = pool.diagnosis();
//! assert_eq!(diagnosis.cause, Cause::Healthy);
//! assert!(diagnosis.to_string().starts_with("healthy: "));
//! # Ok::<(), crewpool::ConfigError>(())
//! ```

// `observe` asks the system about threads. The rest are pure functions of what it found: `interval`
// and `period` add that up, `facts` describes the last ten periods, `rules` names a cause, and
// `judge` keeps the verdict steady.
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

pub use crate::stats::activity::{Activity, TaskActivity, TimeSplit};
pub use crate::stats::diagnosis::{Cause, CpuUse, Culprit, Diagnosis};
