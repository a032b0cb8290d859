//! What tasks spend their run time on.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// One way to spend run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Activity {
    /// On a CPU.
    Computing,
    /// Ready to run, with no CPU free or with the cgroup's quota spent.
    WaitingForCpu,
    /// Waiting for a mutex, a read-write lock or a file lock.
    WaitingOnLock,
    /// Waiting for a socket, a file, a pipe or a child process.
    WaitingOnIo,
    /// Asleep, or waiting for another thread: on a channel, a condition variable, a join or a future.
    Sleeping,
    /// The system does not tell.
    Unknown,
}

impl Activity {
    /// Each of them, in the order above.
    pub const ALL: &[Self] = &[
        Self::Computing,
        Self::WaitingForCpu,
        Self::WaitingOnLock,
        Self::WaitingOnIo,
        Self::Sleeping,
        Self::Unknown,
    ];

    /// The value of the `activity` label, such as `waiting_on_io`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Computing => "computing",
            Self::WaitingForCpu => "waiting_for_cpu",
            Self::WaitingOnLock => "waiting_on_lock",
            Self::WaitingOnIo => "waiting_on_io",
            Self::Sleeping => "sleeping",
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Thread time in tasks, by [`Activity`]. The total is measured, and the parts are estimated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TimeSplit {
    /// See [`Activity::Computing`].
    pub computing: Duration,
    /// See [`Activity::WaitingForCpu`].
    pub waiting_for_cpu: Duration,
    /// See [`Activity::WaitingOnLock`].
    pub waiting_on_lock: Duration,
    /// See [`Activity::WaitingOnIo`].
    pub waiting_on_io: Duration,
    /// See [`Activity::Sleeping`].
    pub sleeping: Duration,
    /// See [`Activity::Unknown`].
    pub unknown: Duration,
}

impl TimeSplit {
    pub(crate) fn from_nanos(nanos: impl Fn(Activity) -> f64) -> Self {
        let part = |activity| Duration::from_nanos(nanos(activity) as u64);
        Self {
            computing: part(Activity::Computing),
            waiting_for_cpu: part(Activity::WaitingForCpu),
            waiting_on_lock: part(Activity::WaitingOnLock),
            waiting_on_io: part(Activity::WaitingOnIo),
            sleeping: part(Activity::Sleeping),
            unknown: part(Activity::Unknown),
        }
    }

    /// One part.
    pub fn of(&self, activity: Activity) -> Duration {
        match activity {
            Activity::Computing => self.computing,
            Activity::WaitingForCpu => self.waiting_for_cpu,
            Activity::WaitingOnLock => self.waiting_on_lock,
            Activity::WaitingOnIo => self.waiting_on_io,
            Activity::Sleeping => self.sleeping,
            Activity::Unknown => self.unknown,
        }
    }

    /// All parts together.
    pub fn total(&self) -> Duration {
        Activity::ALL.iter().map(|&activity| self.of(activity)).sum()
    }

    /// One part as a share of the total, from 0 to 1. With no time at all it is 0.
    pub fn share(&self, activity: Activity) -> f64 {
        self.of(activity).div_duration_f64(self.total().max(Duration::from_nanos(1)))
    }
}

/// What a running task was doing when it was last sampled.
///
/// It displays as, for example, "reading from 192.0.2.7:25 for 3 min".
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskActivity {
    /// Its kind. A task that is ready for a CPU counts as computing.
    pub kind: Activity,
    /// In words, which may name a file or a peer.
    pub detail: Arc<str>,
    /// For how long every sample has found it so.
    pub lasted: Duration,
}

impl fmt::Display for TaskActivity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)?;
        if self.lasted < Duration::from_secs(1) {
            return Ok(());
        }
        write!(f, " for {}", Roughly(self.lasted))
    }
}

/// Displays a duration to two or three digits.
pub(crate) struct Roughly(pub Duration);

impl fmt::Display for Roughly {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_secs_f64() {
            seconds @ ..0.001 => write!(f, "{:.0} µs", seconds * 1e6),
            seconds @ ..0.01 => write!(f, "{:.1} ms", seconds * 1e3),
            seconds @ ..1.0 => write!(f, "{:.0} ms", seconds * 1e3),
            seconds @ ..10.0 => write!(f, "{seconds:.1} s"),
            seconds @ ..120.0 => write!(f, "{seconds:.0} s"),
            seconds @ ..7200.0 => write!(f, "{:.0} min", seconds / 60.0),
            seconds => write!(f, "{:.0} h", seconds / 3600.0),
        }
    }
}
