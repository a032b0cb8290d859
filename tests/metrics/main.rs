//! What the metrics say, through the bundled recorder and through an application's own.

#![cfg(feature = "prometheus")]

#[path = "../support/heap.rs"]
mod heap;
#[path = "../support/own_process.rs"]
mod own_process;
#[path = "../support/prometheus.rs"]
mod prometheus;
#[path = "../support/scrape.rs"]
mod scrape;
#[path = "../support/mod.rs"]
mod support;

mod by_task;
mod counting;
mod gauges;
mod histograms;
mod memory;
mod recorders;
