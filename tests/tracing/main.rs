//! Spans, logs and diagnosis. Each test has its own process, and so its own subscriber.

#[path = "../support/own_process.rs"]
mod own_process;
#[path = "../support/mod.rs"]
mod support;

mod capture;
#[cfg(feature = "opentelemetry")]
mod collector;
mod diagnosis;
mod hostile;
mod logs;
#[cfg(feature = "opentelemetry")]
mod otlp;
mod spans;
mod verdicts;
