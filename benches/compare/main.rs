//! crewpool, with its metrics endpoint started and every task timed, against pools that measure
//! nothing.
//!
//! `cargo bench -p crewpool-benches --bench compare` prints every table; name sections after `--`
//! to run only those. `-- --help` lists the options for a quicker run.

mod batches;
mod bounded;
mod by_hand;
#[path = "../support/computing.rs"]
mod computing;
mod cores;
mod dispatch;
mod keys;
mod latency;
mod load;
mod observing;
mod options;
mod peers;
mod results;
mod service;
mod spans;
mod table;

use std::env;
use std::net::SocketAddr;
use std::process::{Command, ExitCode};

use options::{OPTIONS, find};

/// What a section needs of its process.
#[derive(Clone, Copy)]
enum Setup {
    Plain,
    /// A global `fmt` subscriber with this filter.
    Logging(&'static str),
    OneCore,
}

/// A name, and a function that is given the address of the metrics endpoint.
type Section = (&'static str, Setup, fn(SocketAddr));

const SECTIONS: &[Section] = &[
    ("execute", Setup::Plain, |_| dispatch::execute("with no subscriber")),
    ("warn", Setup::Logging("warn"), |_| dispatch::execute("with a subscriber at WARN")),
    ("span-off", Setup::Logging("info,crewpool::task=off"), |_| spans::carried()),
    ("span-on", Setup::Logging("info"), |_| spans::one_per_task()),
    ("auto-size", Setup::Plain, |_| dispatch::auto_size()),
    ("jdk", Setup::Plain, |_| dispatch::jdk()),
    ("handles", Setup::Plain, |_| results::handles()),
    ("round-trips", Setup::Plain, |_| results::round_trips()),
    ("batches", Setup::Plain, |_| batches::batches()),
    ("sparse", Setup::Plain, |_| latency::sparse()),
    ("idle", Setup::Plain, |_| latency::beside_busy_threads("on idle cores", 0)),
    ("busy-1", Setup::Plain, |_| latency::beside_busy_threads("beside 1 busy thread", 1)),
    ("busy-2", Setup::Plain, |_| latency::beside_busy_threads("beside 2 busy threads", 2)),
    ("busy-3", Setup::Plain, |_| latency::beside_busy_threads("beside 3 busy threads", 3)),
    ("busy-4", Setup::Plain, |_| latency::beside_busy_threads("beside 4 busy threads", 4)),
    ("pinned", Setup::OneCore, |_| latency::beside_busy_threads("pinned to one core", 0)),
    ("default-queue", Setup::Plain, |_| bounded::default_queue()),
    ("block", Setup::Plain, |_| bounded::block()),
    ("run", Setup::Plain, |_| service::run()),
    ("permits-and-state", Setup::Plain, |_| service::permits_and_state()),
    ("refusals", Setup::Plain, |_| bounded::refusals()),
    ("blocking-queue", Setup::Plain, |_| bounded::blocking_queue()),
    ("joiners", Setup::Plain, |_| keys::joiners()),
    ("key-limit", Setup::Plain, |_| keys::key_limit()),
    ("lengths", Setup::Plain, |_| dispatch::lengths()),
    ("closures", Setup::Plain, |_| dispatch::closures()),
    ("options", Setup::Plain, |_| by_hand::options()),
    ("untuned", Setup::Plain, |_| dispatch::untuned()),
    ("observing", Setup::Plain, observing::observing),
];

fn run_here((_, setup, section): Section) {
    match setup {
        Setup::Plain => {}
        Setup::Logging(filter) => {
            tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::sink).init();
        }
        // No other thread has started yet, so all of them inherit this.
        Setup::OneCore => {
            let core = core_affinity::get_core_ids().unwrap()[0];
            assert!(core_affinity::set_for_current(core), "could not pin the process to a core");
        }
    }
    let endpoint = crewpool::MetricsEndpoint::builder().listen("127.0.0.1:0").start().unwrap();
    section(endpoint.local_addr());
}

fn main() -> ExitCode {
    let section = |wanted: &String| *find("section", wanted, SECTIONS, |(name, ..)| name);
    if let Some(name) = &OPTIONS.only {
        run_here(section(name));
        return ExitCode::SUCCESS;
    }
    let wanted = Vec::from_iter(OPTIONS.sections.iter().map(section));
    // Subscribers, pinning and leaked pools last as long as a process, so each section gets its own.
    for (name, ..) in if wanted.is_empty() { SECTIONS } else { &wanted } {
        let mut child = Command::new(env::current_exe().unwrap());
        let status = child.args(["--only", name]).args(env::args_os().skip(1)).status().unwrap();
        if !status.success() {
            eprintln!("Section {name} failed: {status}.");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
