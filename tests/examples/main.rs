//! Runs the examples as their users do, and drives them over loopback.

#![cfg(all(unix, feature = "macros", feature = "prometheus"))]

#[path = "../support/mod.rs"]
mod support;

mod hash_tree;
mod mail_service;
mod service;
mod slow_pools;

use std::path::{Path, PathBuf};
use std::process::Command;

/// Builds the example as the README's test command does, so after that there is nothing to do.
fn build(example: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--offline", "--message-format=json-render-diagnostics"]);
    cargo.args(["--example", example, "--workspace", "--all-features", "--target-dir"]);
    cargo.arg(Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let mut messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let executable = |message: serde_json::Value| message["executable"].as_str().map(PathBuf::from);
    messages.find_map(|message| executable(message.unwrap())).unwrap()
}
