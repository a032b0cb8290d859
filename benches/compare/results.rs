//! Handles and latency.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::load::process_cpu;
use crate::peers::{self, Handle, Pool, each};
use crate::table::{contestant, heading, percentile, race, row, take_turns};

fn per_task(tasks: u64, work: impl FnOnce() -> u64) -> f64 {
    let began = Instant::now();
    assert_eq!(work(), tasks * (tasks - 1) / 2);
    began.elapsed().as_nanos() as f64 / tasks as f64
}

const BATCH: u64 = 10_000;

/// Ten batches, since one is over too soon to time well.
fn batches<H>(submit: impl Fn(u64) -> H, collect: impl Fn(Vec<H>) -> u64) -> f64 {
    (0..10).map(|_| per_task(BATCH, || collect((0..BATCH).map(&submit).collect()))).sum::<f64>()
        / 10.0
}

fn join_all(pool: &Pool) -> f64 {
    batches(|id| pool.submit(move || id), |handles| handles.into_iter().map(Handle::join).sum())
}

pub fn handles() {
    heading("`submit` 10,000, then collect them all", "ns per task");
    let runtime = &peers::tokio(1, false);
    let await_all = |handles: Vec<Handle<u64>>| {
        runtime.block_on(async {
            let mut sum = 0;
            for handle in handles {
                sum += handle.wait().await;
            }
            sum
        })
    };
    for workers in [2, 64] {
        race(&format!("join, {workers} workers"), each(workers, |pool, _| join_all(pool)));
        race(
            &format!("await, {workers} workers"),
            each(workers, |pool, _| batches(|id| pool.submit(move || id), await_all)),
        );
    }
    offloaded();
}

fn offloaded() {
    #[crewpool::offload("offloaded")]
    fn echo(id: u64) -> u64 {
        id
    }
    let file = tempfile::Builder::new().suffix(".toml").tempfile().unwrap();
    std::fs::write(&file, "[pools.offloaded]\ncore_threads = 2\nqueue_capacity = 100000\n")
        .unwrap();
    let _installed = crewpool::Pools::from_file(file.path()).unwrap().install().unwrap();
    let round = |pool: &Pool, _| match pool {
        Pool::Crewpool(_) => batches(
            |id| echo(id).unwrap(),
            |handles| handles.into_iter().map(|handle| handle.join().unwrap()).sum(),
        ),
        peer => join_all(peer),
    };
    race("`#[offload]` and join, 2 workers", each(2, round));
}

pub fn round_trips() {
    heading("Submit and join, one at a time", "ns per task");
    for workers in [1, 2, 64] {
        let round = |pool: &Pool, _| {
            per_task(4_000, || (0..4_000).map(|id| pool.submit(move || id).join()).sum())
        };
        race(&format!("{workers} workers"), each(workers, round));
    }
}

/// A wake-up takes twice as long in some seconds as in others, so the turns are short, and each
/// figure is over all of them.
pub fn sparse() {
    const TASKS: usize = 50;
    const ROUNDS: usize = 100;
    heading("One task every 500 µs, 4 workers", "µs");
    let enter = |(name, pool): (_, Pool)| {
        contestant(name, move || {
            let ((sender, waits), cpu) = (mpsc::sync_channel(TASKS), process_cpu());
            for _ in 0..TASKS {
                let (sender, sent) = (sender.clone(), Instant::now());
                pool.execute(move || sender.send(sent.elapsed().as_secs_f64() * 1e6).unwrap());
                thread::sleep(Duration::from_micros(500));
            }
            (Vec::from_iter(waits.iter().take(TASKS)), process_cpu() - cpu)
        })
    };
    let mut rows = [("wake-up p50", vec![]), ("wake-up p99", vec![]), ("CPU per task", vec![])];
    for (name, rounds) in take_turns(ROUNDS, peers::all(4).into_iter().map(enter).collect()) {
        let cpu: Duration = rounds.iter().map(|(_, cpu)| cpu).sum();
        let mut waits: Vec<f64> = rounds.into_iter().flat_map(|(waits, _)| waits).collect();
        let cpu = cpu.as_secs_f64() * 1e6 / waits.len() as f64;
        let figures = [percentile(&mut waits, 0.5), percentile(&mut waits, 0.99), cpu];
        rows.iter_mut().zip(figures).for_each(|((_, row), figure)| row.push((name, figure)));
    }
    for (name, figures) in rows {
        row(name, &figures);
    }
}
