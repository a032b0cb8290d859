//! Useful work under twice the load that a pool can bear, and beside a key that is always busy.
//!
//! `cargo bench -p crewpool-benches --bench overload` runs both sections; name one after `--` to run
//! only that.

mod goodput;
mod hot_key;
#[path = "../scale/sections.rs"]
mod sections;

const WORKERS: usize = 16;
/// Both sections must reach this share of what the workers allow.
const TARGET: f64 = 0.9;

fn main() -> std::process::ExitCode {
    sections::run(&[("goodput", &goodput::goodput), ("hot-key", &hot_key::hot_key)])
}
