//! What `close` returns.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::rejected::UnstartedTask;
use crate::scheduler::{Closed, Scheduler};
use crate::stats::RunningTask;

/// What finished, what never started and what still runs. It displays as a few lines for a log.
#[derive(Debug)]
#[non_exhaustive]
pub struct ShutdownReport {
    /// The pool's name.
    pub pool: Arc<str>,
    /// Whether all of its threads have exited.
    pub terminated: bool,
    /// How long `close` took.
    pub waited: Duration,
    /// Tasks that workers ran in the pool's whole life.
    pub completed: u64,
    /// The part of `completed` that finished during this `close`.
    pub drained: u64,
    /// Queued tasks that were handed back, oldest first, and then delayed ones. Their handles have resolved.
    pub unstarted: Vec<UnstartedTask>,
    /// Tasks that had not finished when `close` returned, oldest first.
    pub still_running: Vec<RunningTask>,
}

impl ShutdownReport {
    pub(super) fn new(scheduler: &Arc<Scheduler>, closed: Closed) -> Self {
        let Closed { terminated, waited, completed, drained, unstarted, still_running } = closed;
        let unstarted =
            unstarted.into_iter().map(|job| UnstartedTask::handed_back(scheduler, job)).collect();
        Self {
            pool: scheduler.name().clone(),
            terminated,
            waited,
            completed,
            drained,
            unstarted,
            still_running,
        }
    }
}

impl fmt::Display for ShutdownReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pool, waited, completed, drained, .. } = self;
        write!(
            f,
            "pool {pool:?} {} after {waited:.1?}: {completed} completed ({drained} while closing), {} never started, {} still running",
            if self.terminated { "terminated" } else { "had not terminated" },
            self.unstarted.len(),
            self.still_running.len(),
        )?;
        self.still_running.iter().try_for_each(|task| write!(f, "\n  {task}"))
    }
}
