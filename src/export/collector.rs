//! The pools as a collector of the `prometheus` and `prometheus-client` crates.

/// Gives every pool's metrics to a registry of the `prometheus` or the `prometheus-client` crate.
///
/// Each scrape reads the pools afresh, and the histograms are exact.
///
/// ```
/// let _pool = crewpool::ThreadPoolExecutor::builder("mail").build().unwrap();
/// # #[cfg(feature = "prometheus_0_14")] {
/// # use prometheus_0_14 as prometheus;
/// prometheus::register(Box::new(crewpool::export::MetricsCollector::new())).unwrap();
/// assert!(prometheus::gather().iter().any(|family| family.name() == "executor_queued_tasks"));
/// # }
/// # #[cfg(feature = "prometheus_client_0_26")] {
/// # use prometheus_client_0_26 as prometheus_client;
///
/// let mut registry = prometheus_client::registry::Registry::default();
/// registry.register_collector(Box::new(crewpool::export::MetricsCollector::new()));
/// # }
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MetricsCollector;

impl MetricsCollector {
    /// A collector of all the process's pools, those built later included.
    pub fn new() -> Self {
        Self
    }
}

#[cfg(feature = "prometheus_0_14")]
mod prometheus {
    use std::sync::LazyLock;

    use prometheus_0_14::core::{Collector, Desc};
    use prometheus_0_14::proto::{self, MetricFamily, MetricType};

    use super::MetricsCollector;
    use crate::telemetry::{
        Families, Kind, METRICS, Series, Value, cumulative_counts, histogram_buckets, seconds,
    };

    impl Collector for MetricsCollector {
        /// The registry uses these to refuse a second collector of the same names.
        fn desc(&self) -> Vec<&Desc> {
            static DESCRIPTIONS: LazyLock<Vec<Desc>> = LazyLock::new(|| {
                Vec::from_iter(METRICS.iter().map(|metric| {
                    Desc::new(metric.name.into(), metric.help.into(), Vec::new(), [].into())
                        .expect("the catalogue's names are valid")
                }))
            });
            DESCRIPTIONS.iter().collect()
        }

        fn collect(&self) -> Vec<MetricFamily> {
            Vec::from_iter(Families::read().iter().map(|(metric, series)| {
                let mut family = MetricFamily::default();
                family.set_name(metric.name.into());
                family.set_help(metric.help.into());
                family.set_field_type(match metric.kind() {
                    Kind::Counter => MetricType::COUNTER,
                    Kind::Gauge => MetricType::GAUGE,
                    Kind::Histogram => MetricType::HISTOGRAM,
                });
                family.set_metric(series.into_iter().map(convert).collect());
                family
            }))
        }
    }

    /// Uses setters, because the types' fields change with the crate's `protobuf` feature.
    fn convert(series: Series<'_>) -> proto::Metric {
        let labels = series.labels().map(|(name, value)| {
            let mut pair = proto::LabelPair::default();
            pair.set_name(name.into());
            pair.set_value(value.into());
            pair
        });
        let mut metric = proto::Metric::from_label(labels.collect());
        match series.value {
            Value::Counter(count) => {
                let mut counter = proto::Counter::default();
                counter.set_value(*count as f64);
                metric.set_counter(counter);
            }
            Value::Gauge(value) => {
                let mut gauge = proto::Gauge::default();
                gauge.set_value(*value);
                metric.set_gauge(gauge);
            }
            Value::Histogram(samples) => {
                let buckets = histogram_buckets().iter().zip(cumulative_counts(samples));
                let mut histogram = proto::Histogram::default();
                histogram.set_sample_count(samples.count());
                histogram.set_sample_sum(seconds(samples.nanos()));
                histogram.set_bucket(Vec::from_iter(buckets.map(|(bound, count)| {
                    let mut bucket = proto::Bucket::default();
                    bucket.set_upper_bound(*bound);
                    bucket.set_cumulative_count(count);
                    bucket
                })));
                metric.set_histogram(histogram);
            }
        }
        metric
    }
}

#[cfg(feature = "prometheus_client_0_26")]
mod prometheus_client {
    use std::fmt;

    use prometheus_client_0_26::collector::Collector;
    use prometheus_client_0_26::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet};
    use prometheus_client_0_26::metrics::MetricType;

    use super::MetricsCollector;
    use crate::telemetry::{Families, Kind, Value, histogram_buckets, seconds};

    impl Collector for MetricsCollector {
        fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
            for (metric, all_series) in Families::read().iter() {
                let kind = match metric.kind() {
                    Kind::Counter => MetricType::Counter,
                    Kind::Gauge => MetricType::Gauge,
                    Kind::Histogram => MetricType::Histogram,
                };
                // The encoder adds the suffix.
                let name = metric.name.trim_end_matches("_total");
                let mut family = encoder.encode_descriptor(name, metric.help, None, kind)?;
                for series in all_series {
                    let labels = Vec::from_iter(series.labels());
                    encode_value(family.encode_family(&labels)?, series.value)?;
                }
            }
            Ok(())
        }
    }

    fn encode_value(mut encoder: MetricEncoder<'_>, value: &Value) -> fmt::Result {
        match value {
            Value::Counter(count) => encoder.encode_counter::<NoLabelSet, _, u64>(count, None),
            Value::Gauge(value) => encoder.encode_gauge(value),
            Value::Histogram(samples) => {
                let bounds = histogram_buckets().iter().copied().chain([f64::INFINITY]);
                let buckets = Vec::from_iter(bounds.zip(samples.buckets.map(|each| each.count)));
                let sum = seconds(samples.nanos());
                encoder.encode_histogram::<NoLabelSet>(sum, samples.count(), &buckets, None)
            }
        }
    }
}
