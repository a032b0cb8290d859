//! Runs the examples as their users do, and drives them over loopback.

#![cfg(all(unix, feature = "macros", feature = "prometheus"))]

mod axum_service;
mod mail_service;
mod service;
