//! The committed dashboards, alert rules and deployment files, checked against the real library.

mod checklist;
mod deployment;
mod expected;
mod files;
mod live;
mod metric_names;
#[path = "../../support/prometheus.rs"]
mod prometheus;
mod workload;
