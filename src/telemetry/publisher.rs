//! Sends one pool name's series to a recorder.
//!
//! Handles are resolved afresh each time, because one made before the recorder was installed does
//! nothing for ever. Counters go as deltas, because an absolute value cannot survive a rebuilt pool.

use std::collections::BTreeMap;
use std::sync::Arc;

use metrics::{Key, Label, Level, Metadata, Recorder};
use parking_lot::RwLock;

use super::catalogue::{COUNTERS, GAUGES, HISTOGRAMS, Merge};
use crate::stats::{Histogram, PoolState, Snapshot, Stats, Timings};
use crate::task::{MOST_TASK_NAMES, OTHER_TASKS, UNNAMED_TASKS};

const METADATA: Metadata<'static> = Metadata::new("crewpool", Level::INFO, Some("crewpool"));
/// The global recorder, and a few that were local to a thread or stood in before it.
const RECORDERS_KEPT: usize = 3;
/// The timer repeats an idle pool's numbers now and then, for recorders that expire what is not set.
const MOST_SKIPS: u8 = 4;

static SENDING: RwLock<()> = RwLock::new(());

/// Reads the recorder while no pool is half published, which would mix two of its snapshots.
#[cfg(feature = "prometheus")]
pub(crate) fn between_publishes(read: impl FnOnce()) {
    let _alone = SENDING.write();
    read();
}

/// Everything that only rises, with the counters in catalogue order.
#[derive(Clone, Default, PartialEq)]
struct Totals {
    counters: Vec<u64>,
    timings: BTreeMap<Arc<str>, Timings>,
}

/// What one recorder has been told.
#[derive(Default)]
struct Told {
    /// Its address and size. Before one is installed, they are those of the facade's no-op.
    recorder: (usize, usize),
    totals: Totals,
    /// Nothing has changed since its gauges were set to zero.
    is_final: bool,
    /// What it was told last, and how many times since then that has not been repeated.
    latest: (Vec<Stats>, u8),
}

/// Why the series are being sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occasion {
    Request,
    Timer,
}

pub(super) struct Series {
    name: Arc<str>,
    /// In catalogue order. Empty until the first reading.
    counter_keys: Vec<Key>,
    gauge_keys: Vec<Key>,
    /// The `task` values in use. Rebuilt pools share the cap.
    task_keys: BTreeMap<Arc<str>, Vec<Key>>,
    retired: Totals,
    told: Vec<Told>,
}

impl Series {
    pub fn new(name: &Arc<str>) -> Self {
        let (counter_keys, gauge_keys, task_keys, retired, told) = Default::default();
        Self { name: name.clone(), counter_keys, gauge_keys, task_keys, retired, told }
    }

    /// Keeps the counts of a pool that is gone.
    pub fn retire(&mut self, last: &Snapshot) {
        let mut retired = std::mem::take(&mut self.retired);
        self.add(&mut retired, last);
        self.retired = retired;
        for told in &mut self.told {
            (told.is_final, told.latest.1) = (false, MOST_SKIPS);
        }
    }

    pub fn publish(&mut self, recorder: &dyn Recorder, pools: &[Snapshot], occasion: Occasion) {
        let _sending = SENDING.read();
        let identity = (std::ptr::from_ref(recorder).addr(), size_of_val(recorder));
        match self.told.iter().position(|told| told.recorder == identity) {
            Some(index) => self.told[..=index].rotate_right(1),
            None => {
                describe(recorder);
                self.told.insert(0, Told { recorder: identity, ..Told::default() });
                self.told.truncate(RECORDERS_KEPT);
            }
        }
        if pools.is_empty() && self.told[0].is_final {
            return;
        }
        let all_stats = || pools.iter().map(|pool| &pool.stats);
        let (latest, skips) = &mut self.told[0].latest;
        let is_repeat = !pools.is_empty() && all_stats().eq(&*latest);
        if is_repeat && occasion == Occasion::Timer && *skips < MOST_SKIPS {
            *skips += 1;
            return;
        }
        let mut totals = self.retired.clone();
        pools.iter().for_each(|pool| self.add(&mut totals, pool));

        // Each delta is noted as it goes, so that a recorder that panics is told nothing twice.
        let told = &mut self.told[0];
        told.totals.counters.resize(totals.counters.len(), 0);
        for ((key, total), sent) in
            self.counter_keys.iter().zip(totals.counters).zip(&mut told.totals.counters)
        {
            recorder.register_counter(key, &METADATA).increment(total - *sent);
            *sent = total;
        }
        for (task, timings) in &totals.timings {
            let sent = told.totals.timings.entry(task.clone()).or_default();
            for (spec, key) in HISTOGRAMS.iter().zip(&self.task_keys[task]) {
                send_buckets(
                    &recorder.register_histogram(key, &METADATA),
                    (spec.read)(timings),
                    (spec.write)(sent),
                );
            }
        }
        let live = Vec::from_iter(all_stats().filter(|stats| stats.state != PoolState::Terminated));
        for (key, value) in self.gauge_keys.iter().zip(gauges(&live, self.gauge_keys.len())) {
            recorder.register_gauge(key, &METADATA).set(value);
        }
        (told.is_final, told.latest) = (pools.is_empty(), (all_stats().cloned().collect(), 0));
    }

