//! Runs every query of the dashboards, as Grafana would, on a real Prometheus that scrapes real pools.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use crewpool_stacks::Stack;
use serde_json::Value;

use crate::expected::{ALERTS, BLANKS, DIAGNOSES, HEADLINES, READINGS, STATUSES, about};
use crate::files::{alert_rules, dashboards, items, panels, string, yaml};
use crate::prometheus::{Prometheus, Series, Target};
use crate::workload::{self, Instance, SLOWER};

const TABLES: [&str; 2] = ["Pools, worst first", "Instances, worst first"];
const SECOND: Duration = Duration::from_secs(1);

/// A panel's query or an annotation's.
struct Query {
    title: String,
    /// A legend's template or a column's heading. A stat has none.
    legend: String,
    expr: String,
    needs_buckets: bool,
}

fn queries() -> Vec<Query> {
    let mut all = Vec::new();
    let mut add = |title: &Value, legend: &Value, query: &Value| {
        let [title, legend, expr] = [title, legend, &query["expr"]].map(|v| string(v).to_owned());
        all.push(Query { title, legend, expr, needs_buckets: query["format"] == "heatmap" });
    };
    for dashboard in &dashboards() {
        for panel in panels(dashboard) {
            let headings = &panel["transformations"][1]["options"]["renameByName"];
            for target in items(&panel["targets"]) {
                let heading = headings.get(format!("Value #{}", string(&target["refId"])));
                add(&panel["title"], heading.unwrap_or(&target["legendFormat"]), target);
            }
        }
        for annotation in items(&dashboard["annotations"]["list"]) {
            add(&annotation["name"], &annotation["textFormat"], annotation);
        }
    }
    all
}

fn interpolate(expr: &str, instances: &str, pool: &str) -> String {
    let variables = [
        ("$job", "workload"),
        ("$instance", instances),
        ("$pool", pool),
        ("$task", ".*"),
        ("$__rate_interval", "15s"),
        ("$__interval", "15s"),
    ];
    variables.iter().fold(expr.to_owned(), |expr, (name, value)| expr.replace(name, value))
}

fn legend_of(template: &str, series: &Series) -> String {
    let labels = series.labels.iter();
    labels.fold(template.to_owned(), |text, (key, value)| {
        text.replace(&format!("{{{{{key}}}}}"), value)
    })
}

/// Reads the dashboards as a person would, and notes what is not as expected.
struct Reader<'a> {
    prometheus: &'a Prometheus,
    queries: &'a [Query],
    /// The value of the `instance` variable.
    instances: &'a str,
    /// The queries that gave an expected value other than 0.
    provoked: BTreeSet<usize>,
    faults: Vec<String>,
}

impl<'a> Reader<'a> {
    fn new(prometheus: &'a Prometheus, queries: &'a [Query], instances: &'a str) -> Self {
        Self { prometheus, queries, instances, provoked: BTreeSet::new(), faults: Vec::new() }
    }

    /// Each value that the panel shows under this legend for this pool, with its query's index.
    fn read(&self, title: &str, legend: &str, pool: &str) -> Vec<(usize, f64)> {
        let legend = legend.replace("{{instance}}", self.instances);
        let candidates = self.queries.iter().enumerate().filter(|(_, query)| {
            query.title == title && (query.legend == legend || query.legend.contains("{{"))
        });
        let mut shown = Vec::new();
        for (index, query) in candidates {
            for series in self.prometheus.query(&interpolate(&query.expr, self.instances, pool)) {
                let of_pool = series.labels.get("name").is_none_or(|name| name == pool);
                if of_pool && legend_of(&query.legend, &series) == legend {
                    shown.push((index, series.value()));
                }
            }
        }
        shown
    }

    fn expect(&mut self, title: &str, legend: &str, pool: &str, range: &RangeInclusive<f64>) {
        match self.read(title, legend, pool)[..] {
            [(index, value)] if range.contains(&value) => {
                self.provoked.extend((value != 0.0).then_some(index));
            }
            ref shown => self.fault(title, legend, pool, &format!("{shown:?}, not {range:?}")),
        }
    }

    fn expect_headline(&mut self, name: &str, pool: &str, range: &RangeInclusive<f64>) {
        self.expect(name, "", pool, range);
        for table in TABLES {
            self.expect(table, name, pool, range);
        }
    }

    fn fault(&mut self, title: &str, legend: &str, pool: &str, what: &str) {
        self.faults.push(format!("{title} / {legend} for {pool} on {} => {what}", self.instances));
    }

