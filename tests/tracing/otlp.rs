//! Traces as they arrive through the real OTLP exporter.

use std::thread;
use std::time::{Duration, Instant};

use crewpool::{OtlpExport, RejectionPolicy, ThreadPoolExecutor};
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use tracing::{field, info_span};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry;

use crate::capture::Capture;
use crate::collector::{attribute, exported_by, has_arrived};
use crate::spans::without_crewpool;
use crate::support::{eventually, hold, one_thread};

const EXPORT_SOON: (&str, &str) = ("OTEL_BSP_SCHEDULE_DELAY", "10");
const EXPORT_ONLY_WHEN_FLUSHED: (&str, &str) = ("OTEL_BSP_SCHEDULE_DELAY", "3600000");

fn install() -> OtlpExport {
    let otlp = OtlpExport::from_env("mailer").unwrap();
    registry().with(otlp.layer()).init();
    otlp
}

fn seconds(span: &Span) -> f64 {
    (span.end_time_unix_nano - span.start_time_unix_nano) as f64 / 1e9
}

fn number(span: &Span, key: &str) -> f64 {
    attribute(&span.attributes, key).parse().unwrap()
}

#[track_caller]
fn assert_child(child: &Span, parent: &Span) {
    assert_eq!(
        (&child.trace_id, &child.parent_span_id),
        (&parent.trace_id, &parent.span_id),
        "{}",
        child.name
    );
}

/// A 10 ms request whose task waits 200 ms, and until the request has reached the collector.
/// Then a task that is submitted outside any span.
fn request_with_a_late_task(otlp: OtlpExport) {
    let pool = one_thread("io", 4).build().unwrap();
    let held = hold(&pool);
    let started = Instant::now();
    let request = info_span!("request", at_most_seconds = field::Empty);
    request.in_scope(|| {
        pool.task().name("late").execute(|| info_span!("own").in_scope(|| ())).unwrap();
        thread::sleep(Duration::from_millis(10));
    });
    request.record("at_most_seconds", started.elapsed().as_secs_f64());
    drop(request);
    pool.execute(|| info_span!("unrelated").in_scope(|| ())).unwrap();

    thread::sleep(Duration::from_millis(200));
    eventually("the request is exported while its task waits", || has_arrived("request"));
    drop(held);
    pool.close();
    otlp.shutdown().unwrap();
}

#[track_caller]
fn assert_true_duration(request: &Span) {
    assert!(
        (0.010..number(request, "at_most_seconds") + 0.001).contains(&seconds(request)),
        "{request:?}"
    );
}

#[test]
fn a_request_keeps_its_duration_and_is_exported_before_its_task_runs() {
    let received = exported_by(&[EXPORT_SOON], || request_with_a_late_task(install()));
    let [request, task, own, unrelated] =
        ["request", "late", "own", "unrelated"].map(|name| received.span(name));
    assert_child(&task, &request);
    assert_child(&own, &task);
    assert_ne!(unrelated.trace_id, request.trace_id);
    assert_true_duration(&request);
    assert!(number(&task, "queue_wait_seconds") > 0.2 && seconds(&task) > 0.2, "{task:?}");
    assert_eq!(
        ["pool", "outcome"].map(|key| attribute(&task.attributes, key)),
        ["io", "completed"]
    );
    assert_eq!(received.services(), ["mailer"]);
}

#[test]
fn the_users_spans_stay_in_the_trace_however_crewpools_are_filtered_out() {
    for filter in ["global", "on the only layer", "on one layer of two"] {
        let received = exported_by(&[EXPORT_SOON, ("FILTER", filter)], || {
            let otlp = OtlpExport::from_env("mailer").unwrap();
            match &*std::env::var("FILTER").unwrap() {
                "global" => registry().with(otlp.layer()).with(without_crewpool()).init(),
                "on the only layer" => {
                    registry().with(otlp.layer().with_filter(without_crewpool())).init()
                }
                _ => registry()
                    .with(otlp.layer().with_filter(without_crewpool()))
                    .with(Capture::default())
                    .init(),
            }
            request_with_a_late_task(otlp);
        });
        assert_eq!(received.spans().len(), 3, "{filter}");
        assert_child(&received.span("own"), &received.span("request"));
        assert_true_duration(&received.span("request"));
        assert!(received.span("unrelated").parent_span_id.is_empty(), "{filter}");
    }
}

#[test]
fn every_fate_of_a_task_is_in_its_requests_trace() {
    let received = exported_by(&[], || {
        let _otlp = install();
        let pool =
            one_thread("io", 1).rejection_policy(RejectionPolicy::DiscardOldest).build().unwrap();
        let _held = hold(&pool);
        let _request = info_span!("request").entered();
        pool.task().name("cancelled").submit(|| ()).unwrap().cancel();
        pool.task().name("evicted").execute(|| ()).unwrap();
        pool.task().name("panicked").execute(|| panic!("no disk")).unwrap();
        pool.reconfigure(|config| config.rejection_policy = RejectionPolicy::CallerRuns).unwrap();
        pool.task().name("completed").execute(|| ()).unwrap();
        info_span!("afterwards").in_scope(|| ());
    });
    let request = received.span("request");
    for outcome in ["cancelled", "evicted", "panicked", "completed"] {
        assert_child(&received.span(outcome), &request);
        assert_eq!(attribute(&received.span(outcome).attributes, "outcome"), outcome);
    }
    assert_child(&received.span("afterwards"), &request);
    let status = received.span("panicked").status.unwrap();
    assert_eq!((status.code(), &*status.message), (StatusCode::Error, "no disk"));
    assert_eq!(received.span("completed").status.unwrap_or_default().code(), StatusCode::Unset);
}

