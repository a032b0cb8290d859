//! `OtlpExport` against a mock collector that decodes with the official message types.
//!
//! This package turns on the exporter's `reqwest-client` and `http-json`, which must change nothing.

use std::error::Error;
use std::net::TcpListener;
use std::sync::mpsc;
use std::{env, fs, thread};

use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use crewpool::OtlpExport;
use opentelemetry_proto::tonic::collector::metrics::v1::*;
use opentelemetry_proto::tonic::collector::trace::v1::*;
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::{Metric, number_data_point};
use prost::Message;
use tracing_subscriber::prelude::*;

use crate::own_process::own_process_with;
use crate::support::one_thread;

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

/// Runs `service` in its own process beside a collector that rejects this many spans and points of
/// each request. Gives the names of the spans that arrived, and the metrics.
fn exported(
    [spans, points]: [i64; 2],
    variables: &[(&str, &str)],
    service: impl FnOnce(),
) -> (Vec<String>, Vec<Metric>) {
    let ((add_span, names), (add_metric, metrics)) = (mpsc::channel(), mpsc::channel());
    let reason = |rejected: i64| if rejected > 0 { "over\nquota" } else { "" }.to_owned();
    let take_spans = async move |body: Bytes| {
        let batches = ExportTraceServiceRequest::decode(body).unwrap().resource_spans;
        let scopes = batches.into_iter().flat_map(|batch| batch.scope_spans);
        scopes.flat_map(|scope| scope.spans).for_each(|span| add_span.send(span.name).unwrap());
        let partial =
            ExportTracePartialSuccess { rejected_spans: spans, error_message: reason(spans) };
        ExportTraceServiceResponse { partial_success: Some(partial) }.encode_to_vec()
    };
    let take_metrics = async move |body: Bytes| {
        let batches = ExportMetricsServiceRequest::decode(body).unwrap().resource_metrics;
        let scopes = batches.into_iter().flat_map(|batch| batch.scope_metrics);
        scopes.flat_map(|scope| scope.metrics).for_each(|metric| add_metric.send(metric).unwrap());
        let (rejected_data_points, error_message) = (points, reason(points));
        let partial = ExportMetricsPartialSuccess { rejected_data_points, error_message };
        ExportMetricsServiceResponse { partial_success: Some(partial) }.encode_to_vec()
    };
    let routes = Router::new()
        .route("/v1/traces", post(take_spans))
        .route("/v1/metrics", post(take_metrics));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || runtime.block_on(axum::serve(listener, routes).into_future()));

    own_process_with(&[&[(ENDPOINT, &*url)], variables].concat(), service);
    (names.try_iter().collect(), metrics.try_iter().collect())
}

/// Gives the outcome of the shutdown, and the log.
fn run_three_tasks(otlp: OtlpExport) -> (Result<(), crewpool::OtlpError>, String) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let lines =
        tracing_subscriber::fmt::layer().with_ansi(false).with_writer(log.reopen().unwrap());
    let only_info = tracing_subscriber::filter::LevelFilter::INFO;
    tracing_subscriber::registry().with(only_info).with(otlp.layer()).with(lines).init();
    let pool = one_thread("io", 3).build().unwrap();
    tracing::info_span!("request").in_scope(|| (0..3).for_each(|_| pool.execute(|| ()).unwrap()));
    pool.close();
    (otlp.shutdown(), fs::read_to_string(&log).unwrap())
}

fn with_metrics() -> OtlpExport {
    OtlpExport::from_env("mailer").unwrap().with_metrics().unwrap()
}

#[test]
fn spans_and_final_counts_arrive_whatever_features_other_crates_turn_on() {
    let (spans, metrics) = exported([0, 0], &[], || {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let (outcome, log) = runtime.block_on(async { run_three_tasks(with_metrics()) });
        assert!(outcome.is_ok() && !log.contains("WARN"), "{outcome:?}\n{log}");
    });
    assert!(spans.contains(&"request".to_owned()), "{spans:?}");
    let find = |name| metrics.iter().rfind(|metric| metric.name == name).unwrap();
    let Some(Data::Sum(completed)) = &find("executor.completed_tasks").data else { panic!() };
    assert_eq!(completed.data_points[0].value, Some(number_data_point::Value::AsInt(3)));
    let Some(Data::Histogram(run)) = &find("executor.run").data else { panic!() };
    assert_eq!((run.data_points[0].count, &*find("executor.run").unit), (3, "s"));
    assert_eq!(run.data_points[0].explicit_bounds, crewpool::export::histogram_buckets());
}

#[test]
fn metrics_are_sent_only_on_request() {
    for variable in [("UNASKED", "1"), ("OTEL_METRICS_EXPORTER", "none")] {
        let (spans, metrics) = exported([0, 0], &[variable], || {
            let otlp = match env::var_os("UNASKED") {
                Some(_) => OtlpExport::from_env("mailer").unwrap(),
                None => with_metrics(),
            };
            run_three_tasks(otlp).0.unwrap();
        });
        assert!(!spans.is_empty() && metrics.is_empty(), "{variable:?}");
    }
}

#[test]
fn a_partial_success_is_logged_and_fails_the_shutdown() {
    for (rejected, expected) in [([2, 0], "rejected 2 spans"), ([0, 5], "rejected 5 metric points")]
    {
        let variables = [("EXPECTED", expected), ("OTEL_BSP_SCHEDULE_DELAY", "3600000")];
        let (spans, _) = exported(rejected, &variables, || {
            let (outcome, log) = run_three_tasks(with_metrics());
            for report in [outcome.unwrap_err().to_string(), log] {
                assert!(report.contains(&env::var("EXPECTED").unwrap()), "{report}");
                assert!(report.contains(r#""over\nquota""#), "{report}");
            }
        });
        assert_eq!(spans.iter().filter(|name| *name == "request").count(), 1);
    }
}

#[test]
fn a_collector_that_never_answers_is_an_error_with_its_source() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1/metrics", silent.local_addr().unwrap());
    let variables = [
        ("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", &*url),
        ("OTEL_EXPORTER_OTLP_METRICS_TIMEOUT", "100"),
    ];
    exported([0, 0], &variables, || {
        let error = run_three_tasks(with_metrics()).0.unwrap_err();
        assert!(error.to_string().contains("the last metric points were not exported"), "{error}");
        assert!(error.source().unwrap().is::<opentelemetry_sdk::error::OTelSdkError>());
    });
}
