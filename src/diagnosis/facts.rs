//! What some consecutive periods add up to.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::interval::{Interval, Sightings};
use super::period::{Counts, Period, Site};
use crate::os::CpuCounters;
use crate::stats::{Activity, CpuUse, Culprit, TimeSplit};
use crate::task::{Label, TaskNames};

pub(super) struct Facts<'a> {
    pub periods: &'a [Period],
    pub time: Interval,
    pub split: TimeSplit,
    pub counts: Counts,
    pub cpu: CpuUse,
    /// How many CPUs the process may run on, whatever its quota.
    pub cpus: usize,
}

impl<'a> Facts<'a> {
    /// There is at least one period.
    pub fn of(periods: &'a [Period]) -> Self {
        let (mut time, mut counts) = (Interval::default(), Counts::default());
        for period in periods {
            time.add(&period.time);
            counts.add(&period.counts);
        }
        let (first, last) = (periods[0].cpus[0], periods[periods.len() - 1].cpus[1]);
        let cpu = cpu_use(first, last);
        Self { periods, split: time.split(), time, counts, cpu, cpus: last.cpus }
    }

    /// The latest of its periods.
    pub fn last(&self, periods: usize) -> Self {
        Self::of(&self.periods[self.periods.len().saturating_sub(periods)..])
    }

    pub fn share(&self, activity: Activity) -> f64 {
        self.split.share(activity)
    }

    /// The mean of something that was added up in nanoseconds.
    pub fn mean(&self, nanos: f64) -> f64 {
        nanos / self.time.elapsed.max(1) as f64
    }

    /// The mean number of threads in tasks.
    pub fn busy_threads(&self) -> f64 {
        self.mean(self.time.busy as f64)
    }

    /// The share of the time in which the pool's workers had tasks.
    pub fn utilization(&self) -> f64 {
        let thread_time = self.periods.iter().map(|it| it.capacity as f64 * it.time.elapsed as f64);
        self.time.busy as f64 / thread_time.sum::<f64>().max(1.0)
    }

    /// The mean number of threads that did this.
    pub fn threads(&self, activity: Activity) -> f64 {
        self.busy_threads() * self.share(activity)
    }

    pub fn per_second(&self, count: u64) -> f64 {
        self.mean(count as f64 * 1e9)
    }

    pub fn mean_queue(&self) -> f64 {
        self.mean(self.periods.iter().map(|period| period.ready.area).sum())
    }

    /// The most threads that waited on one lock, on average.
    pub fn threads_on_one_lock(&self) -> f64 {
        self.mean(largest(self.sum(|period| &period.locks)).map_or(0.0, |(_, nanos)| nanos))
    }

    /// The words for the commonest wait that is not for a lock, and its share of the thread time.
    pub fn commonest_wait(&self) -> Option<(Arc<str>, f64)> {
        let (words, nanos) = largest(self.sum(|period| &period.waits))?;
        Some((words, nanos / self.time.sightings.total()))
    }

    /// The site that was most often seen to do this, or else to do anything.
    pub fn culprit(&self, activity: Option<Activity>, names: &TaskNames) -> Option<Culprit> {
        let weigh = |seen: Sightings| activity.map_or(seen.total(), |activity| seen.of(activity));
        let sites = self.sightings_by(|site| site).into_iter();
        let ((label, location), _) = largest(sites.map(|(site, seen)| (site, weigh(seen))))?;
        Some(Culprit { name: names.name(label).cloned(), location })
    }

    /// The share of the thread time that each site was seen to have.
    pub fn site_shares(&self) -> Vec<f64> {
        let sites = self.sightings_by(|site| site).into_values();
        sites.map(|seen| seen.total() / self.time.sightings.total()).collect()
    }

    /// Largest first.
    pub fn split_by_label(&self) -> Vec<(Label, TimeSplit)> {
        let labels = self.sightings_by(|(label, _)| label).into_iter();
        let mut splits = Vec::from_iter(
            labels.map(|(label, seen)| (label, seen.part_of(&self.time.sightings, &self.split))),
        );
        splits.sort_by_key(|(_, split)| std::cmp::Reverse(split.total()));
        splits
    }

    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.time.elapsed)
    }

    fn sightings_by<K: Ord>(&self, key: impl Fn(Site) -> K) -> BTreeMap<K, Sightings> {
        let mut sums = BTreeMap::<K, Sightings>::new();
        for (site, seen) in self.periods.iter().flat_map(|period| &period.sites) {
            sums.entry(key(*site)).or_default().add(seen);
        }
        sums
    }

    fn sum<K: Ord + Clone>(&self, of: impl Fn(&Period) -> &BTreeMap<K, f64>) -> BTreeMap<K, f64> {
        let mut sums = BTreeMap::new();
        for (key, nanos) in self.periods.iter().flat_map(of) {
            *sums.entry(key.clone()).or_default() += nanos;
        }
        sums
    }
}

fn largest<K>(sums: impl IntoIterator<Item = (K, f64)>) -> Option<(K, f64)> {
    sums.into_iter().filter(|(_, nanos)| *nanos > 0.0).max_by(|a, b| a.1.total_cmp(&b.1))
}

fn cpu_use(first: CpuCounters, last: CpuCounters) -> CpuUse {
    let share = |part: fn(&CpuCounters) -> u64, whole: fn(&CpuCounters) -> u64| {
        let whole = whole(&last).checked_sub(whole(&first)).filter(|&whole| whole > 0)?;
        Some((part(&last).saturating_sub(part(&first)) as f64 / whole as f64).min(1.0))
    };
    let idle = share(|it| it.idle_ticks, |it| it.ticks).filter(|_| first.cpus == last.cpus);
    CpuUse {
        cores: last.cores,
        used: idle.map(|idle| (1.0 - idle) * last.cpus as f64),
        throttled: share(|it| it.throttled_periods, |it| it.periods),
    }
}
