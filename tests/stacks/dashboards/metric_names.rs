//! Nothing that users read or deploy may name a metric that a scrape does not have.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crewpool::diagnosis::Cause;
use crewpool::{MetricsEndpoint, ThreadPoolExecutor};

use crate::files::{DASHBOARDS, list, metrics_in, text};

fn scrape() -> String {
    let any_port = std::net::SocketAddr::from(([127, 0, 0, 1], 0));
    let endpoint = MetricsEndpoint::builder().listen(any_port).start().unwrap();
    let pool = ThreadPoolExecutor::builder("names").build().unwrap();
    pool.submit(|| ()).unwrap().join().unwrap();
    let request = ureq::get(format!("http://{}/metrics", endpoint.local_addr()));
    request.config().proxy(None).build().call().unwrap().body_mut().read_to_string().unwrap()
}

/// The names in `text` that were not exported. `executor_queue_*` needs one that starts so.
fn unknown<'a>(text: &'a str, exported: &BTreeSet<&str>) -> Vec<&'a str> {
    let known = |name: &str| match name.ends_with('_') {
        true => exported.iter().any(|metric| metric.starts_with(name)),
        false => exported.contains(name),
    };
    metrics_in(text).map(|(name, _)| name).filter(|name| !known(name)).collect()
}

#[test]
fn dashboards_alerts_and_the_manual_name_only_exported_metrics() {
    let scrape = scrape();
    let exported = metrics_in(&scrape).map(|(name, _)| name).collect();

    let sample =
        "`executor_queued_tasks`, rate(executor_tasks_total[1m]), executor_pool_*, my_executor_x";
    assert_eq!(unknown(sample, &exported), ["executor_tasks_total"]);

    let mut files = Vec::from(DASHBOARDS.map(PathBuf::from));
    files.extend(list(".", "md"));
    files.extend(list("docs", "md"));
    files.extend(list("deploy/prometheus", "yaml"));
    files.extend(list("deploy/kubernetes", "yaml"));
    for file in files {
        assert_eq!(unknown(&text(&file), &exported), [""; 0], "in {}", file.display());
    }
}

#[test]
fn the_dashboards_and_the_manual_know_every_cause() {
    for cause in Cause::ALL {
        for file in DASHBOARDS {
            assert!(text(file).contains(&format!(r#"cause=\"{cause}\""#)), "{cause} in {file}");
        }
        for file in ["docs/diagnosis.md", "docs/runbooks.md"] {
            assert!(text(file).contains(&format!("| `{cause}` |")), "{cause} in {file}");
        }
    }
}
