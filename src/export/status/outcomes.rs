//! What became of a pool's tasks, in the groups that an operator tells apart.

use serde_json::{Map, Value};

use crate::stats::Stats;

#[derive(Clone, Copy)]
pub(super) enum Outcome {
    Completed,
    Failed,
    /// Never ran, and nobody cancelled it.
    Lost,
    RanOnCaller,
    /// Met a full pool, and got in after a wait.
    Waited,
    /// Went to the pool's own rejection handler.
    Handled,
    Cancelled,
}

/// Those of [`Outcome`] in its order, then two totals that only the JSON's readers use.
const NAMES: [&str; 9] = [
    "completed",
    "failed",
    "lost",
    "ran_on_caller",
    "waited",
    "handled",
    "cancelled",
    "rejected",
    "dropped",
];

/// A count of each [`Outcome`]. They overlap: a refused task is both lost and rejected.
#[derive(Clone, Copy, Default)]
pub(super) struct Outcomes([u64; NAMES.len()]);

impl Outcomes {
    pub fn of(stats: &Stats) -> Self {
        let Stats { rejected, dropped, .. } = stats;
        Self([
            stats.completed,
            stats.failed.total(),
            losses(stats).iter().map(|(_, count)| count).sum(),
            rejected.ran_on_caller(),
            rejected.waited(),
            rejected.handled(),
            dropped.cancelled + stats.cancelled_running,
            rejected.total(),
            dropped.total(),
        ])
    }

    pub fn has(&self, outcome: Outcome) -> bool {
        self.0[outcome as usize] > 0
    }

    pub fn since(&self, earlier: &Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i].saturating_sub(earlier.0[i])))
    }

    pub fn plus(self, other: &Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] + other.0[i]))
    }

    pub fn counts(&self) -> Map<String, Value> {
        NAMES.iter().zip(self.0).map(|(name, count)| (name.to_string(), count.into())).collect()
    }

    pub fn rates(&self, seconds: f64) -> Map<String, Value> {
        let rate = |count| if count == 0 { 0.0 } else { count as f64 / seconds };
        let rates = NAMES.iter().zip(self.0.map(rate));
        rates.map(|(name, rate)| (format!("{name}_per_second"), rate.into())).collect()
    }
}

/// The lost tasks, by cause. An eviction counts once, for the task that was pushed out.
pub(super) fn losses(stats: &Stats) -> [(&'static str, u64); 6] {
    [
        ("refused", stats.rejected.refused()),
        ("discarded", stats.rejected.discarded()),
        ("evicted", stats.dropped.evicted),
        ("expired", stats.dropped.expired),
        ("shutdown", stats.dropped.shutdown),
        ("no_worker_state", stats.dropped.no_worker_state),
    ]
}
