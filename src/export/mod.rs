//! The ways out of the process: the Prometheus endpoint, its status page, and OTLP.

#[cfg(feature = "opentelemetry")]
mod otlp;
#[cfg(feature = "prometheus")]
mod prometheus;
#[cfg(feature = "prometheus")]
mod status;

#[cfg(feature = "prometheus")]
pub use metrics_exporter_prometheus;
#[cfg(feature = "opentelemetry")]
pub use otlp::{OtlpError, OtlpExport};
#[cfg(feature = "prometheus")]
pub use prometheus::{EndpointBuilder, EndpointError, MetricsEndpoint, with_buckets};
