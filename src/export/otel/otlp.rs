//! Sending traces and metrics to an OpenTelemetry collector.

use std::time::Duration;

use opentelemetry::metrics::MeterProvider;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{
    MetricExporter, Protocol, SpanExporter, WithExportConfig, WithHttpConfig,
};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkError;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider};
use tracing::Subscriber;
use tracing_subscriber::Layer;
use tracing_subscriber::registry::LookupSpan;

use super::client::Client;
use super::environment::{Signal, resource, variable};
use super::error::OtlpError;
use super::instruments::register_instruments;

/// A pool that drains its queue ends spans in a burst, and the SDK's 2,048 would drop some.
const QUEUED_SPANS: usize = 16_384;
/// The exporter's default changes when another crate turns on its `http-json` feature.
const PROTOCOL: Protocol = Protocol::HttpBinary;

/// Exports `tracing` spans, and on request the pools' metrics, over OTLP/HTTP. The standard
/// `OTEL_*` variables set it up.
///
/// It has threads of its own, so it needs no async runtime and works inside one. Create it before
/// the pools: it sends what is left when it is dropped, which is then after they have drained.
///
/// ```no_run
/// use tracing_subscriber::prelude::*;
///
/// let otlp = crewpool::OtlpExport::from_env("mailer")?;
/// tracing_subscriber::registry().with(otlp.layer()).init();
///
/// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
/// tracing::info_span!("request").in_scope(|| pool.execute(|| tracing::info!("sent")))?;
/// pool.close();
/// otlp.shutdown()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping it ends the export"]
pub struct OtlpExport {
    resource: Resource,
    traces: SdkTracerProvider,
    metrics: Option<SdkMeterProvider>,
    clients: Vec<Client>,
    is_stopped: bool,
}

impl OtlpExport {
    /// Starts exporting to `OTEL_EXPORTER_OTLP_ENDPOINT`, by default `http://localhost:4318`.
    ///
    /// `OTEL_SERVICE_NAME` takes the place of `service_name`. With `OTEL_SDK_DISABLED=true` or
    /// `OTEL_TRACES_EXPORTER=none` nothing is sent.
    ///
    /// # Errors
    ///
    /// If a variable is invalid, or asks for a protocol other than `http/protobuf`.
    pub fn from_env(service_name: impl Into<String>) -> Result<Self, OtlpError> {
        let (resource, mut clients) = (resource(service_name.into()), Vec::new());
        let mut traces = SdkTracerProvider::builder().with_resource(resource.clone());
        if Signal::Traces.is_enabled() {
            let client = Client::new(Signal::Traces)?;
            traces = traces.with_span_processor(batches(client.clone())?);
            clients.push(client);
        }
        Ok(Self { resource, traces: traces.build(), metrics: None, clients, is_stopped: false })
    }

    /// Also exports every pool's metrics: each `OTEL_METRIC_EXPORT_INTERVAL`, by default a minute,
    /// and at the end. With `OTEL_METRICS_EXPORTER=none` it does nothing.
    ///
    /// ```no_run
    /// let otlp = crewpool::OtlpExport::from_env("mailer")?.with_metrics()?;
    /// # Ok::<(), crewpool::OtlpError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`from_env`](Self::from_env).
    pub fn with_metrics(mut self) -> Result<Self, OtlpError> {
        if self.metrics.is_none() && Signal::Metrics.is_enabled() {
            let client = Client::new(Signal::Metrics)?;
            let exporter = MetricExporter::builder().with_http().with_http_client(client.clone());
            let exporter = exporter.with_protocol(PROTOCOL).build().map_err(OtlpError::setup)?;
            let provider = SdkMeterProvider::builder().with_resource(self.resource.clone());
            let provider = provider.with_periodic_exporter(exporter).build();
            register_instruments(&provider.meter("crewpool"));
            self.metrics = Some(provider);
            self.clients.push(client);
        }
        Ok(self)
    }

    /// The layer to add to your subscriber.
    pub fn layer<S>(&self) -> impl Layer<S> + Send + Sync + use<S>
    where
        S: Subscriber + for<'span> LookupSpan<'span> + Send + Sync,
    {
        tracing_opentelemetry::layer().with_tracer(self.traces.tracer("crewpool"))
    }

    /// Sends the spans that have ended, waiting up to six seconds, and then the metrics, waiting up
    /// to five. Close the pools first.
    ///
    /// # Errors
    ///
    /// If the collector did not take them in that time, or has rejected a part of any request.
    pub fn shutdown(mut self) -> Result<(), OtlpError> {
        self.flush_and_stop()
    }

    fn flush_and_stop(&mut self) -> Result<(), OtlpError> {
        if std::mem::replace(&mut self.is_stopped, true) {
            return Ok(());
        }
        // Shutting down flushes too, but does not tell whether the collector took the spans.
        let flushed = self.traces.force_flush();
        let traces = flushed.and(self.traces.shutdown_with_timeout(Duration::from_secs(1)));
        let metrics = self.metrics.as_ref().map_or(Ok(()), SdkMeterProvider::shutdown);
        traces.map_err(|cause| not_exported(Signal::Traces, cause))?;
        metrics.map_err(|cause| not_exported(Signal::Metrics, cause))?;
        self.clients.iter().try_for_each(Client::all_accepted)
    }
}

/// The subscriber keeps the provider alive for ever, so the provider's own `Drop` never runs.
impl Drop for OtlpExport {
    fn drop(&mut self) {
        if let Err(error) = self.flush_and_stop() {
            crate::sync::contain(|| tracing::warn!(target: "crewpool", "{error}"));
        }
    }
}

fn not_exported(signal: Signal, cause: OTelSdkError) -> OtlpError {
    let message = format!(
        "the last {} were not exported: {cause}; check the collector at OTEL_EXPORTER_OTLP_ENDPOINT",
        signal.items()
    );
    OtlpError::caused(message, cause)
}

fn batches(client: Client) -> Result<BatchSpanProcessor, OtlpError> {
    let exporter = SpanExporter::builder().with_http().with_http_client(client);
    let exporter = exporter.with_protocol(PROTOCOL).build().map_err(OtlpError::setup)?;
    let mut config = BatchConfigBuilder::default();
    if variable("OTEL_BSP_MAX_QUEUE_SIZE").is_none() {
        config = config.with_max_queue_size(QUEUED_SPANS);
    }
    Ok(BatchSpanProcessor::builder(exporter).with_batch_config(config.build()).build())
}
