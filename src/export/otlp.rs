//! Sending traces to an OpenTelemetry collector.

use std::time::Duration;
use std::{env, fmt};

use opentelemetry::Key;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider};
use tracing::Subscriber;
use tracing_subscriber::Layer;
use tracing_subscriber::registry::LookupSpan;

/// A pool that drains its queue ends spans in a burst, and the SDK's 2,048 would drop some.
const QUEUED_SPANS: usize = 16_384;

/// Exports `tracing` spans over OTLP/HTTP, set up by the standard `OTEL_*` variables.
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
    provider: SdkTracerProvider,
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
        let mut provider =
            SdkTracerProvider::builder().with_resource(resource(service_name.into()));
        let is =
            |name, value| variable(name).is_some_and(|given| given.eq_ignore_ascii_case(value));
        if !is("OTEL_SDK_DISABLED", "true") && !is("OTEL_TRACES_EXPORTER", "none") {
            provider = provider.with_span_processor(batches()?);
        }
        Ok(Self { provider: provider.build(), is_stopped: false })
    }

    /// The layer to add to your subscriber.
    pub fn layer<S>(&self) -> impl Layer<S> + Send + Sync + use<S>
    where
        S: Subscriber + for<'span> LookupSpan<'span> + Send + Sync,
    {
        tracing_opentelemetry::layer().with_tracer(self.provider.tracer("crewpool"))
    }

    /// Sends the spans that have ended, waiting up to six seconds. Close the pools first.
    ///
    /// # Errors
    ///
    /// If the collector did not take them in that time.
    pub fn shutdown(mut self) -> Result<(), OtlpError> {
        self.flush_and_stop()
    }

    fn flush_and_stop(&mut self) -> Result<(), OtlpError> {
        if std::mem::replace(&mut self.is_stopped, true) {
            return Ok(());
        }
        // Shutting down flushes too, but does not tell whether the collector took the spans.
        let flushed = self.provider.force_flush();
        flushed.and(self.provider.shutdown_with_timeout(Duration::from_secs(1))).map_err(|cause| {
            OtlpError(format!(
                "the last spans were not exported: {cause}; \
                 check the collector at OTEL_EXPORTER_OTLP_ENDPOINT"
            ))
        })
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

/// The specification takes an empty variable as unset.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The first that is set of a setting's variable for traces and its general one.
fn exporter_variable(setting: &str) -> Option<(String, String)> {
    let names =
        [format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"), format!("OTEL_EXPORTER_OTLP_{setting}")];
    names.into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
}

fn resource(service_name: String) -> Resource {
    let from_env = Resource::builder().build();
    match from_env.get(&Key::new("service.name")) {
        Some(name) if !name.as_str().starts_with("unknown_service") => from_env,
        _ => Resource::builder().with_service_name(service_name).build(),
    }
}

fn batches() -> Result<BatchSpanProcessor, OtlpError> {
    // The exporter accepts both of these mistakes, and then delivers nothing.
    if let Some((name, value)) = exporter_variable("PROTOCOL")
        .filter(|(_, value)| !value.eq_ignore_ascii_case("http/protobuf"))
    {
        return Err(OtlpError(format!(
            "{name} is {value:?}; set it to http/protobuf, usually on port 4318"
        )));
    }
    if let Some((name, _)) =
        exporter_variable("ENDPOINT").filter(|(_, value)| !value.contains("://"))
    {
        return Err(OtlpError(format!(
            "{name} has no scheme; write it like http://localhost:4318"
        )));
    }
    let exporter = SpanExporter::builder().with_http().build();
    let exporter =
        exporter.map_err(|cause| OtlpError(format!("cannot set up the OTLP exporter: {cause}")))?;
    let mut config = BatchConfigBuilder::default();
    if variable("OTEL_BSP_MAX_QUEUE_SIZE").is_none() {
        config = config.with_max_queue_size(QUEUED_SPANS);
    }
    Ok(BatchSpanProcessor::builder(exporter).with_batch_config(config.build()).build())
}

/// Why an [`OtlpExport`] could not start, or could not send its last spans.
#[derive(thiserror::Error)]
#[error("{0}")]
pub struct OtlpError(String);

/// `main` prints a returned error with `Debug`.
impl fmt::Debug for OtlpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
