//! Sends what has changed to a library that takes increments and single samples.
//!
//! Such a library spends time, and often memory, on each sample. So samples have a budget, and a
//! histogram that has more than its share of it is sent an evenly thinned selection.

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use super::reading::{Reading, Series, SeriesId, Value};
use crate::stats::Histogram;

/// A task makes two: its wait and its run time.
const SAMPLES_PER_SECOND: f64 = 10_000.0;

/// A value in seconds, and how many times it occurred.
pub(crate) type Samples<'a> = &'a mut dyn Iterator<Item = (f64, usize)>;

/// One that reads counters and gauges in another way needs only `record`.
pub(crate) trait Sink {
    fn count(&self, _series: Series<'_>, _increase: u64, _total: u64) {}
    fn set(&self, _series: Series<'_>, _value: f64) {}
    fn record(&self, series: Series<'_>, samples: Samples<'_>);
}

/// What one sink has been sent.
pub(crate) struct Deltas {
    /// By the reading's id.
    sent: FxHashMap<u64, FxHashMap<SeriesId, Value>>,
    budget: Budget,
}

impl Deltas {
    /// The budget that goes unused is kept for up to `saved`.
    pub fn new(saved: Duration) -> Self {
        let limit = SAMPLES_PER_SECOND * saved.as_secs_f64();
        let budget = Budget { limit, left: limit, refilled: Instant::now(), fraction: 0.0 };
        Self { sent: FxHashMap::default(), budget }
    }

    pub(super) fn forget_all_but(&mut self, readings: &[Reading]) {
        let ids = FxHashSet::from_iter(readings.iter().map(|reading| reading.id));
        self.sent.retain(|id, _| ids.contains(id));
    }

    /// Sends the series that are new or have changed, and all those of a reading that `repeat` picks.
    ///
    /// Each is noted as it goes, so that a sink that panics misses nothing and gets nothing twice.
    pub(super) fn send(
        &mut self,
        readings: &[Reading],
        repeat: impl Fn(&Reading) -> bool,
        sink: &dyn Sink,
    ) {
        let mut histograms = Vec::new();
        for reading in readings {
            let (sent, repeat) = (self.sent.entry(reading.id).or_default(), repeat(reading));
            for series in reading.series() {
                let before = sent.get(series.id);
                if !repeat && before == Some(series.value) {
                    continue;
                }
                let increase = count(series.value) - before.map_or(0, count);
                match series.value {
                    Value::Counter(total) => sink.count(series, increase, *total),
                    Value::Gauge(value) => sink.set(series, *value),
                    Value::Histogram(total) => {
                        histograms.push((increase, reading.id, series, total));
                        continue;
                    }
                }
                sent.insert(series.id.clone(), series.value.clone());
            }
        }

        // Smallest first, so that a flood of one task leaves the others their exact counts.
        histograms.sort_by_key(|&(increase, ..)| increase);
        self.budget.refill();
        for (done, &(increase, reading, series, total)) in histograms.iter().enumerate() {
            let share = self.budget.take(increase, histograms.len() - done);
            let sent = self.sent.entry(reading).or_default().entry(series.id.clone());
            if let Value::Histogram(sent) = sent.or_insert_with(|| Value::Histogram(Box::default()))
            {
                let samples = new_samples(total, sent);
                sink.record(
                    series,
                    &mut samples.map(|(mean, n)| (mean, self.budget.thin(n, share))),
                );
            }
        }
    }
}

fn count(value: &Value) -> u64 {
    match value {
        Value::Counter(count) => *count,
        Value::Gauge(_) => 0,
        Value::Histogram(histogram) => histogram.count(),
    }
}

/// The mean and the number of each bucket's new samples. A mean lies in its bucket, so counts, sums
/// and bucket counts all stay exact.
fn new_samples(total: &Histogram, sent: &mut Histogram) -> impl Iterator<Item = (f64, u64)> {
    total.buckets.iter().zip(&mut sent.buckets).filter_map(|(total, sent)| {
        let (count, nanos) = (total.count - sent.count, total.nanos - sent.nanos);
        *sent = *total;
        // Dividing as floats could carry the mean past its bucket's bound.
        let whole = nanos.checked_div(count.into())?;
        let rest = (nanos % u128::from(count)) as f64 / count as f64;
        Some(((whole as f64 + rest) / 1e9, count))
    })
}

/// A token bucket of samples.
struct Budget {
    limit: f64,
    left: f64,
    refilled: Instant,
    /// What rounding down has left out. Carrying it on gives rare values their due share.
    fraction: f64,
}

impl Budget {
    fn refill(&mut self) {
        let last = std::mem::replace(&mut self.refilled, Instant::now());
        let earned = SAMPLES_PER_SECOND * (self.refilled - last).as_secs_f64();
        self.left = self.limit.min(self.left + earned);
    }

    /// The share of `wanted` samples that one of `takers` may send, from 0 to 1.
    fn take(&mut self, wanted: u64, takers: usize) -> f64 {
        let granted = (wanted as f64).min(self.left / takers as f64);
        self.left -= granted;
        if wanted == 0 { 1.0 } else { granted / wanted as f64 }
    }

    fn thin(&mut self, count: u64, share: f64) -> usize {
        if share == 1.0 {
            return count as usize;
        }
        let due = self.fraction + count as f64 * share;
        self.fraction = due.fract();
        due as usize
    }
}
