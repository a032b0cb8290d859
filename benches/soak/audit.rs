//! Holds the scraped counters against each other and against the soak's own tally.

use crate::ledger::End::{OnCaller, OnWorker, Unrun};
use crate::meddler::Meddler;
use crate::producer::Producer;
use crate::scrape::Scrape;

pub fn assert_no_counter_fell(earlier: &Scrape, later: &Scrape) {
    let is_counter =
        |series: &str| ["_total{", "_count{", "_bucket{"].iter().any(|end| series.contains(end));
    for (series, was) in earlier.0.iter().filter(|(series, _)| is_counter(series)) {
        let is = later.0.get(series);
        assert!(is >= Some(was), "{series} fell from {was} to {is:?}");
    }
}

/// Prints one pool's counts, and says whether the two sides agree on all of them.
pub fn agrees(pool: &str, scrape: &Scrape, producers: &[Producer], meddler: &Meddler) -> bool {
    let own = || producers.iter().filter(|producer| producer.pool.name() == pool);
    let tally = |count: fn(&Producer) -> u64| own().map(count).sum::<u64>();
    let ended = |end| own().map(|producer| producer.ledger.ended(end)).sum::<u64>();
    let read = |metric: &str, label: Option<(&str, &str)>| {
        let labels = Vec::from_iter(label.into_iter().chain([("name", pool)]));
        scrape.sum(&format!("executor_{metric}"), &labels) as u64
    };
    let rejected = |policy| read("rejected_tasks_total", Some(("policy", policy)));
    let dropped = |reason| read("dropped_tasks_total", Some(("reason", reason)));
    let reloads = |result| read("config_reloads_total", Some(("result", result)));
    let (refused, cancelled, expired) =
        (tally(|own| own.refused), tally(|own| own.cancelled), tally(|own| own.expired));

    // Without a handle, a submitter cannot tell an evicted task from a discarded one.
    let rows = [
        (
            "accepted or discarded",
            tally(|own| own.ledger.issued) - refused - ended(OnCaller),
            read("accepted_tasks_total", None) + rejected("discard"),
        ),
        ("completed", ended(OnWorker), read("completed_tasks_total", None)),
        ("in the wait histogram", ended(OnWorker), read("queue_wait_seconds_count", None)),
        ("in the run histogram", ended(OnWorker), read("run_seconds_count", None)),
        ("run by the caller", ended(OnCaller), rejected("caller_runs")),
        ("refused", refused, rejected("abort")),
        ("panicked", tally(Producer::panics), read("failed_tasks_total", None)),
        ("cancelled", cancelled, dropped("cancelled")),
        ("expired", expired, dropped("expired")),
        (
            "evicted or discarded",
            ended(Unrun) - refused - cancelled - expired,
            dropped("evicted") + rejected("discard"),
        ),
        ("reloads", meddler.reloads, reloads("success")),
        ("failed reloads", meddler.failed_reloads, reloads("failure")),
    ];
    println!("\n| Pool {pool} | Tally | Scraped |\n|---|--:|--:|");
    for (what, tally, scraped) in rows {
        println!(
            "| {what} | {tally} | {scraped}{} |",
            if tally == scraped { "" } else { " WRONG" }
        );
    }
    println!(
        "\n{} handles resolved, {} changes of settings, {} threads started",
        tally(|own| own.handles),
        read("reconfigurations_total", None),
        read("started_threads_total", None),
    );
    rows.iter().all(|(_, tally, scraped)| tally == scraped)
}
