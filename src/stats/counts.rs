//! Counters that are split by a reason.

use std::fmt;

/// What was done with a submission that found no room: the `policy` label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AppliedPolicy {
    Abort,
    CallerRuns,
    Discard,
    DiscardOldest,
    Block,
    Custom,
}

/// Why a task was [`Rejected`](crate::Rejected).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectReason {
    /// The queue is full, and the pool is paused or can add no thread.
    Saturated,
    /// The task's key has `max_queued_per_key` tasks waiting.
    KeyLimit,
    /// The task's group has its share of the queue. Other groups can still get in.
    GroupLimit,
    /// The pool has been shut down.
    ShutDown,
    /// The task needed a thread, and none could be started.
    SpawnFailed,
    /// The submitter is a task, and would have had to wait for room that could never come.
    WouldDeadlock,
    /// The submitter is a task, and was asked to stop while it waited for room.
    Interrupted,
    /// The task was to start later, and the pool has `max_delayed_tasks` of those.
    DelayLimit,
}

impl RejectReason {
    /// The value of the `reason` label, such as `key_limit`.
    pub fn as_str(self) -> &'static str {
        REASON_LABELS[self as usize]
    }
}

impl fmt::Display for RejectReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

const POLICY_LABELS: [&str; 6] =
    ["abort", "caller_runs", "discard", "discard_oldest", "block", "custom"];
const REASON_LABELS: [&str; 8] = [
    "saturated",
    "key_limit",
    "group_limit",
    "shutdown",
    "spawn_failed",
    "would_deadlock",
    "interrupted",
    "delay_limit",
];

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
        self.under(AppliedPolicy::Abort)
    }

    /// Those that their submitter ran.
    pub fn ran_on_caller(&self) -> u64 {
        self.under(AppliedPolicy::CallerRuns)
    }

    /// Those that were dropped without an error.
    pub fn discarded(&self) -> u64 {
        self.under(AppliedPolicy::Discard)
    }

    /// Those that got in by evicting a queued task.
    pub fn displaced_another(&self) -> u64 {
        self.under(AppliedPolicy::DiscardOldest)
    }

    /// Those that got in after waiting for room.
    pub fn waited(&self) -> u64 {
        self.under(AppliedPolicy::Block)
    }

    /// Those that went to the pool's own rejection handler.
    pub fn handled(&self) -> u64 {
        self.under(AppliedPolicy::Custom)
    }

    pub(crate) fn because(&self, reason: RejectReason) -> u64 {
        self.0.iter().map(|counts| counts[reason as usize]).sum()
    }

    fn under(&self, applied: AppliedPolicy) -> u64 {
        self.0[applied as usize].iter().sum()
    }

    /// Only a refusal tells all the reasons apart; a policy fires on a full pool, key or group.
    pub(crate) fn count(&mut self, applied: AppliedPolicy, reason: RejectReason) {
        let told_apart = applied == AppliedPolicy::Abort
            || matches!(reason, RejectReason::KeyLimit | RejectReason::GroupLimit);
        let reason = if told_apart { reason } else { RejectReason::Saturated };
        self.0[applied as usize][reason as usize] += 1;
    }

    /// Each count under the name of its method.
    pub(super) fn by_outcome(&self) -> [(&'static str, u64); POLICY_LABELS.len()] {
        [
            ("refused", self.refused()),
            ("ran_on_caller", self.ran_on_caller()),
            ("discarded", self.discarded()),
            ("displaced_another", self.displaced_another()),
            ("waited", self.waited()),
            ("handled", self.handled()),
        ]
    }

    /// Each `policy` label and its count.
    pub(crate) fn by_policy(&self) -> impl Iterator<Item = (&'static str, u64)> {
        POLICY_LABELS.into_iter().zip(self.0.map(|counts| counts.iter().sum()))
    }

    /// The `policy` label, `reason` label and count of each pair that can occur.
    pub(crate) fn by_label(&self) -> impl Iterator<Item = (&'static str, &'static str, u64)> {
        POLICY_LABELS.into_iter().zip(self.0).enumerate().flat_map(|(applied, (policy, counts))| {
            let reasons =
                if applied == AppliedPolicy::Abort as usize { REASON_LABELS.len() } else { 3 };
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
        let mut fields = f.debug_struct("Rejections");
        self.by_outcome()
            .iter()
            .fold(&mut fields, |fields, (name, n)| fields.field(name, n))
            .finish()
    }
}

/// Tasks that were accepted and never ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "config", derive(serde::Serialize))]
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
    /// Given up because no worker could make its state.
    pub no_worker_state: u64,
}

impl Dropped {
    /// All of them.
    pub fn total(&self) -> u64 {
        self.cancelled + self.evicted + self.expired + self.shutdown + self.no_worker_state
    }
}

/// Tasks that failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "config", derive(serde::Serialize))]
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

/// The counts that are kept both for a pool and for each task name.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Setbacks {
    pub rejected: Rejections,
    pub dropped: Dropped,
    pub failed: Failed,
    pub retries: u64,
    pub skipped_runs: u64,
}
