//! The pools' own series, kept ready to print.
//!
//! The exporter stores every histogram sample and formats every label again at each scrape. Here a
//! histogram is its buckets, and labels are formatted once.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use metrics::atomics::AtomicU64;
use metrics::{HistogramFn, Key, SharedString};
use metrics_exporter_prometheus::formatting::{
    sanitize_label_key, sanitize_label_value, write_help_line, write_type_line,
};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// The metrics of one type.
pub(super) struct Table<T> {
    by_key: FxHashMap<Key, Arc<T>>,
    by_name: BTreeMap<String, Family<T>>,
}

#[derive(Default)]
struct Family<T> {
    help: SharedString,
    by_labels: BTreeMap<String, Arc<T>>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { by_key: FxHashMap::default(), by_name: BTreeMap::new() }
    }
}

impl<T: Default> Table<T> {
    pub fn describe(&mut self, name: &str, help: SharedString) {
        self.by_name.entry(name.to_owned()).or_default().help = help;
    }

    pub fn series(&mut self, key: &Key) -> Arc<T> {
        if let Some(series) = self.by_key.get(key) {
            return Arc::clone(series);
        }
        let family = self.by_name.entry(key.name().to_owned()).or_default();
        let series = family.by_labels.entry(format_labels(key)).or_default();
        self.by_key.insert(key.to_retained(), Arc::clone(series));
        Arc::clone(series)
    }

    /// `write` gets each series with its name and labels.
    fn render(
        &self,
        out: &mut String,
        kind: &str,
        write: impl Fn(&mut String, &str, &str, &T) -> fmt::Result,
    ) {
        for (name, family) in self.by_name.iter().filter(|(_, family)| !family.by_labels.is_empty())
        {
            write_help_line(out, name, None, None, &family.help);
            write_type_line(out, name, None, None, kind);
            for (labels, series) in &family.by_labels {
                write(out, name, labels, series).expect("a String takes any text");
            }
        }
    }
}

fn format_labels(key: &Key) -> String {
    let labels = key.labels().map(|label| {
        format!("{}=\"{}\"", sanitize_label_key(label.key()), sanitize_label_value(label.value()))
    });
    labels.collect::<Vec<_>>().join(",")
}

/// A histogram that takes any number of equal samples in one step.
pub(super) struct Buckets(Mutex<Tally>);

struct Tally {
    /// One for each bound, and one for what is above them.
    counts: Vec<u64>,
    sum: f64,
}

static BOUNDS: LazyLock<Vec<f64>> = LazyLock::new(crate::telemetry::bucket_bounds);

impl Default for Buckets {
    fn default() -> Self {
        Self(Mutex::new(Tally { counts: vec![0; BOUNDS.len() + 1], sum: 0.0 }))
    }
}

impl HistogramFn for Buckets {
    fn record(&self, value: f64) {
        self.record_many(value, 1);
    }

    fn record_many(&self, value: f64, count: usize) {
        let mut tally = self.0.lock();
        tally.counts[BOUNDS.partition_point(|&bound| bound < value)] += count as u64;
        tally.sum += value * count as f64;
    }
}

#[derive(Default)]
pub(super) struct PoolSeries {
    pub counters: Table<AtomicU64>,
    /// Each holds the bits of an `f64`.
    pub gauges: Table<AtomicU64>,
    pub histograms: Table<Buckets>,
}

impl PoolSeries {
    /// Appends every series in the Prometheus text format.
    pub fn render(&self, out: &mut String) {
        self.counters.render(out, "counter", |out, name, labels, count| {
            writeln!(out, "{name}{{{labels}}} {}", count.load(Ordering::Acquire))
        });
        self.gauges.render(out, "gauge", |out, name, labels, bits| {
            match f64::from_bits(bits.load(Ordering::Acquire)) {
                f64::INFINITY => writeln!(out, "{name}{{{labels}}} +Inf"),
                value => writeln!(out, "{name}{{{labels}}} {value}"),
            }
        });
        let bounds: Vec<_> = BOUNDS.iter().map(f64::to_string).chain(["+Inf".to_owned()]).collect();
        self.histograms.render(out, "histogram", |out, name, labels, buckets| {
            let comma = if labels.is_empty() { "" } else { "," };
            let prefix = format!("{name}_bucket{{{labels}{comma}le=\"");
            let tally = buckets.0.lock();
            let mut total = 0;
            for (bound, count) in bounds.iter().zip(&tally.counts) {
                total += count;
                out.extend([&prefix, bound, "\"} "]);
                writeln!(out, "{total}")?;
            }
            writeln!(out, "{name}_sum{{{labels}}} {}\n{name}_count{{{labels}}} {total}", tally.sum)
        });
    }
}
