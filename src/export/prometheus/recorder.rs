//! Sets up the Prometheus exporter of the `metrics` crate.

use metrics_exporter_prometheus::{Matcher, PrometheusBuilder};

use crate::telemetry::{Kind, METRICS, bucket_bounds};

/// Gives the pools' histograms their buckets in an exporter of your own.
///
/// Without buckets the exporter renders summaries, which the dashboard and the alerts cannot use.
/// Your other metrics are left as they are. [`MetricsEndpoint`](crate::MetricsEndpoint) needs no such call.
///
/// ```
/// use crewpool::metrics_exporter_prometheus::PrometheusBuilder;
///
/// let exporter = crewpool::with_buckets(PrometheusBuilder::new()).install_recorder()?;
/// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
/// pool.submit(|| ())?.join()?;
///
/// // In your own /metrics route:
/// crewpool::publish_metrics();
/// assert!(exporter.render().contains("executor_run_seconds_bucket"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn with_buckets(builder: PrometheusBuilder) -> PrometheusBuilder {
    let histograms = METRICS.iter().filter(|metric| metric.kind() == Kind::Histogram);
    histograms.map(|metric| Matcher::Full(metric.name.to_owned())).fold(builder, with_time_buckets)
}

pub(super) fn with_time_buckets(builder: PrometheusBuilder, names: Matcher) -> PrometheusBuilder {
    builder
        .set_buckets_for_metric(names, &bucket_bounds())
        .expect("the list of bounds is not empty")
}
