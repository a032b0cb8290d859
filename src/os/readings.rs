//! What a system can tell about a thread and about the CPUs.

#![cfg_attr(
    any(not(target_os = "linux"), crewpool_model),
    allow(dead_code, reason = "only Linux tells any of it")
)]

/// The system's number for a thread.
pub(crate) type ThreadId = i32;

/// A thread's totals since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Clocks {
    /// Nanoseconds on a CPU.
    pub cpu: u64,
    /// Nanoseconds in which it could have run, and had no CPU.
    pub cpu_wait: u64,
    /// How often it was given a CPU.
    pub slices: u64,
}

impl Clocks {
    pub fn add(&mut self, more: Self) {
        self.cpu += more.cpu;
        self.cpu_wait += more.cpu_wait;
        self.slices += more.slices;
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            cpu: self.cpu.saturating_sub(earlier.cpu),
            cpu_wait: self.cpu_wait.saturating_sub(earlier.cpu_wait),
            slices: self.slices.saturating_sub(earlier.slices),
        }
    }
}

/// What a thread is doing at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ThreadState {
    /// On a CPU, or ready for one.
    Running,
    /// It waits for a lock, at this address if that is known.
    Lock(Option<usize>),
    /// It waits on a descriptor. The words, such as "reading from", go before its name.
    Descriptor(&'static str, i32),
    /// It waits for the outside world in some other way, which the words describe.
    OtherIo(&'static str),
    Sleeping,
    /// It waits for another thread: on a channel, a condition variable, a join or a future.
    Parked {
        is_timed: bool,
    },
    Unknown,
}

/// Totals for the CPUs that the process may run on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct CpuCounters {
    /// How many there are.
    pub cpus: usize,
    /// `cpus`, or the cgroup's quota if that is less.
    pub cores: f64,
    /// Their time so far and the idle part of it, in the system's ticks.
    pub ticks: u64,
    pub idle_ticks: u64,
    /// The periods of the cgroup's quota so far, and those in which it ran out.
    pub periods: u64,
    pub throttled_periods: u64,
}
