//! Every pool's metrics at one time, grouped as a scrape needs them.

use std::sync::LazyLock;

use super::catalogue::METRICS;
use super::metric::Metric;
use super::reading::{Reading, Series};
use super::registry;
use crate::stats::{BUCKET_BOUNDS, Histogram};

pub(crate) struct Families(Vec<Reading>);

impl Families {
    pub fn read() -> Self {
        Self(registry::read_all())
    }

    /// The metrics that have series, in the catalogue's order.
    pub fn iter(&self) -> impl Iterator<Item = (&'static Metric, Vec<Series<'_>>)> {
        let mut families = vec![Vec::new(); METRICS.len()];
        for series in self.0.iter().flat_map(Reading::series) {
            families[series.id.metric].push(series);
        }
        METRICS.iter().zip(families).filter(|(_, series)| !series.is_empty())
    }

    /// Sends `sink` what has changed since the reading that `deltas` saw last.
    #[cfg(feature = "opentelemetry")]
    pub fn send_changes(&self, deltas: &mut super::deltas::Deltas, sink: &dyn super::deltas::Sink) {
        deltas.forget_all_but(&self.0);
        deltas.send(&self.0, |_| false, sink);
    }
}

/// The upper bounds of the pools' histograms, in seconds, for an exporter that has to be told them.
///
/// ```
/// use metrics_exporter_prometheus::{Matcher, PrometheusBuilder};
///
/// let names = Matcher::Prefix("executor_".to_owned());
/// let bounds = crewpool::export::histogram_buckets();
/// let builder = PrometheusBuilder::new().set_buckets_for_metric(names, bounds)?;
/// assert!(bounds.is_sorted() && bounds.contains(&0.1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn histogram_buckets() -> &'static [f64] {
    static BOUNDS: LazyLock<[f64; BUCKET_BOUNDS.len()]> =
        LazyLock::new(|| BUCKET_BOUNDS.map(|nanos| seconds(nanos.into())));
    &*BOUNDS
}

/// For each finite bound, the number of samples at or below it.
pub(crate) fn cumulative_counts(histogram: &Histogram) -> [u64; BUCKET_BOUNDS.len()] {
    let mut total = 0;
    std::array::from_fn(|index| {
        total += histogram.buckets[index].count;
        total
    })
}

pub(crate) fn seconds(nanos: u128) -> f64 {
    nanos as f64 / 1e9
}
