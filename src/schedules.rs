//! When each of a pool's periodic tasks next runs, and how it has been doing. It takes no lock and reads no clock.

use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use crate::stats::{RunOutcome, ScheduleStats};
use crate::task::{Job, Label, Priority, ScheduleId, TaskNames, Timing, jittered};
use crate::time::nanos;

/// A schedule goes on for as long as it is here.
#[derive(Default)]
pub(crate) struct Schedules(BTreeMap<ScheduleId, Entry>);

struct Entry {
    label: Label,
    /// A name that got no label.
    name: Option<Arc<str>>,
    location: &'static Location<'static>,
    priority: Priority,
    period: Duration,
    is_fixed_gap: bool,
    jitter: Duration,
    /// The current run's time without its jitter, so that a fixed rate does not drift.
    planned: u64,
    due: u64,
    runs: u64,
    skipped: u64,
    last_run: Option<(RunOutcome, u64)>,
    last_success: Option<u64>,
}

pub(crate) struct NextRun {
    pub due: u64,
    /// The runs that were left out to get to it.
    pub skipped: u64,
}

impl Entry {
    fn plan_next(&mut self, now: u64) -> NextRun {
        let period = nanos(self.period);
        let mut skipped = 0;
        if self.is_fixed_gap {
            self.planned = now.saturating_add(period);
        } else {
            // A run is missed only if the whole time in which its jitter could have put it has passed.
            skipped = now.saturating_sub(self.planned.saturating_add(nanos(self.jitter))) / period;
            self.planned = self.planned.saturating_add(period.saturating_mul(skipped + 1));
        }
        self.skipped += skipped;
        self.due = jittered(self.planned, self.jitter).max(now);
        NextRun { due: self.due, skipped }
    }

    fn is_failing(&self, now: u64, stuck_after: Option<Duration>) -> bool {
        self.last_run.is_some_and(|(outcome, _)| outcome != RunOutcome::Succeeded)
            || now.saturating_sub(self.due)
                > nanos(self.period.max(stuck_after.unwrap_or_default()))
    }
}

impl Schedules {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn has(&self, job: &Job) -> bool {
        job.schedule().is_some_and(|id| self.0.contains_key(&id))
    }

    /// Returns when its first run is due, or `None` if the task is not periodic.
    pub fn begin(&mut self, job: &Job, timing: &Timing, now: u64) -> Option<u64> {
        let ((period, id), is_fixed_gap) = (timing.schedule()?, timing.is_fixed_gap);
        // Any more would let several runs of a fixed rate fall due at once.
        let jitter = if is_fixed_gap { timing.jitter } else { timing.jitter.min(period) };
        let planned = timing.due(now);
        let entry = Entry {
            label: job.label,
            name: job.tags().and_then(|tags| tags.name.clone()),
            location: job.location,
            priority: job.priority,
            period,
            is_fixed_gap,
            jitter,
            planned,
            due: jittered(planned, jitter),
            runs: 0,
            skipped: 0,
            last_run: None,
            last_success: None,
        };
        Some(self.0.entry(id).or_insert(entry).due)
    }

    /// Notes how a run ended, and readies the job for the next. `None` if it has no schedule that goes on.
    pub fn after_run(&mut self, job: &mut Job, outcome: RunOutcome, now: u64) -> Option<NextRun> {
        let entry = self.0.get_mut(&job.schedule()?)?;
        // It may have inherited a higher one through its key.
        job.priority = entry.priority;
        entry.runs += u64::from(outcome != RunOutcome::Dropped);
        entry.last_run = Some((outcome, now));
        if outcome == RunOutcome::Succeeded {
            entry.last_success = Some(now);
        }
        Some(entry.plan_next(now))
    }

    /// Does nothing for a task that is not periodic.
    pub fn end(&mut self, job: &Job) {
        job.schedule().and_then(|id| self.0.remove(&id));
    }

    pub fn end_all(&mut self) {
        self.0.clear();
    }

    pub fn failing(&self, now: u64, stuck_after: Option<Duration>) -> usize {
        self.0.values().filter(|entry| entry.is_failing(now, stuck_after)).count()
    }

    /// Oldest first.
    pub fn stats(
        &self,
        names: &TaskNames,
        now: u64,
        stuck_after: Option<Duration>,
    ) -> Vec<ScheduleStats> {
        let since = |moment| Duration::from_nanos(now.saturating_sub(moment));
        Vec::from_iter(self.0.values().map(|entry| ScheduleStats {
            name: entry.name.as_ref().or(names.name(entry.label)).cloned(),
            location: entry.location,
            period: entry.period,
            runs: entry.runs,
            skipped: entry.skipped,
            last_run: entry.last_run.map(|(outcome, ended)| (outcome, since(ended))),
            last_success: entry.last_success.map(since),
            next_run: (entry.due > now).then(|| Duration::from_nanos(entry.due - now)),
            is_failing: entry.is_failing(now, stuck_after),
        }))
    }
}
