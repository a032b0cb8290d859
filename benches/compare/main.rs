//! crewpool, with its recorder installed and every task timed, against pools that measure nothing.
//!
//! `cargo bench -p crewpool-benches --bench compare` prints every table; name sections after `--`
//! to run only those.

mod bounded;
mod by_hand;
mod dispatch;
mod load;
mod observing;
mod peers;
mod results;
mod table;

use std::net::{Ipv4Addr, SocketAddr};

fn main() {
    let endpoint = crewpool::MetricsEndpoint::builder()
        .listen(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)))
        .start()
        .unwrap();
    // `observing` leaves 100 names behind, `untuned` leaks its pools and `traced` has had a
    // subscriber, so those come last.
    let sections: [(&str, &dyn Fn()); 16] = [
        ("execute", &dispatch::execute),
        ("jdk", &dispatch::jdk),
        ("handles", &results::handles),
        ("round-trips", &results::round_trips),
        ("block", &bounded::block),
        ("admission", &bounded::admission),
        ("lengths", &dispatch::lengths),
        ("sparse", &results::sparse),
        ("refusals", &bounded::refusals),
        ("closures", &dispatch::closures),
        ("options", &by_hand::options),
        ("blocking-queue", &bounded::blocking_queue),
        ("observing", &|| observing::observing(endpoint.local_addr())),
        ("metered", &by_hand::metered),
        ("untuned", &dispatch::untuned),
        ("traced", &by_hand::traced),
    ];
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let names = sections.map(|(name, _)| name);
    for name in &wanted {
        assert!(names.contains(&name.as_str()), "no section {name:?}; there are {names:?}");
    }
    for (name, section) in sections {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            section();
        }
    }
}
