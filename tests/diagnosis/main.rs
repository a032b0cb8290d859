//! What a pool says about real threads.

#![cfg(all(target_os = "linux", feature = "prometheus"))]

#[path = "../support/scrape.rs"]
mod scrape;
#[path = "../support/mod.rs"]
mod support;

mod split;
mod waits;
