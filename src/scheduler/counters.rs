//! What a pool has counted and timed since it was built.

use std::collections::{BTreeMap, VecDeque};

use crate::stats::{
    AppliedPolicy, RejectReason, Rejections, ReloadState, Saturation, Setbacks, Timings,
};
use crate::task::{FailureCause, JoinErrorKind, Label};

/// A lasting overload leaves one snapshot, and one summary of each kind, in this time.
pub(super) const REPORT_EVERY_NANOS: u64 = 10_000_000_000;
const SATURATIONS_KEPT: usize = 5;

/// The totals that are not on the path of a task that succeeds. They have no invariant to keep.
#[derive(Default)]
pub(super) struct Counters {
    pub setbacks: Setbacks,
    pub setbacks_by_label: BTreeMap<Label, Setbacks>,
    pub cancelled_running: u64,
    pub abandoned: u64,
    pub threads_started: u64,
    pub spawn_failures: u64,
    pub state_failures: u64,
    pub reconfigurations: u64,
    pub reloads_applied: u64,
    pub reloads_failed: u64,
    #[cfg_attr(not(any(feature = "config", feature = "tower")), allow(dead_code))]
    pub reload: ReloadState,
    saturations: VecDeque<Saturation>,
    next_saturation: u64,
    /// The rejections that have been logged, and when the next summary may be.
    logged: (Rejections, u64),
}

impl Counters {
    fn count(&mut self, label: Label, add: impl Fn(&mut Setbacks)) {
        add(&mut self.setbacks);
        add(self.setbacks_by_label.entry(label).or_default());
    }

    pub fn count_rejected(&mut self, label: Label, applied: AppliedPolicy, reason: RejectReason) {
        self.count(label, |counts| counts.rejected.count(applied, reason));
    }

    pub fn count_dropped(&mut self, label: Label, reason: JoinErrorKind) {
        self.count(label, |Setbacks { dropped, .. }| match reason {
            JoinErrorKind::Cancelled => dropped.cancelled += 1,
            JoinErrorKind::Evicted => dropped.evicted += 1,
            JoinErrorKind::Expired => dropped.expired += 1,
            JoinErrorKind::NoWorkerState => dropped.no_worker_state += 1,
            _ => dropped.shutdown += 1,
        });
    }

    pub fn count_failed(&mut self, label: Label, cause: FailureCause) {
        self.count(label, |Setbacks { failed, .. }| match cause {
            FailureCause::Panic => failed.panicked += 1,
            FailureCause::Error => failed.errored += 1,
        });
    }

    pub fn count_retry(&mut self, label: Label) {
        self.count(label, |counts| counts.retries += 1);
    }

    pub fn count_skipped(&mut self, label: Label, runs: u64) {
        self.count(label, |counts| counts.skipped_runs += runs);
    }

    /// Returns whether to log it: the first, second, fourth and so on keep a lasting failure short.
    pub fn count_spawn_failure(&mut self) -> bool {
        self.spawn_failures += 1;
        self.spawn_failures.is_power_of_two()
    }

    pub fn saturations(&self) -> Vec<Saturation> {
        self.saturations.iter().cloned().collect()
    }

    pub fn wants_saturation(&self, now: u64) -> bool {
        now >= self.next_saturation
    }

    pub fn keep_saturation(&mut self, saturation: Saturation, now: u64) {
        self.next_saturation = now + REPORT_EVERY_NANOS;
        if self.saturations.len() == SATURATIONS_KEPT {
            self.saturations.pop_front();
        }
        self.saturations.push_back(saturation);
    }

    /// If a summary of the rejections is due, the totals at the last one and now.
    pub fn take_summary(&mut self, now: u64, is_last: bool) -> Option<(Rejections, Rejections)> {
        let (before, due) = self.logged;
        (self.setbacks.rejected != before && (is_last || now >= due)).then(|| {
            self.logged = (self.setbacks.rejected, now + REPORT_EVERY_NANOS);
            (before, self.setbacks.rejected)
        })
    }
}

/// One finished task, in nanoseconds.
pub(super) struct TaskTiming {
    pub label: Label,
    pub waited: u64,
    pub ran: u64,
}

/// The timings of every finished task, by label. Workers add theirs in batches, under a lock of its own.
#[derive(Default)]
pub(super) struct Histograms {
    by_label: Vec<Option<Box<Timings>>>,
}

impl Histograms {
    /// Leaves `batch` empty.
    pub fn add(&mut self, batch: &mut Vec<TaskTiming>) {
        for same_name in batch.chunk_by(|a, b| a.label == b.label) {
            let label = same_name[0].label;
            self.by_label.resize(self.by_label.len().max(label.index() + 1), None);
            let timings = self.by_label[label.index()].get_or_insert_default();
            timings.wait.record(same_name.iter().map(|task| task.waited));
            timings.run.record(same_name.iter().map(|task| task.ran));
        }
        batch.clear();
    }

    pub fn of(&self, label: Label) -> Timings {
        self.by_label.get(label.index()).and_then(Option::as_deref).cloned().unwrap_or_default()
    }

    pub fn total(&self) -> Timings {
        let mut total = Timings::default();
        self.by_label.iter().flatten().for_each(|timings| total.add(timings));
        total
    }
}
