//! A mock OTLP/HTTP collector on loopback, which decodes with the official message types.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::routing::{get, post};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, Span};
use prost::Message;

use crate::own_process::own_process_with;

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

#[derive(Clone, Default)]
pub struct Received(Arc<Mutex<Vec<ResourceSpans>>>);

/// Runs `service` in its own process, and gives what the collector had received when that exited.
/// In the variables, `{}` stands for the collector's host and port.
pub fn exported_by(variables: &[(&str, &str)], service: impl FnOnce()) -> Received {
    let received = Received::default();
    let (writer, reader) = (received.clone(), received.clone());
    let accept = async move |body: Bytes| {
        writer
            .0
            .lock()
            .unwrap()
            .extend(ExportTraceServiceRequest::decode(body).unwrap().resource_spans);
    };
    let names =
        async move || reader.spans().into_iter().map(|span| span.name + "\n").collect::<String>();
    let routes = Router::new().route("/v1/traces", post(accept)).route("/names", get(names));

    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    runtime.spawn(axum::serve(listener, routes).into_future());

    let variables = [(ENDPOINT, "http://{}")].iter().chain(variables);
    let variables: Vec<_> =
        variables.map(|(name, value)| (*name, value.replace("{}", &address))).collect();
    own_process_with(
        &variables.iter().map(|(name, value)| (*name, &**value)).collect::<Vec<_>>(),
        service,
    );
    received
}

/// For the service to ask, while it runs.
pub fn has_arrived(name: &str) -> bool {
    let mut names = ureq::get(std::env::var(ENDPOINT).unwrap() + "/names").call().unwrap();
    names.body_mut().read_to_string().unwrap().lines().any(|line| line == name)
}

impl Received {
    pub fn spans(&self) -> Vec<Span> {
        let batches = self.0.lock().unwrap();
        batches
            .iter()
            .flat_map(|batch| &batch.scope_spans)
            .flat_map(|scope| scope.spans.clone())
            .collect()
    }

    /// The one span with this name, or of the task with this name.
    #[track_caller]
    pub fn span(&self, name: &str) -> Span {
        let mut spans = self.spans();
        spans.retain(|span| span.name == name || attribute(&span.attributes, "task") == name);
        assert_eq!(spans.len(), 1, "spans named {name}");
        spans.remove(0)
    }

    pub fn services(&self) -> Vec<String> {
        let batches = self.0.lock().unwrap();
        let resources = batches.iter().flat_map(|batch| &batch.resource);
        Vec::from_iter(
            resources
                .map(|resource| attribute(&resource.attributes, "service.name"))
                .collect::<BTreeSet<_>>(),
        )
    }
}

/// Empty if there is none.
pub fn attribute(attributes: &[KeyValue], key: &str) -> String {
    match attributes.iter().find(|pair| pair.key == key).and_then(|pair| pair.value.clone()?.value)
    {
        Some(Value::StringValue(text)) => text,
        Some(Value::DoubleValue(number)) => number.to_string(),
        other => other.map(|value| format!("{value:?}")).unwrap_or_default(),
    }
}
