//! How soon a single task starts, and how soon its result comes back.
//!
//! A wake-up takes twice as long in some seconds as in others, so the turns are short, and each
//! figure is over all of them.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::computing::compute;
use crate::load::{Tally, beside_many, micros, process_cpu};
use crate::peers::{Pool, each};
use crate::table::{heading, percentile, row, take_turns};

const WORKERS: usize = 4;
const TASKS_PER_TURN: usize = 50;

/// From `execute` to the start of the task, with the workers idle before each.
fn wake_ups(pool: &Pool, task_nanos: u64) -> Vec<f64> {
    let (sender, waits) = mpsc::sync_channel(TASKS_PER_TURN);
    for _ in 0..TASKS_PER_TURN {
        let (sender, sent) = (sender.clone(), Instant::now());
        pool.execute(move || {
            let waited = sent.elapsed();
            compute(task_nanos);
            sender.send(micros(waited)).unwrap();
        });
        thread::sleep(Duration::from_micros(500));
    }
    waits.iter().take(TASKS_PER_TURN).collect()
}

fn time_each(times: usize, call: impl Fn()) -> impl Iterator<Item = Duration> {
    (0..times).map(move |_| {
        let began = Instant::now();
        call();
        began.elapsed()
    })
}

/// The latency rows under a table of throughput, in its nanoseconds.
pub fn round_trip_rows(round_trip: impl Fn(&Pool, &'static Tally) + Copy) {
    let turn = |pool: &Pool, tally| {
        let times = time_each(4 * TASKS_PER_TURN, || round_trip(pool, tally));
        Vec::from_iter(times.map(|time| time.as_nanos() as f64))
    };
    percentile_rows("round trip on 2,", &take_turns(18, each(2, turn)), |times| times);
}

fn percentile_rows<Turn>(
    what: &str,
    results: &[(&'static str, Vec<Turn>)],
    samples: impl Fn(&Turn) -> &Vec<f64> + Copy,
) {
    for (label, share) in [("p50", 0.5), ("p99", 0.99)] {
        let figures = results.iter().map(|(name, turns)| {
            (*name, percentile(&mut Vec::from_iter(turns.iter().flat_map(samples).copied()), share))
        });
        row(&format!("{what} {label}"), &Vec::from_iter(figures));
    }
}

pub fn sparse() {
    heading("One task every 500 µs, 4 workers", "µs");
    let turn = |pool: &Pool, _| {
        let cpu = process_cpu();
        (wake_ups(pool, 0), micros(process_cpu() - cpu) / TASKS_PER_TURN as f64)
    };
    let results = take_turns(100, each(WORKERS, turn));
    percentile_rows("wake-up", &results, |(waits, _)| waits);
    let cpu = results.iter().map(|(name, turns)| {
        (*name, turns.iter().map(|(_, cpu)| cpu).sum::<f64>() / turns.len() as f64)
    });
    row("CPU per task", &Vec::from_iter(cpu));
}

pub fn beside_busy_threads(how: &str, busy_threads: usize) {
    const TASK_NANOS: u64 = 20_000;
    heading(&format!("Tasks of 20 µs on 4 workers, {how}"), "µs");
    // Calibrates it, which needs a free core.
    compute(0);
    let turn = |pool: &Pool, tally: &'static Tally| {
        let task = move |id| move || (compute(TASK_NANOS), tally.count(id)).1;
        let measure = || {
            // Lets the kernel spread the busy threads over the cores.
            thread::sleep(Duration::from_millis(10));
            let round_trips = time_each(TASKS_PER_TURN, || pool.submit(task(0)).join());
            (
                Vec::from_iter(round_trips.map(micros)),
                wake_ups(pool, TASK_NANOS),
                tally.burst(1, 500, |id| pool.execute(task(id))) / 1e3,
            )
        };
        beside_many(busy_threads, || compute(100_000), measure)
    };
    let results = take_turns(24, each(WORKERS, turn));
    percentile_rows("round trip", &results, |(round_trips, ..)| round_trips);
    percentile_rows("wake-up", &results, |(_, waits, _)| waits);
    let bursts = results.iter().map(|(name, turns)| {
        (*name, percentile(&mut Vec::from_iter(turns.iter().map(|(.., burst)| *burst)), 0.5))
    });
    row("a burst of 500, per task", &Vec::from_iter(bursts));
}
