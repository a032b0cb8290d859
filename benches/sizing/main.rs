//! One pool with `auto_size` goes through many kinds of work, against every fixed size and two peers.
//!
//! `cargo bench -p crewpool-benches --bench sizing` runs the main phases. `-- --help` lists the options
//! for other phases, or for a quicker run.

#[path = "../support/computing.rs"]
mod computing;
mod load;
mod phases;
mod pools;
mod report;
mod work;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

use load::{Lengths, Outcome};
use phases::{MAIN, OTHERS, Phase};
use pools::Pool;

/// The pool with `auto_size` is measured from this long after each change of phase.
const AUTO_SETTLES_IN: Duration = Duration::from_millis(1_500);
/// The others start each phase afresh, and need only to start their threads and fill their queue.
const FIXED_SETTLES_IN: Duration = Duration::from_millis(300);

#[derive(Parser)]
struct Options {
    /// Phases to run, in this order. `main` and `others` stand for their lists
    #[arg(default_value = "main")]
    phases: Vec<String>,
    /// Any of auto, auto-expiring (with start_deadline), auto-pair (two pools), tokio, rayon, and fixed sizes
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "auto,2,4,8,16,32,64,128,256,512,tokio,rayon"
    )]
    pools: Vec<String>,
    /// How long each phase is measured. Phases of tasks over 50 ms take longer in proportion
    #[arg(long, default_value_t = 3.0)]
    seconds: f64,
    /// Prints each limit that auto_size has had, and for how long
    #[arg(long)]
    limits: bool,
    /// Computes until its input closes, as the busy neighbour
    #[arg(long, hide = true)]
    neighbour: bool,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn find_phases(name: &str) -> &'static [Phase] {
    let mut all = MAIN.iter().chain(OTHERS);
    match name {
        "main" => MAIN,
        "others" => OTHERS,
        _ => all.find(|phase| phase.name == name).map(std::slice::from_ref).unwrap_or_else(|| {
            let names = Vec::from_iter(MAIN.iter().chain(OTHERS).map(|phase| phase.name));
            panic!("no phase {name:?}; there are {names:?}")
        }),
    }
}

fn run(name: &str, phases: &[&'static Phase], measured: Duration) -> Vec<Outcome> {
    if name.starts_with("auto") {
        let lengths = Lengths { settling: AUTO_SETTLES_IN, measured };
        return load::offer(Pool::new(name), phases, lengths);
    }
    let lengths = Lengths { settling: FIXED_SETTLES_IN, measured };
    phases.iter().flat_map(|&phase| load::offer(Pool::new(name), &[phase], lengths)).collect()
}

fn main() -> ExitCode {
    let options = Options::parse();
    if options.neighbour {
        work::be_neighbour();
    }
    computing::compute(0);
    work::allow_many_connections();
    let phases = Vec::from_iter(options.phases.iter().flat_map(|name| find_phases(name)));
    let measured = Duration::from_secs_f64(options.seconds);
    let rows = options.pools.iter().map(|name| (name.as_str(), run(name, &phases, measured)));
    let is_met = report::print(&phases, &Vec::from_iter(rows), options.limits);
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