#[test]
fn a_linked_task_has_its_own_trace_that_points_to_the_request() {
    let received = exported_by(&[], || {
        let _otlp = install();
        let pool = one_thread("io", 1).build().unwrap();
        let task = pool.task().name("reindex").linked_trace();
        info_span!("request")
            .in_scope(|| task.execute(|| info_span!("own").in_scope(|| ())).unwrap());
    });
    let [request, task, own] = ["request", "reindex", "own"].map(|name| received.span(name));
    assert!(task.trace_id != request.trace_id && task.parent_span_id.is_empty());
    let links: Vec<_> = task.links.iter().map(|link| (&link.trace_id, &link.span_id)).collect();
    assert_eq!(links, [(&request.trace_id, &request.span_id)]);
    assert_child(&own, &task);
}

#[test]
fn a_running_task_tells_its_trace_id() {
    let received = exported_by(&[], || {
        let _otlp = install();
        let pool = one_thread("io", 1).build().unwrap();
        let request = info_span!("request", told = field::Empty).entered();
        let _held = hold(&pool);
        request.record("told", pool.running_tasks()[0].trace_id.as_deref());
    });
    let request = received.span("request");
    let trace_id: String = request.trace_id.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(attribute(&request.attributes, "told"), trace_id);
    assert_eq!(attribute(&received.span("held").attributes, "trace_id"), trace_id);
}

#[test]
fn no_span_is_lost_when_main_returns_with_a_backlog() {
    let received = exported_by(&[EXPORT_ONLY_WHEN_FLUSHED], || {
        let _otlp = install();
        let pool =
            ThreadPoolExecutor::builder("io").max_threads(2).unbounded_queue().build().unwrap();
        let _held = [hold(&pool), hold(&pool)];
        (0..3000).for_each(|_| pool.execute(|| ()).unwrap());
    });
    assert_eq!(received.spans().len(), 3002);
}

#[test]
fn it_starts_and_flushes_inside_tokio() {
    let received = exported_by(&[EXPORT_ONLY_WHEN_FLUSHED], || {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let otlp = install();
            let pool = one_thread("io", 1).build().unwrap();
            info_span!("request")
                .in_scope(|| pool.task().name("awaited").submit(|| ()))
                .unwrap()
                .await
                .unwrap();
            pool.close_async().await;
            otlp.shutdown().unwrap();
        });
    });
    assert_child(&received.span("awaited"), &received.span("request"));
}

#[test]
fn the_standard_variables_are_followed() {
    for (variable, services) in [
        (("OTEL_SERVICE_NAME", "renamed"), &["renamed"][..]),
        (("OTEL_SERVICE_NAME", ""), &["mailer"]),
        (("OTEL_RESOURCE_ATTRIBUTES", "service.name=listed,team=a"), &["listed"]),
        (("OTEL_EXPORTER_OTLP_ENDPOINT", "http://{}/"), &["mailer"]),
        (("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"), &["mailer"]),
        (("OTEL_TRACES_SAMPLER", "always_off"), &[]),
        (("OTEL_SDK_DISABLED", "TRUE"), &[]),
        (("OTEL_TRACES_EXPORTER", "none"), &[]),
    ] {
        let received = exported_by(&[variable], || {
            let otlp = install();
            info_span!("request").in_scope(|| ());
            otlp.shutdown().unwrap();
        });
        assert_eq!(received.services(), services, "{variable:?}");
    }
}

#[test]
fn a_variable_that_cannot_work_is_named() {
    for (name, value) in [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "{}"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://{}/a b"),
    ] {
        exported_by(&[(name, value), ("CULPRIT", name)], || {
            let error = OtlpExport::from_env("mailer").unwrap_err().to_string();
            assert!(error.contains(&std::env::var("CULPRIT").unwrap()), "{error}");
        });
    }
}

#[test]
fn spans_that_the_collector_refuses_are_an_error() {
    exported_by(
        &[EXPORT_ONLY_WHEN_FLUSHED, ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://{}/elsewhere")],
        || {
            let otlp = install();
            info_span!("request").in_scope(|| ());
            let error = otlp.shutdown().unwrap_err().to_string();
            assert!(error.contains("were not exported"), "{error}");
        },
    );
}

#[test]
fn baggage_outlasts_a_linked_trace_and_the_cuts_of_a_long_chain() {
    use opentelemetry::baggage::BaggageExt;
    use opentelemetry::{Context, KeyValue};

    fn step(pool: ThreadPoolExecutor, left: u32, seen: std::sync::mpsc::Sender<Option<String>>) {
        seen.send(Context::current().baggage().get("tenant").map(ToString::to_string)).unwrap();
        if left > 0 {
            pool.clone().execute(move || step(pool, left - 1, seen)).unwrap();
        }
    }
    exported_by(&[], || {
        let (otlp, pool) = (install(), one_thread("io", 4).build().unwrap());
        let (own, (seen, all_seen)) = (pool.clone(), std::sync::mpsc::channel());
        let _attached = Context::current_with_baggage([KeyValue::new("tenant", "acme")]).attach();
        info_span!("request").in_scope(|| {
            pool.task().linked_trace().execute(move || step(own, 19, seen)).unwrap();
        });
        assert_eq!(Vec::from_iter(all_seen), vec![Some("acme".to_owned()); 20]);
        pool.close();
        otlp.shutdown().unwrap();
    });
}
