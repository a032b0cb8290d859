//! What the workers are doing, task by task.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::activity::TaskActivity;
use crate::os::ThreadId;

/// A task that a worker is running.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunningTask {
    /// The name given with `task().name(..)`.
    pub name: Option<Arc<str>>,
    /// Where it was submitted.
    pub location: &'static Location<'static>,
    /// How long it has been running.
    pub age: Duration,
    /// The worker's whole name.
    pub thread: Arc<str>,
    /// Its OpenTelemetry trace, as 32 hexadecimal digits.
    pub trace_id: Option<String>,
    /// What it is doing or waiting on, once it has been sampled and if the system tells.
    pub activity: Option<TaskActivity>,
    pub(crate) os_thread: Option<ThreadId>,
}

impl fmt::Display for RunningTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "task {name:?}")?,
            None => f.write_str("a task")?,
        }
        write!(f, " from {}, running for {:.1?} on {}", self.location, self.age, self.thread)?;
        self.activity.iter().try_for_each(|activity| write!(f, ", {activity}"))?;
        self.trace_id.iter().try_for_each(|id| write!(f, ", trace {id}"))
    }
}

/// What held the workers at a moment when the pool had no room.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Saturation {
    /// When it was.
    pub at: SystemTime,
    /// Threads alive.
    pub threads: usize,
    /// Tasks queued.
    pub queued: usize,
    /// The running tasks, oldest first.
    pub running: Vec<RunningTask>,
}

impl Saturation {
    /// For each call site and task name, its oldest running task and how many it had; most first.
    pub fn by_call_site(&self) -> Vec<(&RunningTask, usize)> {
        let mut sites = BTreeMap::new();
        for task in &self.running {
            sites.entry((task.location, &task.name)).or_insert((task, 0)).1 += 1;
        }
        let mut sites: Vec<_> = sites.into_values().collect();
        sites.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        sites
    }
}
