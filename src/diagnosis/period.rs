//! What was seen of a pool in about one second.

use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::Arc;

use super::interval::{Interval, Sightings};
use super::observe::{Subject, kind};
use crate::groups::LargestGroup;
use crate::os::{CpuCounters, ThreadState};
use crate::stats::{Activity, Durations, Histogram, RunningTask};
use crate::task::Label;

/// A task name and the line that submits it.
pub(super) type Site = (Label, &'static Location<'static>);

/// What waits to start, at one look.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Queue {
    /// Tasks that wait for a thread, those of blocked submitters included.
    pub ready: usize,
    pub behind_key: usize,
}

/// One kind of waiting task, over a period's looks.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct QueueLength {
    /// The nanoseconds in which there was one.
    pub occupied: u64,
    /// Their number, times nanoseconds.
    pub area: f64,
    pub last: usize,
    pub was_empty: bool,
}

impl QueueLength {
    fn note(&mut self, length: usize, nanos: u64) {
        self.occupied += if length > 0 { nanos } else { 0 };
        self.area += length as f64 * nanos as f64;
        self.last = length;
        self.was_empty |= length == 0;
    }
}

/// Totals, either since the pool was built or for one period.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counts {
    /// Submissions to the open pool, whatever became of them.
    pub offered: u64,
    /// Those that met a full pool.
    pub found_full: u64,
    /// Those that met a key with a full line.
    pub found_key_full: u64,
    /// Accepted tasks that waited past their deadline.
    pub expired: u64,
    /// Tasks that never ran for lack of room or time.
    pub lost: u64,
    pub spawn_failures: u64,
    pub wait: Durations,
    pub run: Durations,
}

impl Counts {
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            offered: self.offered.saturating_sub(earlier.offered),
            found_full: self.found_full - earlier.found_full,
            found_key_full: self.found_key_full - earlier.found_key_full,
            expired: self.expired - earlier.expired,
            lost: self.lost - earlier.lost,
            spawn_failures: self.spawn_failures - earlier.spawn_failures,
            wait: self.wait.since(&earlier.wait),
            run: self.run.since(&earlier.run),
        }
    }

    pub(super) fn add(&mut self, more: &Self) {
        self.offered += more.offered;
        self.found_full += more.found_full;
        self.found_key_full += more.found_key_full;
        self.expired += more.expired;
        self.lost += more.lost;
        self.spawn_failures += more.spawn_failures;
        self.wait.0.add(&more.wait.0);
        self.run.0.add(&more.run.0);
    }
}

/// The pool at the end of a period.
#[derive(Clone, Debug, Default)]
pub(crate) struct Present {
    /// How many tasks may run at once.
    pub limit: usize,
    pub max_threads: usize,
    pub auto_size: bool,
    /// `auto_size` has not found that more threads are of no use.
    pub may_grow: bool,
    pub workers: usize,
    pub without_state: usize,
    pub active: usize,
    /// How long the running tasks have run.
    pub ages: Histogram,
    /// How many are past `stuck_task_threshold`, and the oldest of those, oldest first.
    pub stuck: usize,
    pub oldest_stuck: Vec<RunningTask>,
    pub fair_sharing: bool,
    pub max_running_per_group: Option<usize>,
    pub largest_group: Option<LargestGroup>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Period {
    pub time: Interval,
    pub counts: Counts,
    /// The system's totals at its start and at its end.
    pub cpus: [CpuCounters; 2],
    /// How many tasks the pool could run at once.
    pub(super) capacity: usize,
    pub(super) ready: QueueLength,
    pub(super) behind_key: QueueLength,
    pub(super) sites: BTreeMap<Site, Sightings>,
    /// Thread time by the lock that was waited on, and by the words for any other wait.
    pub(super) locks: BTreeMap<usize, f64>,
    pub(super) waits: BTreeMap<Arc<str>, f64>,
    /// Thread time spent waiting for another thread, with no time limit.
    pub(super) parked: f64,
}

impl Period {
    pub fn starting(cpus: CpuCounters) -> Self {
        Self { cpus: [cpus; 2], ..Self::default() }
    }

    /// Adds a look that stands for `nanos`, at which `active` threads had a task.
    ///
    /// The thread time goes to `interval`, which the caller adds to `time` when it ends.
    pub fn note(
        &mut self,
        interval: &mut Interval,
        subjects: &[Subject],
        (active, queue): (usize, Queue),
        nanos: u64,
    ) {
        self.ready.note(queue.ready, nanos);
        self.behind_key.note(queue.behind_key, nanos);
        let own = || subjects.iter().filter(|subject| subject.is_own);
        let in_tasks = own().filter(|subject| subject.task.is_some()).count();
        let weight = nanos as f64 * active as f64 / in_tasks.max(1) as f64;
        for subject in own() {
            interval.note(subject, weight);
            let Some(task) = subject.task else { continue };
            let activity = kind(subject.state);
            self.sites.entry((task.label, task.location)).or_default().note(activity, weight);
            if let ThreadState::Lock(Some(lock)) = subject.state {
                *self.locks.entry(lock).or_default() += weight;
            } else if let Some(detail) =
                subject.detail().filter(|_| activity != Activity::Computing)
            {
                *self.waits.entry(detail.clone()).or_default() += weight;
            }
            if subject.state == (ThreadState::Parked { is_timed: false }) {
                self.parked += weight;
            }
        }
    }

    /// Whether the pool had no work in it.
    pub fn is_idle(&self) -> bool {
        self.time.busy + self.counts.offered + self.ready.occupied + self.behind_key.occupied == 0
    }
}
