//! A pool's thread time over a stretch of time, and how to split it.
//!
//! Two sources say how much of it was spent running. The threads' clocks are exact, but also count
//! what a worker does between tasks. A look sees only tasks, but on busy cores it tends to come
//! just after a worker has blocked. So the clocks set the bounds, and the looks decide within them.

use super::observe::{Subject, kind};
use crate::os::Clocks;
use crate::stats::{Activity, TimeSplit};

/// The most CPU time that a worker spends between running out of tasks and starting the next.
const IDLE_SPELL_NANOS: u64 = 80_000;
/// With this many looks that found a task running, and none that found one blocked, none was.
const CONVINCING: u64 = 20;

/// Thread time in nanoseconds, by what looks found. All that was running is under `Computing`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sightings([f64; Activity::ALL.len()]);

impl Sightings {
    pub fn note(&mut self, activity: Activity, nanos: f64) {
        self.0[activity as usize] += nanos;
    }

    pub fn add(&mut self, more: &Self) {
        self.0.iter_mut().zip(more.0).for_each(|(sum, more)| *sum += more);
    }

    pub fn of(&self, activity: Activity) -> f64 {
        self.0[activity as usize]
    }

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    /// The part of `split` that is this one's, where `all` are the sightings that `split` came from.
    pub fn part_of(&self, all: &Self, split: &TimeSplit) -> TimeSplit {
        TimeSplit::from_nanos(|activity| {
            let seen_as = match activity {
                Activity::WaitingForCpu => Activity::Computing,
                other => other,
            };
            let share = match all.of(seen_as) {
                0.0 => self.total() / all.total(),
                whole => self.of(seen_as) / whole,
            };
            share * split.of(activity).as_nanos() as f64
        })
    }
}

/// Times are in nanoseconds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Interval {
    pub elapsed: u64,
    /// The threads' time in tasks, finished or not.
    pub busy: u64,
    pub completed: u64,
    /// How far the threads' clocks moved. If a look cannot read every thread, they lag.
    pub clocks: Clocks,
    pub(super) idle_spells: u64,
    pub(super) sightings: Sightings,
    /// How many sightings there were.
    pub(super) count: u64,
}

impl Interval {
    /// Adds a thread that stands for `weight` of thread time, if it has a task.
    pub(super) fn note(&mut self, subject: &Subject, weight: f64) {
        self.clocks.add(subject.spent);
        self.idle_spells += subject.record.idle_spells;
        if subject.task.is_some() {
            self.sightings.note(kind(subject.state), weight);
            self.count += 1;
        }
    }

    pub fn add(&mut self, more: &Self) {
        self.elapsed += more.elapsed;
        self.busy += more.busy;
        self.completed += more.completed;
        self.clocks.add(more.clocks);
        self.idle_spells += more.idle_spells;
        self.sightings.add(&more.sightings);
        self.count += more.count;
    }

    /// Divides `busy`.
    pub fn split(&self) -> TimeSplit {
        let (busy, seen) = (self.busy as f64, &self.sightings);
        let (cpu, cpu_wait) = (self.clocks.cpu as f64, self.clocks.cpu_wait as f64);
        let seen_blocked = seen.total() - seen.of(Activity::Computing);
        let blocked_share = if seen.total() > 0.0 { seen_blocked / seen.total() } else { 0.0 };

        let in_tasks = 1.0 - (self.idle_spells as f64 / self.clocks.slices.max(1) as f64).min(1.0);
        let least_cpu = self.clocks.cpu.saturating_sub(self.idle_spells * IDLE_SPELL_NANOS) as f64;
        let least = least_cpu + cpu_wait * in_tasks;
        let by_clocks = (busy * (1.0 - blocked_share)).min(cpu + cpu_wait).max(least).min(busy);
        // The clocks miss time that a hypervisor or a quota took, which no look finds blocked.
        let most_blocked = match blocked_share {
            0.0 if self.count >= CONVINCING => 0.0,
            share => busy * (1.1 * share + 3.0 / self.count.max(1) as f64),
        };
        let blocked = (busy - by_clocks).min(most_blocked);
        let running = busy - blocked;
        let computing = match cpu + cpu_wait * in_tasks {
            0.0 => running,
            runnable => cpu.min(running * cpu / runnable),
        };

        TimeSplit::from_nanos(|activity| match activity {
            Activity::Computing => computing,
            Activity::WaitingForCpu => running - computing,
            _ if seen_blocked > 0.0 => blocked * seen.of(activity) / seen_blocked,
            Activity::Unknown => blocked,
            _ => 0.0,
        })
    }
}