    fn add(&mut self, totals: &mut Totals, pool: &Snapshot) {
        if self.counter_keys.is_empty() {
            self.make_keys(&pool.stats);
        }
        totals.counters.resize(self.counter_keys.len(), 0);
        let mut counters = totals.counters.iter_mut();
        for spec in COUNTERS {
            (spec.read)(&pool.stats, &mut |_, value| {
                counters.next().into_iter().for_each(|total| *total += value)
            });
        }
        // Both histograms exist, at zero, before the first task.
        totals.timings.entry(self.task_label(&UNNAMED_TASKS.into())).or_default();
        for (task, timings) in &pool.timings {
            totals.timings.entry(self.task_label(task)).or_default().add(timings);
        }
    }

    fn make_keys(&mut self, stats: &Stats) {
        let key = |name: &'static str, labels: &[(&'static str, &'static str)]| {
            let labels = labels.iter().map(|(label, value)| Label::from_static_parts(label, value));
            Key::from_parts(
                name,
                [Label::new("name", self.name.clone())]
                    .into_iter()
                    .chain(labels)
                    .collect::<Vec<_>>(),
            )
        };
        for spec in COUNTERS {
            (spec.read)(stats, &mut |labels, _| self.counter_keys.push(key(spec.name, labels)));
        }
        for spec in GAUGES {
            (spec.read)(stats, &mut |labels, _| self.gauge_keys.push(key(spec.name, labels)));
        }
    }

    fn task_label(&mut self, task: &Arc<str>) -> Arc<str> {
        let named = self
            .task_keys
            .len()
            .saturating_sub(1 + usize::from(self.task_keys.contains_key(OTHER_TASKS)));
        let fits = named < MOST_TASK_NAMES || self.task_keys.contains_key(task);
        let task = if fits { task.clone() } else { OTHER_TASKS.into() };
        self.task_keys.entry(task.clone()).or_insert_with(|| {
            // The Prometheus exporter takes a backslash for an escape that is already in place.
            let labels = [
                Label::new("name", self.name.clone()),
                Label::new("task", task.replace('\\', r"\\")),
            ];
            HISTOGRAMS.iter().map(|spec| Key::from_parts(spec.name, labels.to_vec())).collect()
        });
        task
    }
}

fn describe(recorder: &dyn Recorder) {
    COUNTERS
        .iter()
        .for_each(|spec| recorder.describe_counter(spec.name.into(), None, spec.help.into()));
    GAUGES
        .iter()
        .for_each(|spec| recorder.describe_gauge(spec.name.into(), None, spec.help.into()));
    HISTOGRAMS
        .iter()
        .for_each(|spec| recorder.describe_histogram(spec.name.into(), None, spec.help.into()));
}

/// A bucket's mean lies in that bucket, so counts, sums and bucket counts all stay exact.
fn send_buckets(histogram: &metrics::Histogram, total: &Histogram, sent: &mut Histogram) {
    for (total, sent) in total.buckets.iter().zip(&mut sent.buckets) {
        let (count, nanos) = (total.count - sent.count, total.nanos - sent.nanos);
        *sent = *total;
        if count > 0 {
            let (whole, rest) = (nanos / u128::from(count), nanos % u128::from(count));
            histogram
                .record_many((whole as f64 + rest as f64 / count as f64) / 1e9, count as usize);
        }
    }
}

/// Every gauge in catalogue order, merged across the live pools. With none, all are zero.
fn gauges(live: &[&Stats], count: usize) -> Vec<f64> {
    let all_threads: usize = live.iter().map(|stats| stats.max_threads).sum();
    let mut merged = vec![0.0; count];
    for stats in live {
        let mut slots = merged.iter_mut();
        for spec in GAUGES {
            (spec.read)(stats, &mut |_, value| {
                let Some(slot) = slots.next() else { return };
                *slot = match spec.merge {
                    Merge::Sum => *slot + value,
                    Merge::Max => value.max(*slot),
                    Merge::Share => *slot + value * stats.max_threads as f64 / all_threads as f64,
                };
            });
        }
    }
    merged
}
