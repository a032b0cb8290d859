//! What a service uses: `run`, permits and worker state.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use crewpool::ThreadPoolExecutor;
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;

use crate::load::{Tally, micros};
use crate::peers;
use crate::table::{
    Contestant, ROUNDS, contestant, heading, percentile, race, row, summary, take_turns,
};

const WORKERS: usize = 2;
const TASKS: u64 = 32_000;

/// Nanoseconds a task, and the p99 of the time from a call to its result, in microseconds.
type Figures = (f64, f64);

/// `count` futures each offload one task after another.
fn clients<F: Future<Output = ()> + Send + 'static>(
    name: &'static str,
    runtime: Runtime,
    count: u64,
    offload: impl Fn(&'static Tally, u64) -> F + Send + Sync + 'static,
) -> Contestant<'static, Figures> {
    let (tally, offload) = (Tally::new(), Arc::new(offload));
    contestant(name, move || {
        let client = |first| {
            let offload = offload.clone();
            runtime.spawn(async move {
                let mut times = Vec::new();
                for id in (first..TASKS).step_by(count as usize) {
                    let began = id.is_multiple_of(31).then(Instant::now);
                    offload(tally, id).await;
                    times.extend(began.map(|began| micros(began.elapsed())));
                }
                times
            })
        };
        let mut times = Vec::new();
        let nanos = tally.time(TASKS, || {
            let (began, clients) = (Instant::now(), Vec::from_iter((0..count).map(client)));
            runtime.block_on(async {
                for client in clients {
                    times.extend(client.await.unwrap());
                }
            });
            began
        });
        (nanos, percentile(&mut times, 0.99))
    })
}

fn runtime(threads: usize, sharded: bool) -> Runtime {
    match threads {
        1 => peers::tokio(WORKERS, sharded),
        _ => peers::tokio_with(
            tokio::runtime::Builder::new_multi_thread().worker_threads(threads),
            WORKERS,
            sharded,
        ),
    }
}

/// Prints the throughput and then the latency of the same rounds. Returns the ratio of the first.
fn race_clients(shape: &str, contestants: Vec<Contestant<'_, Figures>>) -> f64 {
    let results = take_turns(ROUNDS, contestants);
    let medians = |figure: fn(&Figures) -> f64| {
        let median =
            |rounds: &[Figures]| percentile(&mut Vec::from_iter(rounds.iter().map(figure)), 0.5);
        Vec::from_iter(results.iter().map(|(name, rounds)| (*name, median(rounds))))
    };
    let ratio = row(shape, &medians(|figures| figures.0));
    row("its p99, µs", &medians(|figures| figures.1));
    ratio
}

fn running(
    name: &'static str,
    threads: usize,
    capacity: usize,
    count: u64,
) -> Contestant<'static, Figures> {
    let pool = ThreadPoolExecutor::fixed("bench", WORKERS, capacity).unwrap();
    clients(name, runtime(threads, false), count, move |tally, id| {
        let result = pool.run(tally.task(id));
        async { result.await.unwrap() }
    })
}

pub fn run() {
    heading("`run` against `spawn_blocking` behind a semaphore, 2 workers", "ns per task");
    let mut ratios = Vec::new();
    for threads in [1, 2] {
        for (capacity, count) in [(1024, 16), (1024, 200), (25, 200), (1024, 2_000)] {
            let mut contestants = vec![running("crewpool", threads, capacity, count)];
            for (name, sharded) in [("tokio", false), ("tokio (sharded)", true)] {
                let permits = &*Box::leak(Box::new(Semaphore::new(capacity + WORKERS)));
                contestants.push(clients(
                    name,
                    runtime(threads, sharded),
                    count,
                    move |tally, id| async move {
                        let permit = permits.acquire().await.unwrap();
                        tokio::task::spawn_blocking(move || drop((tally.count(id), permit)))
                            .await
                            .unwrap();
                    },
                ));
            }
            let shape = format!("{threads}-thread runtime, queue of {capacity}, {count} clients");
            ratios.push(race_clients(&shape, contestants));
        }
    }
    summary(&ratios);
}

fn with_state(builder: crewpool::ExecutorBuilder) -> crewpool::StatefulPool<u64> {
    builder.build_with_state(|| Ok::<_, Infallible>(0)).unwrap()
}

pub fn permits_and_state() {
    heading("Permits, worker state and a runtime, against the same pool without", "ns per task");
    let builder =
        |workers| ThreadPoolExecutor::builder("bench").max_threads(workers).prestart(true);
    for (producers, workers) in [(1, 2), (8, 64)] {
        let pool = &with_state(builder(workers).unbounded_queue());
        let plain: &ThreadPoolExecutor = pool;
        let handle = runtime(2, false).handle().clone();
        let bursts = |name,
                      in_runtime: bool,
                      submit: fn(
            &crewpool::StatefulPool<u64>,
            &ThreadPoolExecutor,
            &'static Tally,
            u64,
        )| {
            let (tally, handle) = (Tally::new(), handle.clone());
            contestant(name, move || {
                let enter = || in_runtime.then(|| handle.enter());
                tally.burst_within(producers, tally.burst_size(), enter, |id| {
                    submit(pool, plain, tally, id)
                })
            })
        };
        let execute: fn(&_, &ThreadPoolExecutor, &'static Tally, _) =
            |_, pool, tally, id| pool.execute(tally.task(id)).unwrap();
        let against_plain = |what: &str, ours| {
            race(
                &format!("{what}, {producers} into {workers}"),
                vec![ours, bursts("without", false, execute)],
            );
        };
        against_plain(
            "`execute` with state",
            bursts("crewpool", false, |pool, _, tally, id| {
                pool.execute(move |uses| (*uses += 1, tally.count(id)).1).unwrap();
            }),
        );
        against_plain(
            "`execute` with a permit",
            bursts("crewpool", false, |_, pool, tally, id| {
                pool.try_reserve().unwrap().execute(tally.task(id)).unwrap();
            }),
        );
        against_plain("`execute` in a runtime", bursts("crewpool", true, execute));
    }
    for (capacity, count) in [(1024, 200), (25, 200), (25, 8_000)] {
        let pool = with_state(builder(WORKERS).queue_capacity(capacity));
        let ours = clients("crewpool", runtime(1, false), count, move |tally, id| {
            let permit = pool.reserve();
            async move { permit.await.unwrap().run(move |_| tally.count(id)).await.unwrap() }
        });
        let shape = format!("`reserve` and `run` with state, queue of {capacity}, {count} clients");
        race_clients(&shape, vec![ours, running("`run` alone", 1, capacity, count)]);
    }
}
