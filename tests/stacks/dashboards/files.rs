//! Reads the files under test.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub fn path(relative: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(relative)
}

pub fn text(file: impl AsRef<Path>) -> String {
    let file = path(file);
    fs::read_to_string(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

pub fn yaml(file: &str) -> Value {
    serde_saphyr::from_str(&text(file)).unwrap()
}

/// The files directly in `folder` that have this extension.
pub fn list(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(path(folder)).unwrap().map(|entry| entry.unwrap().path());
    entries.filter(|file| file.extension().is_some_and(|found| found == extension)).collect()
}

/// The elements of a list that may be missing.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A string that may be missing.
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub const DASHBOARDS: [&str; 2] = ["dashboards/overview.json", "dashboards/pool.json"];

pub fn dashboards() -> [Value; 2] {
    DASHBOARDS.map(|file| serde_json::from_str(&text(file)).unwrap())
}

/// Every panel but the row headings, also those inside a collapsed row.
pub fn panels(dashboard: &Value) -> impl Iterator<Item = &Value> {
    let all = items(&dashboard["panels"]).iter();
    all.flat_map(|panel| items(&panel["panels"]).iter().chain([panel]))
        .filter(|panel| panel["type"] != "row")
}

pub fn alert_rules() -> Vec<Value> {
    let file = yaml("deploy/prometheus/alerts.yaml");
    items(&file["groups"]).iter().flat_map(|group| items(&group["rules"])).cloned().collect()
}

/// Each metric name in `text`, with what follows it.
pub fn metrics_in(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.match_indices("executor_").filter(move |&(at, _)| !text[..at].ends_with(in_name)).map(
        move |(at, _)| {
            let rest = &text[at..];
            rest.split_at(rest.find(|c| !in_name(c)).unwrap_or(rest.len()))
        },
    )
}
