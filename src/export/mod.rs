//! Gets the metrics of every pool out of the process, and shows them on a status page.
//!
//! | If your service has | Use | Feature |
//! |---|---|---|
//! | no metrics yet | `MetricsEndpoint`, which serves `/metrics` on a port of its own | `prometheus` |
//! | a `/metrics` route of its own | [`render_metrics`] | none |
//! | a recorder for the [`metrics`] crate | nothing, as pools publish to it; give it the [`histogram_buckets`] | none, or `metrics_0_24` (default) |
//! | its own `metrics-exporter-prometheus` | `install_recorder` | `prometheus` |
//! | a registry of `prometheus` or `prometheus-client` | `MetricsCollector` | `prometheus_0_14`, `prometheus_client_0_26` |
//! | an OpenTelemetry meter | `register_instruments` | `opentelemetry` |
//! | an OTLP collector, and no SDK set up | `OtlpExport` | `opentelemetry` |
//! | a router, for the status page | `StatusPage` | `tower` |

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

pub use crate::telemetry::{histogram_buckets, publish_metrics, render_metrics};
