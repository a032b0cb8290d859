//! Counters that are split by a reason.

use std::fmt;

/// What was done with a submission that found no room: the `policy` label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Remedy {
    Abort,
    CallerRuns,
    Discard,
    DiscardOldest,
    Block,
    Custom,
}

/// Why a submission found no room: the `reason` label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shortage {
    Saturated,
    KeyLimit,
    ShutDown,
    SpawnFailed,
    WouldDeadlock,
}

const POLICY_LABELS: [&str; 6] =
    ["abort", "caller_runs", "discard", "discard_oldest", "block", "custom"];
const REASON_LABELS: [&str; 5] =
    ["saturated", "key_limit", "shutdown", "spawn_failed", "would_deadlock"];

/// Submissions that met a full or closed pool. Each is counted once, by what became of it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Rejections([[u64; REASON_LABELS.len()]; POLICY_LABELS.len()]);

impl Rejections {
    /// All of them.
    pub fn total(&self) -> u64 {
        self.0.as_flattened().iter().sum()
    }

    /// Those that returned an error, under any policy.
    pub fn refused(&self) -> u64 {
        self.under(Remedy::Abort)
    }

    /// Those that their submitter ran.
    pub fn ran_on_caller(&self) -> u64 {
        self.under(Remedy::CallerRuns)
    }

    /// Those that were dropped without an error.
    pub fn discarded(&self) -> u64 {
        self.under(Remedy::Discard)
    }

    /// Those that got in by evicting a queued task.
    pub fn displaced_another(&self) -> u64 {
        self.under(Remedy::DiscardOldest)
    }

    /// Those that got in after waiting for room.
    pub fn waited(&self) -> u64 {
        self.under(Remedy::Block)
    }

    /// Those that went to the pool's own rejection handler.
    pub fn handled(&self) -> u64 {
        self.under(Remedy::Custom)
    }

    fn under(&self, remedy: Remedy) -> u64 {
        self.0[remedy as usize].iter().sum()
    }

    /// Only a refusal tells all the shortages apart; a policy fires on a full pool or a full key.
    pub(crate) fn count(&mut self, remedy: Remedy, shortage: Shortage) {
        let told_apart = remedy == Remedy::Abort || shortage == Shortage::KeyLimit;
        let shortage = if told_apart { shortage } else { Shortage::Saturated };
        self.0[remedy as usize][shortage as usize] += 1;
    }

    /// The `policy` label, `reason` label and count of each pair that can occur.
    pub(crate) fn by_label(&self) -> impl Iterator<Item = (&'static str, &'static str, u64)> {
        POLICY_LABELS.into_iter().zip(self.0).enumerate().flat_map(|(remedy, (policy, counts))| {
            let reasons = if remedy == Remedy::Abort as usize { REASON_LABELS.len() } else { 2 };
            REASON_LABELS
                .into_iter()
                .zip(counts)
                .take(reasons)
                .map(move |(reason, n)| (policy, reason, n))
        })
    }
}

impl fmt::Debug for Rejections {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejections")
            .field("refused", &self.refused())
            .field("ran_on_caller", &self.ran_on_caller())
            .field("discarded", &self.discarded())
            .field("displaced_another", &self.displaced_another())
            .field("waited", &self.waited())
            .field("handled", &self.handled())
            .finish()
    }
}

/// Tasks that were accepted and never ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dropped {
    /// Cancelled through their handle.
    pub cancelled: u64,
    /// Pushed out by a newer task under `DiscardOldest`.
    pub evicted: u64,
    /// Not started by their deadline.
    pub expired: u64,
    /// Handed back at shutdown.
    pub shutdown: u64,
}

impl Dropped {
    /// All of them.
    pub fn total(&self) -> u64 {
        self.cancelled + self.evicted + self.expired + self.shutdown
    }
}

/// Tasks that failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failed {
    /// Those that panicked.
    pub panicked: u64,
    /// Those that were submitted with `report_errors` and returned `Err`.
    pub errored: u64,
}

impl Failed {
    /// All of them.
    pub fn total(&self) -> u64 {
        self.panicked + self.errored
    }
}
