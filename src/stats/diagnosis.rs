//! Why a pool is slow, as users read it.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::activity::TimeSplit;

/// What holds a pool's tasks up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// Nothing does, for long.
    Healthy,
    /// Tasks queue, and more threads would run them.
    TooFewThreads,
    /// Tasks queue and the cores are used up, by this pool or by a neighbour.
    CpuBound,
    /// Workers mostly wait on a lock.
    Contended,
    /// A small share of the tasks holds most of the thread time, while short ones queue.
    LongTasks,
    /// Tasks are still running past `stuck_task_threshold`.
    Stuck,
    /// Tasks queue behind others of their key, while threads are free.
    HotKey,
    /// A group's tasks queue at `max_running_per_group`, while threads are free.
    GroupLimit,
    /// Work is lost in bursts, though the threads are free for much of the time.
    Bursts,
    /// The system refuses new threads.
    SpawnFailing,
    /// Workers cannot make their state.
    NoWorkerState,
    /// The pool is paused.
    Paused,
    /// Tasks queue, and the system does not tell what the workers are doing.
    Unknown,
}

impl Cause {
    /// Each of them, in the order above.
    pub const ALL: &[Self] = &[
        Self::Healthy,
        Self::TooFewThreads,
        Self::CpuBound,
        Self::Contended,
        Self::LongTasks,
        Self::Stuck,
        Self::HotKey,
        Self::GroupLimit,
        Self::Bursts,
        Self::SpawnFailing,
        Self::NoWorkerState,
        Self::Paused,
        Self::Unknown,
    ];

    /// The name used in logs and the `cause` label, such as `too_few_threads`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Healthy => "healthy",
            Self::TooFewThreads => "too_few_threads",
            Self::CpuBound => "cpu_bound",
            Self::Contended => "contended",
            Self::LongTasks => "long_tasks",
            Self::Stuck => "stuck",
            Self::HotKey => "hot_key",
            Self::GroupLimit => "group_limit",
            Self::Bursts => "bursts",
            Self::SpawnFailing => "spawn_failing",
            Self::NoWorkerState => "no_worker_state",
            Self::Paused => "paused",
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The task and the source line that are most to blame.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Culprit {
    /// The name given with `task().name(..)`.
    pub name: Option<Arc<str>>,
    /// Where it is submitted.
    pub location: &'static Location<'static>,
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "task {name:?} from {}", self.location),
            None => write!(f, "the task from {}", self.location),
        }
    }
}

/// The CPUs that the process may use.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CpuUse {
    /// The CPUs that it may run on, or its cgroup's quota if that is less.
    pub cores: f64,
    /// How many of the CPUs that it may run on were busy, with any process's work.
    pub used: Option<f64>,
    /// The share of its cgroup's periods in which the quota ran out, if it has one.
    pub throttled: Option<f64>,
}

/// What holds a pool's tasks up, how that is known, and what to do. It displays as one sentence.
///
/// It is worked out each second, from the last ten. The texts are for people, and may change.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The verdict.
    pub cause: Cause,
    /// What shows it.
    pub evidence: String,
    /// The next step, unless the pool is healthy.
    pub advice: Option<String>,
    /// The task that is most to blame, if one is.
    pub culprit: Option<Culprit>,
    /// The group that has most of the queue, if it crowds others or is at its limit.
    pub group: Option<String>,
    /// Given only where more threads would help, and `max_threads` is what keeps them from the pool.
    pub suggested_max_threads: Option<usize>,
    /// How far back the fields below look. It is zero for a pool that has had no work lately.
    pub window: Duration,
    /// What the pool's threads spent their time in tasks on.
    pub time: TimeSplit,
    /// The same for each value of the `task` label, largest first.
    pub time_by_task: Vec<(Arc<str>, TimeSplit)>,
    /// The CPUs that the process may use.
    pub cpu: CpuUse,
}

impl Diagnosis {
    /// With no advice, nothing to blame and no samples.
    pub(crate) fn new(cause: Cause, evidence: impl Into<String>) -> Self {
        Self {
            cause,
            evidence: evidence.into(),
            advice: None,
            culprit: None,
            group: None,
            suggested_max_threads: None,
            window: Duration::ZERO,
            time: TimeSplit::default(),
            time_by_task: Vec::new(),
            cpu: CpuUse::default(),
        }
    }

    pub(crate) fn healthy() -> Self {
        Self::new(Cause::Healthy, "nothing has held tasks up for long")
    }

    pub(crate) fn advise(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    pub(crate) fn blame(self, culprit: Option<Culprit>) -> Self {
        Self { culprit, ..self }
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.cause, self.evidence)?;
        self.culprit.iter().try_for_each(|culprit| write!(f, " (most to blame: {culprit})"))?;
        self.advice.iter().try_for_each(|advice| write!(f, "; {advice}"))
    }
}
