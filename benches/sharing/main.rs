//! Short tasks beside long ones, with and without groups.
//!
//! `cargo bench -p crewpool-benches --bench sharing` runs every section; name some after `--` to run
//! only those.

#[path = "../support/computing.rs"]
mod computing;
mod pools;
#[path = "../scale/sections.rs"]
mod sections;
mod short_tasks;
mod trial;
mod weights;

fn main() -> std::process::ExitCode {
    sections::run(&[
        ("waiting", &short_tasks::beside_waiting_flood),
        ("computing", &short_tasks::beside_computing_flood),
        ("high-load", &short_tasks::at_high_load),
        ("weights", &weights::weights),
    ])
}
