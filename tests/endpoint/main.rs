//! The bundled endpoint as its clients meet it.

#![cfg(feature = "prometheus")]

#[path = "../support/heap.rs"]
mod heap;
#[path = "../support/own_process.rs"]
mod own_process;
#[path = "../support/scrape.rs"]
mod scrape;
#[path = "../support/mod.rs"]
mod support;

mod bad_clients;
mod mounted;
mod serving;
mod status;
