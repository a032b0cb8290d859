//! Every series of every stack, against the text that the bundled endpoint serves.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use crewpool::export::MetricsCollector;
use crewpool::{RejectionPolicy, ThreadPoolExecutor};
use crewpool_stacks::Stack;

use crate::own_process::own_process;
use crate::support::{PATIENCE, hold, one_thread, panic_quietly};

/// These follow the clock, so two readings differ.
const MOVING: [&str; 2] = ["executor_busy_threads", "executor_utilization_ratio"];

type Series = BTreeMap<(String, Vec<String>), f64>;

/// Stacks differ in the order of labels and in how they write a number.
fn parse(text: &str) -> Series {
    let lines = text.lines().filter(|line| line.starts_with("executor_"));
    Series::from_iter(lines.map(|line| {
        let (name, rest) = line.split_once('{').unwrap();
        let (labels, value) = rest.rsplit_once("\"} ").unwrap();
        let labels = labels.split("\",").filter(|label| !label.starts_with("otel_scope_"));
        let mut labels = Vec::from_iter(labels.map(|label| match label.strip_prefix("le=\"") {
            Some(bound) => format!("le={}", bound.parse::<f64>().unwrap()),
            None => label.to_owned(),
        }));
        labels.sort();
        let value = if MOVING.contains(&name) { 0.0 } else { value.parse().unwrap() };
        ((name.to_owned(), labels), value)
    }))
}

fn scrape(address: SocketAddr) -> Series {
    let request = ureq::get(format!("http://{address}/metrics")).config().proxy(None).build();
    parse(&request.call().unwrap().body_mut().read_to_string().unwrap())
}

fn pools_at_rest() -> [ThreadPoolExecutor; 2] {
    let io = one_thread("io", 1).rejection_policy(RejectionPolicy::Abort).build().unwrap();
    for (name, millis) in [("quick", 0), ("quick", 0), ("slow", 3), ("a\\b \"é\"\n{c}", 0)] {
        let nap = move || std::thread::sleep(Duration::from_millis(millis));
        io.task().name(name).submit(nap).unwrap().join().unwrap();
    }
    let held = hold(&io);
    let queued = io.task().name("slow").submit(|| ()).unwrap();
    assert!(io.execute(|| ()).is_err() && queued.cancel());
    drop(held);
    io.submit_timeout(panic_quietly, PATIENCE).unwrap().join().unwrap_err();

    one_thread("closed", 3).build().unwrap().submit(|| ()).unwrap().join().unwrap();
    let unbounded = one_thread("unbounded", 0).unbounded_queue().build().unwrap();
    unbounded.submit(|| ()).unwrap().join().unwrap();
    [io, unbounded]
}

fn has_the_same_series(stack: Stack) {
    let address = stack.serve();
    let _pools = pools_at_rest();
    let deadline = Instant::now() + PATIENCE;
    loop {
        let (mut shown, mut expected) = (scrape(address), parse(&crewpool::render_metrics()));
        assert!(expected.len() > 500 && expected.values().any(|value| value.is_infinite()));
        if stack == Stack::OpenTelemetry {
            // Its SDK leaves out a value that is not finite.
            expected.retain(|_, value| value.is_finite());
        }
        expected.retain(|series, value| {
            shown.remove(series).is_none_or(|it| it != *value && (it - *value).abs() > 1e-9)
        });
        if expected.is_empty() && shown.is_empty() {
            return;
        }
        assert!(Instant::now() < deadline, "wrong or missing: {expected:#?}\nextra: {shown:#?}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[test]
fn the_bundled_endpoint() {
    own_process(|| has_the_same_series(Stack::Bundled));
}

#[test]
fn a_recorder_on_metrics_0_25() {
    own_process(|| has_the_same_series(Stack::Metrics));
}

#[test]
fn axum_prometheus_on_metrics_0_24() {
    own_process(|| has_the_same_series(Stack::AxumPrometheus));
}

#[test]
fn the_prometheus_crate() {
    own_process(|| {
        has_the_same_series(Stack::Prometheus);
        assert!(prometheus::register(Box::new(MetricsCollector::new())).is_err());
    });
}

#[test]
fn the_prometheus_client_crate() {
    own_process(|| has_the_same_series(Stack::PrometheusClient));
}

#[test]
fn opentelemetry_through_its_prometheus_exporter() {
    own_process(|| has_the_same_series(Stack::OpenTelemetry));
}