    /// Every panel, for one instance.
    fn read_everything(mut self, has_buckets: bool) -> Vec<String> {
        let queries = self.queries;
        let applies = |query: &Query| has_buckets || !query.needs_buckets;
        for (name, pool, range) in HEADLINES {
            self.expect_headline(name, pool, range);
        }
        for (pool, status) in STATUSES {
            self.expect_headline("Status", pool, &values_shown_as("Status", status));
        }
        for (pool, diagnosis) in DIAGNOSES {
            self.expect_headline("Diagnosis", pool, &values_shown_as("Diagnosis", diagnosis));
        }
        for (title, legend, pool, range) in READINGS {
            if queries.iter().filter(|query| query.title == *title).all(applies) {
                self.expect(title, legend, pool, range);
            }
        }
        for (title, legend, pool) in BLANKS {
            assert!(
                queries.iter().any(|query| query.title == *title),
                "no panel is titled {title}"
            );
            if let [(_, value), ..] = self.read(title, legend, pool)[..] {
                self.fault(title, legend, pool, &format!("{value}, not blank"));
            }
        }
        for (index, query) in queries.iter().enumerate() {
            // That takes a cgroup with a quota, which a test cannot count on making.
            if applies(query) && query.legend != "throttled" && !self.provoked.contains(&index) {
                self.fault(&query.title, &query.legend, "any pool", "nothing provoked it");
            }
        }
        self.faults
    }
}

/// The values that the panel turns into this text.
fn values_shown_as(title: &str, status: &str) -> RangeInclusive<f64> {
    let [_, pool] = dashboards();
    let panel = panels(&pool).find(|panel| panel["title"] == title).unwrap();
    let mut mappings = items(&panel["fieldConfig"]["defaults"]["mappings"]).iter();
    let mapping = mappings.find(|mapping| mapping["options"]["result"]["text"] == status);
    let range = &mapping.unwrap_or_else(|| panic!("no status reads {status:?}"))["options"];
    range["from"].as_f64().unwrap()..=range["to"].as_f64().unwrap()
}

/// The known workload, on the instances that export buckets, on the other, and on all of them.
fn known_values(
    prometheus: &Prometheus,
    queries: &[Query],
    addresses: &[String; 3],
) -> Vec<String> {
    let [first, second, summaries] = addresses;
    let both = format!("{first}|{second}");
    // Of 40 tasks a second, 15 take 300 ms. A histogram interpolates in their bucket.
    let from_buckets = 0.25 + 0.25 * (0.99 * 40.0 - 25.0) / 15.0;
    let mut faults = Vec::new();
    for (instances, count, p99) in
        [(&*both, 2.0, from_buckets), (summaries, 1.0, 0.3), (".+", 3.0, from_buckets)]
    {
        let mut reader = Reader::new(prometheus, queries, instances);
        for (title, legend, value) in
            [("Throughput", "", 40.0 * count), ("Utilisation", "", 0.5), ("Run time", "p99", p99)]
        {
            reader.expect(title, legend, "steady", &(value * 0.95..=value * 1.05));
        }
        faults.append(&mut reader.faults);
    }

    // One instance runs 40 tasks a second of 60 ms, the other 2 of 600 ms. Averaging their own
    // percentiles would give a p90 near 0.5 s, and their own utilisations 0.35.
    let mut reader = Reader::new(prometheus, queries, &both);
    reader.expect("Run time", "p90", "uneven", &(0.05..=0.1));
    reader.expect("Run time", "p99", "uneven", &(0.5..=1.0));
    reader.expect("Utilisation", "", "uneven", &about((2.4 + 1.2) / (24.0 + 2.0)));
    faults.append(&mut reader.faults);
    faults
}

fn no_query_gives_nan_or_a_constant(prometheus: &Prometheus, queries: &[Query], since: SystemTime) {
    for Query { title, legend, expr, .. } in queries {
        let nobody = prometheus.query(&interpolate(expr, "no-such-instance", "steady"));
        assert_eq!(nobody, [], "{title} / {legend} has a value with nothing to measure");

        let pools = STATUSES.iter().map(|(pool, _)| interpolate(expr, ".+", pool));
        for expr in pools.collect::<BTreeSet<_>>() {
            for series in prometheus.query_range(&expr, since, SystemTime::now(), 3 * SECOND) {
                let sane =
                    series.points.iter().all(|&(_, value)| value.is_finite() && value >= 0.0);
                assert!(sane, "{title} / {legend}: {expr} gave {series:?}");
            }
        }
    }
}

fn variables_list_the_workload(prometheus: &Prometheus, addresses: &[String; 3]) {
    for dashboard in dashboards() {
        let variables = items(&dashboard["templating"]["list"]).iter();
        for variable in variables.filter(|variable| variable["type"] == "query") {
            let query = interpolate(string(&variable["query"]), ".+", "steady");
            let arguments = query.strip_prefix("label_values(").and_then(|q| q.strip_suffix(')'));
            let (selector, label) = arguments.unwrap().rsplit_once(", ").unwrap();
            let mut expected = match string(&variable["name"]) {
                "job" => vec!["workload"],
                "instance" => addresses.iter().map(String::as_str).collect(),
                "pool" => STATUSES.iter().map(|(pool, _)| *pool).collect(),
                "task" => vec!["(unnamed)", "resize", "thumbnail"],
                other => panic!("nothing is expected of the variable {other}"),
            };
            expected.sort_unstable();
            assert_eq!(prometheus.label_values(label, selector), expected);
        }
    }
}

