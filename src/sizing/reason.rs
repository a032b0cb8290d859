//! Why a limit last changed.

use std::fmt;

/// Why a pool with `auto_size` last changed its limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "config", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum LimitReason {
    /// It comes from the settings: it has not changed yet, or they moved it.
    Configured,
    /// Work was waiting, and more threads finished more of it.
    Throughput,
    /// More threads would only wait for a CPU.
    CpuBound,
    /// More threads would only wait for something that they share, such as a lock or a database.
    Contended,
    /// Tasks suddenly took much longer, so the pool is measuring again from a low limit.
    Slowdown,
    /// Nothing finished while work waited.
    Stalled,
    /// The queue was full, and the pool grew rather than refuse a task.
    Burst,
    /// The pool had no use for its limit.
    Quiet,
}

impl LimitReason {
    pub(crate) const ALL: [Self; 8] = [
        Self::Configured,
        Self::Throughput,
        Self::CpuBound,
        Self::Contended,
        Self::Slowdown,
        Self::Stalled,
        Self::Burst,
        Self::Quiet,
    ];

    /// The name used in the `reason` label, such as `cpu_bound`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Configured => "configured",
            Self::Throughput => "throughput",
            Self::CpuBound => "cpu_bound",
            Self::Contended => "contended",
            Self::Slowdown => "slowdown",
            Self::Stalled => "stalled",
            Self::Burst => "burst",
            Self::Quiet => "quiet",
        }
    }
}

impl fmt::Display for LimitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
