//! Sets up the Prometheus exporter of the `metrics` crate.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use metrics_exporter_prometheus::{BuildError, Matcher, PrometheusBuilder, PrometheusHandle};

use crate::telemetry::{Kind, METRICS, histogram_buckets};

/// The exporter stores every histogram sample until its upkeep runs.
pub(super) const UPKEEP_PERIOD: Duration = Duration::from_secs(1);

/// Installs a Prometheus exporter of your own, with the pools' buckets and a thread for its upkeep.
///
/// Use it in place of the builder's `install_recorder`, which keeps every histogram sample in memory
/// until something renders.
///
/// ```
/// use crewpool::export::metrics_exporter_prometheus::PrometheusBuilder;
///
/// let exporter = crewpool::export::install_recorder(PrometheusBuilder::new())?;
/// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
/// pool.submit(|| ())?.join()?;
///
/// // In your own /metrics route:
/// crewpool::export::publish_metrics();
/// assert!(exporter.render().contains("executor_run_seconds_bucket"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If the process already has a recorder, or the thread cannot start. Nothing is then installed.
pub fn install_recorder(builder: PrometheusBuilder) -> Result<PrometheusHandle, BuildError> {
    // The thread starts first, because installing cannot be undone.
    let (sender, installed) = mpsc::channel::<PrometheusHandle>();
    let upkeep = move || {
        let Ok(exporter) = installed.recv() else { return };
        loop {
            thread::sleep(UPKEEP_PERIOD);
            exporter.run_upkeep();
        }
    };
    thread::Builder::new()
        .name("crewpool-upkeep".into())
        .spawn(upkeep)
        .map_err(|error| BuildError::FailedToCreateRuntime(error.to_string()))?;
    with_buckets(builder).install_recorder().inspect(|exporter| _ = sender.send(exporter.clone()))
}

/// Gives the pools' histograms their buckets in an exporter of your own.
///
/// Without buckets the exporter renders summaries, which the dashboard and the alerts cannot use.
/// Your other metrics are left as they are. [`install_recorder`] and
/// [`MetricsEndpoint`](crate::MetricsEndpoint) need no such call.
///
/// ```
/// use crewpool::export::metrics_exporter_prometheus::PrometheusBuilder;
///
/// let recorder = crewpool::export::with_buckets(PrometheusBuilder::new()).build_recorder();
/// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
/// pool.submit(|| ())?.join()?;
///
/// crewpool::metrics::with_local_recorder(&recorder, crewpool::export::publish_metrics);
/// assert!(recorder.handle().render().contains("executor_run_seconds_bucket"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn with_buckets(builder: PrometheusBuilder) -> PrometheusBuilder {
    let histograms = METRICS.iter().filter(|metric| metric.kind() == Kind::Histogram);
    histograms.map(|metric| Matcher::Full(metric.name.to_owned())).fold(builder, with_time_buckets)
}

pub(super) fn with_time_buckets(builder: PrometheusBuilder, names: Matcher) -> PrometheusBuilder {
    builder
        .set_buckets_for_metric(names, histogram_buckets())
        .expect("the list of bounds is not empty")
}
