//! The pools' metrics as OpenTelemetry instruments.
//!
//! Counters and gauges are observed when a reader collects. OpenTelemetry has no observable
//! histogram, so the new samples are recorded at that moment too.

use std::sync::Arc;
use std::time::{Duration, Instant};

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Histogram, Meter};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::telemetry::{
    Deltas, Families, Kind, METRICS, Metric, Samples, Series, Sink, Value, histogram_buckets,
};

/// The SDK's default time between exports.
const SAVED_BUDGET: Duration = Duration::from_secs(60);
/// Two readers that collect at once can leave points behind. Older ones are not used.
const MAX_AGE: Duration = Duration::from_secs(1);

/// Adds every pool's metrics to an OpenTelemetry meter. Call it once for each meter provider.
///
/// The usual translation to Prometheus gives the names that the dashboards use. Counters and gauges
/// are exact. Histograms are exact up to 5,000 tasks a second, and an even selection above that.
///
/// ```
/// crewpool::export::register_instruments(&opentelemetry::global::meter("crewpool"));
/// ```
pub fn register_instruments(meter: &Meter) {
    let histograms = METRICS.iter().filter(|metric| metric.kind() == Kind::Histogram);
    let histograms = histograms.map(|metric| {
        let (name, unit) = name_and_unit(metric);
        let builder = meter.f64_histogram(name).with_unit(unit).with_description(metric.help);
        (metric.name, builder.with_boundaries(histogram_buckets().to_vec()).build())
    });
    let collection = Arc::new(Mutex::new(Collection {
        histograms: Histograms(histograms.collect()),
        recorded: Deltas::new(SAVED_BUDGET),
        points: FxHashMap::default(),
        read_at: Instant::now(),
    }));

    for metric in METRICS {
        let ((name, unit), collection) = (name_and_unit(metric), Arc::clone(&collection));
        let points = move || collection.lock().take(metric);
        match metric.kind() {
            Kind::Counter => {
                let builder = meter.u64_observable_counter(name).with_callback(move |counter| {
                    for (attributes, value) in points() {
                        if let Value::Counter(count) = value {
                            counter.observe(count, &attributes);
                        }
                    }
                });
                builder.with_unit(unit).with_description(metric.help).build();
            }
            Kind::Gauge => {
                let builder = meter.f64_observable_gauge(name).with_callback(move |gauge| {
                    for (attributes, value) in points() {
                        if let Value::Gauge(value) = value {
                            gauge.observe(value, &attributes);
                        }
                    }
                });
                builder.with_unit(unit).with_description(metric.help).build();
            }
            Kind::Histogram => {}
        }
    }
}

/// Takes off the suffixes that the translation to Prometheus puts back.
fn name_and_unit(metric: &Metric) -> (String, &'static str) {
    let name = metric.name.trim_end_matches("_total").replacen('_', ".", 1);
    [("_seconds", "s"), ("_ratio", "1")]
        .into_iter()
        .find_map(|(suffix, unit)| Some((name.strip_suffix(suffix)?.to_owned(), unit)))
        .unwrap_or((name, ""))
}

fn attributes(series: Series<'_>) -> Vec<KeyValue> {
    series.labels().map(|(label, value)| KeyValue::new(label, value.to_owned())).collect()
}

type Points = Vec<(Vec<KeyValue>, Value)>;

/// Each instrument has a callback of its own. This lets them share one reading of the pools.
struct Collection {
    histograms: Histograms,
    recorded: Deltas,
    /// For each metric whose callback has not run since the reading.
    points: FxHashMap<&'static str, Points>,
    read_at: Instant,
}

impl Collection {
    fn take(&mut self, metric: &Metric) -> Points {
        if !self.points.contains_key(metric.name) || self.read_at.elapsed() > MAX_AGE {
            self.read();
        }
        self.points.remove(metric.name).unwrap_or_default()
    }

    fn read(&mut self) {
        let families = Families::read();
        families.send_changes(&mut self.recorded, &self.histograms);
        self.points = METRICS.iter().map(|metric| (metric.name, Points::new())).collect();
        for (metric, series) in families.iter().filter(|(of, _)| of.kind() != Kind::Histogram) {
            let points = series.into_iter().map(|each| (attributes(each), each.value.clone()));
            self.points.insert(metric.name, points.collect());
        }
        self.read_at = Instant::now();
    }
}

struct Histograms(FxHashMap<&'static str, Histogram<f64>>);

impl Sink for Histograms {
    fn record(&self, series: Series<'_>, samples: Samples<'_>) {
        let (histogram, attributes) = (&self.0[series.metric().name], attributes(series));
        for (value, count) in samples {
            (0..count).for_each(|_| histogram.record(value, &attributes));
        }
    }
}
