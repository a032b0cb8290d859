//! Nothing piles up with use, and costs grow no faster than the work. Needs Linux.
//!
//! `cargo bench -p crewpool-benches --bench scale` runs every section; name some after `--` to run
//! only those.

mod features;
mod footprint;
mod growth;
#[path = "../../tests/support/heap.rs"]
mod heap;
mod leaks;
#[path = "../../tests/support/scrape.rs"]
mod scrape;
mod sections;

fn main() -> std::process::ExitCode {
    let endpoint = scrape::start_endpoint();
    // `pools` leaves a thousand names in the recorder, so it comes last.
    sections::run(&[
        ("unscraped", &|| leaks::unscraped(&endpoint)),
        ("batch", &leaks::batch),
        ("rebuilds", &|| leaks::rebuilds(&endpoint)),
        ("idle-groups", &leaks::idle_groups),
        ("groups", &features::groups),
        ("permits", &features::permits),
        ("state", &features::worker_state),
        ("delays", &features::delays),
        ("periodic", &features::periodic),
        ("retries", &features::retries),
        ("map", &features::map),
        ("backlog", &growth::backlog),
        ("threads", &growth::threads),
        ("pools", &|| growth::pools(&endpoint)),
    ])
}
