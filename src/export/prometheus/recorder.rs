//! The bundled recorder: the pools' metrics go to [`PoolSeries`], all others to the exporter.

use std::sync::Arc;

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusRecorder};
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashSet;

use super::series::PoolSeries;
use crate::telemetry::{between_publishes, bucket_bounds, histogram_names, metric_names};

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
    histogram_names().map(|name| Matcher::Full(name.to_owned())).fold(builder, with_time_buckets)
}

fn with_time_buckets(builder: PrometheusBuilder, names: Matcher) -> PrometheusBuilder {
    builder
        .set_buckets_for_metric(names, &bucket_bounds())
        .expect("the list of bounds is not empty")
}

pub(super) struct BundledRecorder {
    pool_metrics: FxHashSet<&'static str>,
    pools: Mutex<PoolSeries>,
    application: PrometheusRecorder,
}

impl BundledRecorder {
    pub fn new(exporter: PrometheusBuilder) -> Arc<Self> {
        let exporter = with_time_buckets(exporter, Matcher::Suffix("_seconds".to_owned()));
        Arc::new(Self {
            pool_metrics: metric_names().collect(),
            pools: Mutex::default(),
            application: exporter.build_recorder(),
        })
    }

    /// Everything, as of now, in the Prometheus text format.
    pub fn scrape(&self) -> String {
        let mut text = self.application.handle().render();
        crate::publish_metrics();
        between_publishes(|| self.pools.lock().render(&mut text));
        text
    }

    /// The exporter keeps every sample of the application's histograms until this is called.
    pub fn fold_samples(&self) {
        self.application.handle().run_upkeep();
    }

    fn pools_if_theirs(&self, name: &str) -> Option<MutexGuard<'_, PoolSeries>> {
        self.pool_metrics.contains(name).then(|| self.pools.lock())
    }
}

impl Recorder for BundledRecorder {
    fn describe_counter(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        match self.pools_if_theirs(name.as_str()) {
            Some(mut pools) => pools.counters.describe(name.as_str(), help),
            None => self.application.describe_counter(name, unit, help),
        }
    }

    fn describe_gauge(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        match self.pools_if_theirs(name.as_str()) {
            Some(mut pools) => pools.gauges.describe(name.as_str(), help),
            None => self.application.describe_gauge(name, unit, help),
        }
    }

    fn describe_histogram(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        match self.pools_if_theirs(name.as_str()) {
            Some(mut pools) => pools.histograms.describe(name.as_str(), help),
            None => self.application.describe_histogram(name, unit, help),
        }
    }

    fn register_counter(&self, key: &Key, metadata: &Metadata<'_>) -> Counter {
        match self.pools_if_theirs(key.name()) {
            Some(mut pools) => pools.counters.series(key).into(),
            None => self.application.register_counter(key, metadata),
        }
    }

    fn register_gauge(&self, key: &Key, metadata: &Metadata<'_>) -> Gauge {
        match self.pools_if_theirs(key.name()) {
            Some(mut pools) => pools.gauges.series(key).into(),
            None => self.application.register_gauge(key, metadata),
        }
    }

    fn register_histogram(&self, key: &Key, metadata: &Metadata<'_>) -> Histogram {
        match self.pools_if_theirs(key.name()) {
            Some(mut pools) => pools.histograms.series(key).into(),
            None => self.application.register_histogram(key, metadata),
        }
    }
}
