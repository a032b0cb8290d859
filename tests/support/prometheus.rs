//! A real Prometheus on loopback, for tests. It must be on `PATH` (Debian: `apt install prometheus`).
//!
//! Include it with `#[path = "../support/prometheus.rs"] mod prometheus;`.

#![allow(dead_code, reason = "each test binary uses a part of it")]

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use tempfile::TempDir;

/// Something to scrape at `/metrics`. Targets of one job share the first one's interval.
#[derive(Clone, Debug)]
pub struct Target {
    pub job: String,
    pub address: SocketAddr,
    pub interval: Duration,
}

impl Target {
    pub fn new(job: &str, address: SocketAddr, interval: Duration) -> Self {
        Self { job: job.to_owned(), address, interval }
    }
}

/// One series of an answer. An instant query gives each series one point.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    pub labels: BTreeMap<String, String>,
    /// Seconds since the epoch, and the value.
    pub points: Vec<(f64, f64)>,
}

impl Series {
    /// The latest value.
    pub fn value(&self) -> f64 {
        self.points.last().expect("a series has a point").1
    }

    fn parse(series: &Value) -> Self {
        let point = |point: &Value| {
            let value = point[1].as_str().and_then(|text| text.parse().ok());
            point[0].as_f64().zip(value).expect("a time and a value")
        };
        let points = match series["values"].as_array() {
            Some(points) => points.iter().map(point).collect(),
            None => vec![point(&series["value"])],
        };
        Self { labels: serde_json::from_value(series["metric"].clone()).expect("labels"), points }
    }
}

/// A running server, killed on drop.
#[derive(Debug)]
pub struct Prometheus {
    process: Child,
    folder: TempDir,
    url: String,
}

impl Prometheus {
    /// Returns once the server answers queries, which may be before its first scrape.
    pub fn start(targets: &[Target]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("prometheus.yml"), configuration(targets).to_string())
            .unwrap();
        let process = Command::new("prometheus")
            .current_dir(&folder)
            .args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.format=json"])
            // With port 0 the log tells the port, and no other process can take it first.
            .args(["--web.listen-address=127.0.0.1:0", "--scrape.discovery-reload-interval=100ms"])
            .stdin(Stdio::null())
            .stderr(File::create(folder.path().join("log")).unwrap())
            .spawn()
            .expect("`prometheus` must be on PATH");
        let mut server = Self { process, folder, url: String::new() };
        let address =
            server.wait_for("Prometheus to be ready", Duration::from_secs(60), |server| {
                let log = server.log();
                let mut lines =
                    log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
                let listening = lines.find(|line| line["msg"] == "Listening on")?;
                log.contains("Server is ready").then_some(listening["address"].as_str()?.to_owned())
            });
        server.url = format!("http://{address}");
        server
    }

    /// Such as `http://127.0.0.1:40123`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// An instant query, now. A refused query panics with the server's reason.
    pub fn query(&self, expression: &str) -> Vec<Series> {
        series(self.api("query", &[("query", expression)]))
    }

    /// The value of a query that gives one series, or `None` if it gives none.
    pub fn value(&self, expression: &str) -> Option<f64> {
        let found = self.query(expression);
        assert!(found.len() <= 1, "{expression} gave several series: {found:?}");
        found.first().map(Series::value)
    }

    pub fn query_range(
        &self,
        expression: &str,
        start: SystemTime,
        end: SystemTime,
        step: Duration,
    ) -> Vec<Series> {
        let seconds =
            |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap().as_secs_f64().to_string();
        let (start, end, step) = (seconds(start), seconds(end), step.as_secs_f64().to_string());
        series(self.api(
            "query_range",
            &[("query", expression), ("start", &start), ("end", &end), ("step", &step)],
        ))
    }

    /// The values that `label` has among the series that `selector` matches.
    pub fn label_values(&self, label: &str, selector: &str) -> Vec<String> {
        serde_json::from_value(self.api(&format!("label/{label}/values"), &[("match[]", selector)]))
            .unwrap()
    }

    /// The `data` of any call under `/api/v1/`.
    pub fn api(&self, path: &str, parameters: &[(&str, &str)]) -> Value {
        let request = ureq::get(format!("{}/api/v1/{path}", self.url))
            .query_pairs(parameters.iter().copied());
        let settings = request.config().proxy(None).http_status_as_error(false);
        let mut response =
            settings.timeout_global(Some(Duration::from_secs(60))).build().call().unwrap();
        let mut answer: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
        assert_eq!(answer["status"], "success", "{path} {parameters:?}: {}", answer["error"]);
        answer["data"].take()
    }

    /// Polls until `check` gives something. Panics at the limit, naming `what`.
    #[track_caller]
    pub fn wait_for<T>(
        &self,
        what: &str,
        limit: Duration,
        mut check: impl FnMut(&Self) -> Option<T>,
    ) -> T {
        let started = Instant::now();
        loop {
            if let Some(found) = check(self) {
                return found;
            }
            assert!(
                started.elapsed() < limit,
                "waited {limit:?} for {what}; the server's log:\n{}",
                self.log()
            );
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// JSON is YAML, so the server reads this as it is.
fn configuration(targets: &[Target]) -> Value {
    let mut jobs = BTreeMap::<&str, (Duration, Vec<String>)>::new();
    for target in targets {
        jobs.entry(&target.job)
            .or_insert((target.interval, Vec::new()))
            .1
            .push(target.address.to_string());
    }
    let jobs = jobs.into_iter().map(|(job, (interval, addresses))| {
        json!({
            "job_name": job,
            "scrape_interval": format!("{}ms", interval.as_millis()),
            "static_configs": [{ "targets": addresses }],
        })
    });
    json!({ "scrape_configs": jobs.collect::<Vec<_>>() })
}

fn series(data: Value) -> Vec<Series> {
    if data["resultType"] == "scalar" {
        return vec![Series::parse(&json!({ "metric": {}, "value": data["result"] }))];
    }
    data["result"].as_array().expect("a list of series").iter().map(Series::parse).collect()
}
