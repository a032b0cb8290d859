//! The ways out of the process: the Prometheus endpoint, the status page, the collectors of the
//! Prometheus client libraries, and OpenTelemetry.

#[cfg(any(feature = "prometheus_0_14", feature = "prometheus_client_0_26"))]
mod collector;
#[cfg(feature = "opentelemetry")]
mod otel;
#[cfg(feature = "prometheus")]
mod prometheus;
#[cfg(feature = "tower")]
mod status;

#[cfg(any(feature = "prometheus_0_14", feature = "prometheus_client_0_26"))]
pub use collector::MetricsCollector;
#[cfg(feature = "prometheus")]
pub use metrics_exporter_prometheus;
#[cfg(feature = "opentelemetry")]
pub use otel::{OtlpError, OtlpExport, register_instruments};
#[cfg(feature = "prometheus")]
pub use prometheus::{
    EndpointBuilder, EndpointError, MetricsEndpoint, install_recorder, with_buckets,
};
#[cfg(feature = "tower")]
pub use status::StatusPage;
