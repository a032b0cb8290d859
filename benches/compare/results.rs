//! Tasks with results.

use std::time::Instant;

use crate::options::OPTIONS;
use crate::peers::{self, Handle, Pool, each};
use crate::table::{heading, race, summary};

fn per_task(tasks: u64, work: impl FnOnce() -> u64) -> f64 {
    let began = Instant::now();
    assert_eq!(work(), tasks * (tasks - 1) / 2);
    began.elapsed().as_nanos() as f64 / tasks as f64
}

const BATCH: u64 = 10_000;

/// Several batches, since one is over too soon to time well.
fn batches<H>(submit: impl Fn(u64) -> H, collect: impl Fn(Vec<H>) -> u64) -> f64 {
    let count = if OPTIONS.quick { 2 } else { 10 };
    let batch = |_| per_task(BATCH, || collect((0..BATCH).map(&submit).collect()));
    (0..count).map(batch).sum::<f64>() / f64::from(count)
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
    let ratios = [2, 64].map(|workers| {
        let awaiting = |pool: &Pool, _| batches(|id| pool.submit(move || id), await_all);
        [
            race(&format!("join, {workers} workers"), each(workers, |pool, _| join_all(pool))),
            race(&format!("await, {workers} workers"), each(workers, awaiting)),
        ]
    });
    summary(&[ratios.as_flattened(), &[offloaded()]].concat());
}

fn offloaded() -> f64 {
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
    race("`#[offload]` and join, 2 workers", each(2, round))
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
