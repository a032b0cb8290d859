//! A service's `/metrics` route on each metrics stack, set up as the manual says.

use std::net::{Ipv4Addr, SocketAddr};
use std::thread;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum_prometheus::PrometheusMetricLayerBuilder;
use crewpool::MetricsEndpoint;
use crewpool::export::MetricsCollector;
use crewpool::metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use opentelemetry::metrics::MeterProvider;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use prometheus::{Registry, TextEncoder};

const TEXT: &str = "text/plain; version=0.0.4";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stack {
    Bundled,
    Text,
    Metrics,
    /// An exporter that was given no buckets.
    Summaries,
    /// On `metrics` 0.24.
    AxumPrometheus,
    Prometheus,
    PrometheusClient,
    OpenTelemetry,
}

impl Stack {
    pub const ALL: [Self; 8] = [
        Self::Bundled,
        Self::Text,
        Self::Metrics,
        Self::Summaries,
        Self::AxumPrometheus,
        Self::Prometheus,
        Self::PrometheusClient,
        Self::OpenTelemetry,
    ];

    /// The reverse of `Debug`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|stack| format!("{stack:?}") == name)
    }

    /// Serves on a free loopback port until the process exits.
    pub fn serve(self) -> SocketAddr {
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let routes = match self {
            Self::Bundled => {
                return MetricsEndpoint::builder().listen(any_port).start().unwrap().local_addr();
            }
            Self::Text => route(TEXT, crewpool::render_metrics),
            Self::Metrics => {
                exporter(crewpool::export::install_recorder(PrometheusBuilder::new()).unwrap())
            }
            Self::Summaries => exporter(PrometheusBuilder::new().install_recorder().unwrap()),
            Self::AxumPrometheus => runtime.block_on(async { axum_prometheus() }),
            Self::Prometheus => {
                prometheus::register(Box::new(MetricsCollector::new())).unwrap();
                route(TEXT, || encode(prometheus::default_registry()))
            }
            Self::PrometheusClient => prometheus_client(),
            Self::OpenTelemetry => opentelemetry(),
        };
        let listener = runtime.block_on(tokio::net::TcpListener::bind(any_port)).unwrap();
        let address = listener.local_addr().unwrap();
        thread::spawn(move || runtime.block_on(axum::serve(listener, routes).into_future()));
        address
    }
}

fn route(
    format: &'static str,
    render: impl Fn() -> String + Clone + Send + Sync + 'static,
) -> Router {
    Router::new().route("/metrics", get(async move || ([(CONTENT_TYPE, format)], render())))
}

fn exporter(exporter: PrometheusHandle) -> Router {
    route(TEXT, move || {
        crewpool::publish_metrics();
        exporter.render()
    })
}

/// Its route does not call crewpool, so it shows what was published in the last second.
fn axum_prometheus() -> Router {
    use axum_prometheus::metrics_exporter_prometheus::PrometheusBuilder;

    let install = || {
        let builder =
            PrometheusBuilder::new().set_buckets(crewpool::export::histogram_buckets()).unwrap();
        builder.install_recorder().unwrap()
    };
    let (layer, exporter) =
        PrometheusMetricLayerBuilder::new().with_metrics_from_fn(install).build_pair();
    let upkeep = exporter.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            upkeep.run_upkeep();
        }
    });
    route(TEXT, move || exporter.render()).layer(layer)
}

fn prometheus_client() -> Router {
    let mut registry = prometheus_client::registry::Registry::default();
    registry.register_collector(Box::new(MetricsCollector::new()));
    let registry = std::sync::Arc::new(registry);
    route(OPEN_METRICS, move || {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();
        text
    })
}

fn opentelemetry() -> Router {
    let registry = Registry::new();
    let reader = opentelemetry_prometheus::exporter().with_registry(registry.clone());
    let provider = SdkMeterProvider::builder().with_reader(reader.build().unwrap()).build();
    crewpool::export::register_instruments(&provider.meter("crewpool"));
    opentelemetry::global::set_meter_provider(provider);
    route(TEXT, move || encode(&registry))
}

fn encode(registry: &Registry) -> String {
    TextEncoder::new().encode_to_string(&registry.gather()).unwrap()
}
