//! Settings as data, and sets of pools from files.

#![cfg(feature = "config")]

#[path = "../support/own_process.rs"]
mod own_process;
#[path = "../support/mod.rs"]
mod support;

mod closing;
mod environment;
mod fixtures;
mod fuzz;
mod loading;
mod refusals;
mod reload;
mod serde_formats;
#[cfg(unix)]
mod signals;
mod unusual_files;
