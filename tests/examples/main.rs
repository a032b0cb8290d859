//! Runs the examples as their users do, and drives them over loopback.

#![cfg(all(unix, feature = "macros", feature = "prometheus"))]

#[path = "../support/mod.rs"]
mod support;

mod axum_service;
mod hash_tree;
mod mail_service;
mod service;
mod slow_pools;
