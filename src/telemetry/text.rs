//! The Prometheus text format.

use std::fmt::{self, Write};

use super::families::{Families, cumulative_counts, histogram_buckets, seconds};
use super::metric::{Kind, Metric};
use super::reading::{Series, Value};

/// Every pool's metrics, as of now, in the Prometheus text format.
///
/// It needs no recorder, and its histograms are exact. Serve it from your own `/metrics` route, alone
/// or after your other metrics, as `text/plain; version=0.0.4`. A `metrics` recorder that the pools
/// [publish](crate::publish_metrics) to has these series already, so do not append them to its output.
///
/// ```
/// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
/// pool.submit(|| ())?.join()?;
/// assert!(crewpool::render_metrics().contains(r#"executor_completed_tasks_total{name="mail"} 1"#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub fn render_metrics() -> String {
    let mut text = String::new();
    write_families(&mut text, &Families::read()).expect("a String takes any text");
    text
}

fn write_families(out: &mut String, families: &Families) -> fmt::Result {
    let bounds = Vec::from_iter(histogram_buckets().iter().map(f64::to_string));
    for (metric @ Metric { name, help, .. }, all_series) in families.iter() {
        let kind = match metric.kind() {
            Kind::Counter => "counter",
            Kind::Gauge => "gauge",
            Kind::Histogram => "histogram",
        };
        writeln!(out, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
        for series in all_series {
            let labels = format_labels(series);
            match series.value {
                Value::Counter(count) => writeln!(out, "{name}{{{labels}}} {count}")?,
                Value::Gauge(f64::INFINITY) => writeln!(out, "{name}{{{labels}}} +Inf")?,
                Value::Gauge(value) => writeln!(out, "{name}{{{labels}}} {value}")?,
                Value::Histogram(histogram) => {
                    let bucket = format!("{name}_bucket{{{labels},le=\"");
                    for (bound, count) in bounds.iter().zip(cumulative_counts(histogram)) {
                        out.extend([&bucket, bound, "\"} "]);
                        writeln!(out, "{count}")?;
                    }
                    let (count, sum) = (histogram.count(), seconds(histogram.nanos()));
                    writeln!(out, "{bucket}+Inf\"}} {count}")?;
                    writeln!(out, "{name}_sum{{{labels}}} {sum}")?;
                    writeln!(out, "{name}_count{{{labels}}} {count}")?;
                }
            }
        }
    }
    Ok(())
}

fn format_labels(series: Series<'_>) -> String {
    let mut text = String::with_capacity(64);
    for (label, value) in series.labels() {
        text.extend([if text.is_empty() { "" } else { "," }, label, "=\""]);
        for character in value.chars() {
            match character {
                '\n' => text.push_str(r"\n"),
                '\\' | '"' => text.extend(['\\', character]),
                _ => text.push(character),
            }
        }
        text.push('"');
    }
    text
}