/// The rules' own tests use made-up series. This shows that their conditions match real ones.
fn alerts_match_real_series(prometheus: &Prometheus, count: usize) {
    for rule in alert_rules() {
        let (_, pool) = ALERTS.iter().find(|(alert, _)| rule["alert"] == *alert).expect("a pool");
        let found = prometheus.query(string(&rule["expr"]));
        let instances = |pool| found.iter().filter(|series| series.labels["name"] == pool).count();
        assert_eq!([*pool, "steady", "idle"].map(instances), [count, 0, 0], "{}", rule["alert"]);
    }
}

fn the_autoscaler_adds_up_each_instances_load(prometheus: &Prometheus) {
    let scaler = yaml("deploy/kubernetes/scaled-object.yaml");
    let query = string(&scaler["spec"]["triggers"][0]["metadata"]["query"]);
    let load = |pools: &str| {
        let only = format!(r#"name=~"{pools}""#);
        prometheus.value(&query.replace(r#"namespace="crewpool", job="mail-service""#, &only))
    };
    // On each of three instances, one thread is busy and one task waits for it.
    assert!(about(6.0).contains(&load("hung|steady|paused|draining|finished").unwrap()));
    assert_eq!(load("idle"), Some(0.0));
}

/// Returns once each instance has shown every condition of the workload.
fn scrape(instances: &[Instance]) -> Prometheus {
    let targets =
        instances.iter().map(|instance| Target::new("workload", instance.address, 2 * SECOND));
    let prometheus = Prometheus::start(&Vec::from_iter(targets));
    prometheus.wait_for("a pool to stall on every instance", 120 * SECOND, |prometheus| {
        let stalled = prometheus.query(r#"executor_queue_oldest_seconds{name="hung"} > 31"#);
        (stalled.len() == instances.len()).then_some(())
    });
    prometheus
}

/// A hiccup of the machine spoils a rate for one window, so this reads again until each check has passed once.
#[track_caller]
fn until_no_faults(read: impl Fn() -> Vec<String>) {
    let check = |fault: &String| fault.split_once(" => ").unwrap().0.to_owned();
    let (deadline, mut faults) = (Instant::now() + 90 * SECOND, read());
    while !faults.is_empty() {
        assert!(Instant::now() < deadline, "{}", faults.join("\n"));
        let failed = BTreeSet::from_iter(faults.iter().map(check));
        faults = read();
        faults.retain(|fault| failed.contains(&check(fault)));
    }
}

/// An unoptimised instance takes a fifth of a core, and its rates are wrong once the cores are full.
static CORES: Mutex<()> = Mutex::new(());
const INSTANCES_AT_ONCE: usize = 3;

#[test]
#[ignore = "needs prometheus on PATH, and takes about two minutes"]
fn every_stack_shows_what_the_bundled_endpoint_does() {
    workload::run_if_this_is_an_instance();
    let _cores = CORES.lock();
    // The next test reads these two.
    let is_left_out = |stack: &Stack| matches!(stack, Stack::Bundled | Stack::Summaries);
    let stacks = Vec::from_iter(Stack::ALL.into_iter().filter(|stack| !is_left_out(stack)));
    for stacks in stacks.chunks(INSTANCES_AT_ONCE) {
        let instances = Vec::from_iter(stacks.iter().map(|it| Instance::start(&format!("{it:?}"))));
        let (prometheus, queries) = (scrape(&instances), queries());
        for (stack, instance) in stacks.iter().zip(&instances) {
            let address = instance.address.to_string();
            println!("{stack:?} is {address}");
            until_no_faults(|| Reader::new(&prometheus, &queries, &address).read_everything(true));
        }
        alerts_match_real_series(&prometheus, instances.len());
    }
}

#[test]
#[ignore = "needs prometheus on PATH, and takes about a minute"]
fn every_query_shows_what_the_workload_provoked() {
    workload::run_if_this_is_an_instance();
    let _cores = CORES.lock();
    let started = SystemTime::now();
    let instances = ["Bundled", &format!("Bundled{SLOWER}"), "Summaries"].map(Instance::start);
    let addresses = instances.each_ref().map(|instance| instance.address.to_string());
    let (prometheus, queries) = (scrape(&instances), queries());
    let with_buckets = prometheus.label_values("instance", "executor_run_seconds_bucket");
    assert!(with_buckets.len() == 2 && !with_buckets.contains(&addresses[2]), "{with_buckets:?}");

    until_no_faults(|| {
        let mut faults = known_values(&prometheus, &queries, &addresses);
        faults.extend(Reader::new(&prometheus, &queries, &addresses[0]).read_everything(true));
        faults.extend(Reader::new(&prometheus, &queries, &addresses[2]).read_everything(false));
        faults
    });

    let ranks: Vec<_> =
        STATUSES.iter().map(|(_, text)| *values_shown_as("Status", text).start()).collect();
    assert!(ranks.is_sorted_by(|worse, better| worse >= better), "{ranks:?}");
    no_query_gives_nan_or_a_constant(&prometheus, &queries, started);
    variables_list_the_workload(&prometheus, &addresses);
    alerts_match_real_series(&prometheus, instances.len());
    the_autoscaler_adds_up_each_instances_load(&prometheus);
}
