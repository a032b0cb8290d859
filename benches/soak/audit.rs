//! Holds the scraped counters against each other and against the soak's own tally.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::loads::{Load, state};
use crate::meddler::{Meddler, STATEFUL};
use crate::scrape::Scrape;
use crate::tally::Count;

/// The series whose sum each count must match, for the tasks of one name.
const COUNTERS: [(Count, &[&str]); 10] = [
    (Count::Completed, &["run_seconds_count"]),
    (Count::Completed, &["queue_wait_seconds_count"]),
    (Count::OnCaller, &["task_rejections_total policy=caller_runs"]),
    (Count::Refused, &["task_rejections_total policy=abort"]),
    (Count::Panicked, &["task_failures_total cause=panic"]),
    (Count::Errors, &["task_failures_total cause=error"]),
    (Count::Cancelled, &["task_drops_total reason=cancelled"]),
    (Count::Expired, &["task_drops_total reason=expired"]),
    (
        Count::Displaced,
        &["task_drops_total reason=evicted", "task_rejections_total policy=discard"],
    ),
    (Count::Retries, &["task_retries_total"]),
];

/// Each of a pool's counters, and the series that must add up to it.
const TOTALS: [(&str, &[&str]); 6] = [
    ("accepted_tasks_total", &["completed_tasks_total", "dropped_tasks_total"]),
    ("completed_tasks_total", &["run_seconds_count"]),
    ("dropped_tasks_total", &["task_drops_total"]),
    ("failed_tasks_total", &["task_failures_total"]),
    ("rejected_tasks_total", &["task_rejections_total"]),
    ("rejected_tasks_total policy=discard_oldest", &["dropped_tasks_total reason=evicted"]),
];

const ZERO_AT_REST: [&str; 10] = [
    "pool_size_threads",
    "active_threads",
    "without_state_threads",
    "queued_tasks",
    "blocked_submitters",
    "held_permits",
    "delayed_tasks",
    "schedules",
    "active_keys",
    "active_groups",
];

/// The sum of the series that match one written like `rejected_tasks_total policy=abort`.
pub fn read(scrape: &Scrape, series: &str) -> u64 {
    let mut words = series.split(' ');
    let metric = format!("executor_{}", words.next().unwrap());
    let labels = Vec::from_iter(words.map(|label| label.split_once('=').unwrap()));
    scrape.values(&metric, &labels).iter().sum::<f64>() as u64
}

pub fn assert_no_counter_fell(earlier: &Scrape, later: &Scrape) {
    let is_counter =
        |series: &str| ["_total{", "_count{", "_bucket{"].iter().any(|end| series.contains(end));
    for (series, was) in earlier.0.iter().filter(|(series, _)| is_counter(series)) {
        let is = later.0.get(series);
        assert!(is >= Some(was), "{series} fell from {was} to {is:?}");
    }
}

/// Prints one pool's counts, and says whether the two sides agree on all of them.
pub fn agrees(pool: &str, scrape: &Scrape, loads: &[Load], meddler: &Meddler) -> bool {
    let mut wrong = Vec::new();
    let sum = |series: &[&str], labels: &str| -> u64 {
        series.iter().map(|series| read(scrape, &format!("{series} name={pool}{labels}"))).sum()
    };
    let mut check = |series: &[&str], labels: &str, expected: RangeInclusive<u64>| {
        let scraped = sum(series, labels);
        if !expected.contains(&scraped) {
            wrong.push(format!("{series:?}{labels} is {scraped}, and should be {expected:?}"));
        }
        scraped
    };

    println!(
        "\n| Pool {pool} | Ran | Timed | On caller | Refused | Panicked | Errors | Cancelled | Expired \
         | Evicted or discarded | Retries |\n|---|{}",
        "--:|".repeat(COUNTERS.len())
    );
    let own = || loads.iter().filter(|load| load.context.pool.name() == pool);
    for name in BTreeSet::from_iter(own().map(|load| load.name)) {
        let cells = COUNTERS.map(|(count, series)| {
            let named = own().filter(|load| load.name == name);
            let ranges = named.map(|load| load.context.tally.expected(count).into_inner());
            let (least, most) = ranges.fold((0, 0), |sum, (a, b)| (sum.0 + a, sum.1 + b));
            let scraped = check(series, &format!(" task={name}"), least..=most);
            format!("{scraped}{}", if least < most { "*" } else { "" })
        });
        println!("| {name} | {} |", cells.join(" | "));
    }

    let totals = TOTALS.map(|(total, parts)| (total, sum(parts, "")));
    let others = [
        ("config_reloads_total result=success", meddler.reloads),
        ("config_reloads_total result=failure", meddler.failed_reloads),
        ("worker_state_failures_total", if pool == STATEFUL { state::failures() } else { 0 }),
    ];
    for (series, value) in totals.into_iter().chain(others).chain(ZERO_AT_REST.map(|it| (it, 0))) {
        check(&[series], "", value..=value);
    }
    println!(
        "\n{} changes of settings, {} threads started",
        sum(&["reconfigurations_total"], ""),
        sum(&["started_threads_total"], ""),
    );
    wrong.iter().for_each(|row| println!("WRONG: {row}"));
    wrong.is_empty()
}
