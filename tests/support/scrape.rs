//! Fetching the bundled endpoint and reading the Prometheus text format.

#![allow(dead_code, reason = "each test binary uses a part of it")]

use std::collections::BTreeMap;
use std::time::Duration;

use crewpool::MetricsEndpoint;
use ureq::http::Response;

pub fn start_endpoint() -> MetricsEndpoint {
    MetricsEndpoint::builder().listen("127.0.0.1:0").start().unwrap()
}

pub fn get(endpoint: &MetricsEndpoint, path: &str) -> Response<String> {
    let request = ureq::get(format!("http://{}{path}", endpoint.local_addr()));
    let settings = request.header("X-Prometheus-Scrape-Timeout-Seconds", "10").config().proxy(None);
    let request =
        settings.http_status_as_error(false).timeout_global(Some(Duration::from_secs(60))).build();
    request.call().unwrap().map(|mut body| body.read_to_string().unwrap())
}

/// Each series, as it is written, with its value.
#[derive(Debug)]
pub struct Scrape(pub BTreeMap<String, f64>);

impl Scrape {
    pub fn of(endpoint: &MetricsEndpoint) -> Self {
        let response = get(endpoint, "/metrics");
        assert_eq!(response.status(), 200);
        Self::parse(response.body())
    }

    pub fn parse(text: &str) -> Self {
        let mut all = BTreeMap::new();
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (series, value) = line.rsplit_once(' ').unwrap();
            assert!(
                all.insert(series.to_owned(), value.parse().unwrap()).is_none(),
                "{series} appears twice"
            );
        }
        Self(all)
    }

    /// The values of the series of `metric` that have all these labels, given as they are written.
    pub fn values(&self, metric: &str, labels: &[(&str, &str)]) -> Vec<f64> {
        let matches = |series: &str| {
            series.split('{').next() == Some(metric)
                && labels.iter().all(|(key, value)| series.contains(&format!("{key}=\"{value}\"")))
        };
        self.0.iter().filter(|(series, _)| matches(series)).map(|(_, value)| *value).collect()
    }

    /// Their sum. There must be at least one.
    #[track_caller]
    pub fn sum(&self, metric: &str, labels: &[(&str, &str)]) -> f64 {
        let values = self.values(metric, labels);
        assert!(!values.is_empty(), "no {metric} with {labels:?} in {self:#?}");
        values.iter().sum()
    }

    /// Checks metrics of one pool, each written like `rejected_tasks_total policy=abort`.
    #[track_caller]
    pub fn expect(&self, pool: &str, expected: &[(&str, u32)]) {
        for &(series, value) in expected {
            let mut words = series.split(' ');
            let metric = format!("executor_{}", words.next().unwrap());
            let labels: Vec<_> =
                words.map(|label| label.split_once('=').unwrap()).chain([("name", pool)]).collect();
            assert_eq!(self.sum(&metric, &labels), f64::from(value), "{series} of {pool}");
        }
    }
}
