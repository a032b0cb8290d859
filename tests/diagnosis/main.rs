//! What a pool says about real threads.

#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod waits;
