//! From the instant at which a task is due to its first line.

use std::time::{Duration, Instant};

use fastrand::Rng;

const ROUNDS: u64 = 4;
const TIMERS: u32 = 500;
const SPACING: Duration = Duration::from_millis(3);

/// Far enough apart for every thread to fall asleep, and not in step with tokio's millisecond ticks.
fn instants(seed: u64) -> impl Iterator<Item = Instant> {
    let (mut random, first) = (Rng::with_seed(seed), Instant::now() + 10 * SPACING);
    (0..TIMERS).map(move |n| first + SPACING * n + Duration::from_micros(random.u64(..1000)))
}

fn lateness(due: Instant) -> Duration {
    Instant::now().checked_duration_since(due).expect("a task started early")
}

/// Prints a row, and returns the p99.
fn report(name: &str, mut samples: Vec<Duration>) -> Duration {
    samples.sort_unstable();
    let [p50, p99, max] = [50, 99, 100].map(|percent| samples[(samples.len() - 1) * percent / 100]);
    println!("| {name} | {p50:.0?} | {p99:.2?} | {max:.2?} |");
    p99
}

pub fn on_an_idle_pool() -> bool {
    let (pool, runtime) = (crate::pool(), crate::runtime());
    runtime.block_on(runtime.spawn_blocking(|| ())).unwrap();
    let (mut ours, mut tokios) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        let submit = |due| pool.task().at(due).submit(move || lateness(due)).unwrap();
        let handles = Vec::from_iter(instants(round).map(submit));
        // Latest first, so that this thread sleeps through the round.
        ours.extend(handles.into_iter().rev().map(|handle| handle.join().unwrap()));

        let handles = Vec::from_iter(instants(round).map(|due| {
            runtime.spawn(async move {
                tokio::time::sleep_until(due.into()).await;
                tokio::task::spawn_blocking(move || lateness(due)).await.unwrap()
            })
        }));
        tokios.extend(handles.into_iter().rev().map(|handle| runtime.block_on(handle).unwrap()));
    }
    println!("\n### Lateness of {} timers on an idle pool\n", ours.len());
    println!("| | p50 | p99 | Worst |\n|---|--:|--:|--:|");
    report("crewpool", ours) <= report("tokio's timer, then spawn_blocking", tokios)
}
