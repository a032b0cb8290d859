//! Bursts through `execute`.

use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crate::computing::compute;
use crate::latency::round_trip_rows;
use crate::load::{Tally, beside};
use crate::options::OPTIONS;
use crate::peers::{self, Pool, each};
use crate::table::{Contestant, ROUNDS, contestant, heading, medians, race, row, summary};

pub const TASKS: u64 = 240_000;
/// Producers and workers.
pub const SHAPES: [(u64, usize); 8] =
    [(1, 2), (4, 2), (1, 64), (8, 64), (16, 2), (2, 8), (1, 200), (16, 200)];

fn shapes() -> &'static [(u64, usize)] {
    if OPTIONS.quick { &SHAPES[..4] } else { &SHAPES }
}

pub fn shape(producers: u64, workers: usize) -> String {
    format!("{producers} into {workers}")
}

fn empty_tasks(producers: u64, workers: usize) -> Vec<Contestant<'static>> {
    each(workers, move |pool, tally| {
        tally.burst(producers, tally.burst_size(), |id| pool.execute(tally.task(id)))
    })
}

pub fn execute(how: &str) {
    heading(&format!("`execute` {how}, producers into workers"), "ns per task");
    let ratios = shapes().iter().map(|&(producers, workers)| {
        race(&shape(producers, workers), empty_tasks(producers, workers))
    });
    let ratios = Vec::from_iter(ratios);
    round_trip_rows(|pool, tally| pool.submit(tally.task(0)).join());
    summary(&ratios);
}

pub fn auto_size() {
    heading("`execute` with `auto_size`, producers into the peers' workers", "ns per task");
    let ratios = shapes().iter().map(|&(producers, workers)| {
        let builder = crewpool::ThreadPoolExecutor::builder("bench").auto_size(true);
        let (pool, tally) = (builder.unbounded_queue().build().unwrap(), Tally::new());
        let mut contestants = empty_tasks(producers, workers);
        contestants[0] = contestant("crewpool", move || {
            tally.burst(producers, tally.burst_size(), |id| pool.execute(tally.task(id)).unwrap())
        });
        race(&shape(producers, workers), contestants)
    });
    summary(&Vec::from_iter(ratios));
}

fn ours(producers: u64, workers: usize) -> Contestant<'static> {
    let (pool, tally) = (peers::crewpool(workers), Tally::new());
    contestant("crewpool", move || {
        tally.burst(producers, TASKS, |id| pool.execute(tally.task(id)).unwrap())
    })
}

/// Killed when dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

pub fn jdk() {
    heading("`execute` against the JDK's `ThreadPoolExecutor`", "ns per task");
    let mut ratios = Vec::new();
    for &(producers, workers) in shapes() {
        let java = Command::new("java")
            .args([
                "-XX:+UseParallelGC",
                "-Xms1g",
                concat!(env!("CARGO_MANIFEST_DIR"), "/compare/Dispatch.java"),
            ])
            .args([producers, workers as u64, TASKS].map(|n| n.to_string()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let Ok(mut java) = java.map(Process) else {
            return println!("Not measured: it needs `java` on the PATH.");
        };
        let mut answers = BufReader::new(java.0.stdout.take().unwrap()).lines();
        let theirs = contestant("JDK", move || {
            writeln!(java.0.stdin.as_ref().unwrap()).unwrap();
            answers.next().unwrap().unwrap().parse().unwrap()
        });
        ratios.push(race(&shape(producers, workers), vec![ours(producers, workers), theirs]));
    }
    summary(&ratios);
}

pub fn lengths() {
    heading("Tasks that take time, from one producer", "ns per task");
    let cores = thread::available_parallelism().unwrap().get();
    let computing = (
        compute as fn(u64),
        "computing",
        cores,
        [(1_000, 60_000), (10_000, 15_000), (1_000_000, 200)],
    );
    let sleep: fn(u64) = |nanos| thread::sleep(Duration::from_nanos(nanos));
    for (work, doing, workers, sizes) in [
        computing,
        (sleep, "sleeping", 16, [(1_000, 10_000), (10_000, 10_000), (1_000_000, 1_600)]),
    ] {
        for (nanos, tasks) in sizes {
            let task = move |tally: &'static Tally, id| {
                work(nanos);
                tally.count(id);
            };
            let mut contestants = each(workers, move |pool, tally| {
                tally.burst(1, tasks, |id| pool.execute(move || task(tally, id)))
            });
            // The limit: as many plain threads, with their work dealt out beforehand.
            contestants.push(contestant("limit", move || {
                let tally = Tally::new();
                tally.burst(workers as u64, tasks, |id| task(tally, id))
            }));
            let mut figures = medians(ROUNDS, contestants);
            let over = 100.0 * (figures[0].1 / figures.pop().unwrap().1 - 1.0);
            row(
                &format!(
                    "{doing} {:?} on {workers}, {over:+.1}% on the limit",
                    Duration::from_nanos(nanos)
                ),
                &figures,
            );
        }
    }
}

fn closure_of<const WORDS: usize>() {
    let round = |pool: &Pool, tally: &'static Tally| {
        tally.burst(1, TASKS / 4, |id| {
            let words = black_box([id; WORDS]);
            pool.execute(move || tally.count(black_box(words)[WORDS - 1]));
        })
    };
    race(&format!("{} bytes", 8 * WORDS + 8), each(2, round));
}

pub fn closures() {
    heading("Closure sizes, 1 into 2", "ns per task");
    // One word has no room for an id, so these tasks are only counted.
    race(
        "8 bytes",
        each(2, |pool, tally| tally.burst(1, TASKS / 4, |_| pool.execute(move || tally.count(0)))),
    );
    closure_of::<3>();
    closure_of::<7>();
    closure_of::<31>();
    closure_of::<127>();
}

pub fn untuned() {
    heading("Other shapes", "ns per task");
    race("3 into 7", empty_tasks(3, 7));
    race("5 into 33", empty_tasks(5, 33));
    let after_idleness = |pool: &Pool, tally: &'static Tally| {
        let burst = |_| {
            thread::sleep(Duration::from_millis(5));
            tally.burst(1, 2_000, |id| pool.execute(tally.task(id)))
        };
        (0..10).map(burst).sum::<f64>() / 10.0
    };
    race("bursts of 2,000 after 5 ms idle, into 8", each(8, after_idleness));
    let mixed = |pool: &Pool, tally: &'static Tally| {
        tally.burst(2, TASKS / 4, |id| {
            pool.execute(move || {
                compute(if id % 1_000 == 0 {
                    200_000
                } else if id % 10 == 0 {
                    2_000
                } else {
                    0
                });
                tally.count(id);
            });
        })
    };
    race("mixed 0, 2 and 200 µs, 2 into 5", each(5, mixed));
    race("tasks that submit tasks, on 4", trees());
    let neighbour = || compute(100_000);
    beside(neighbour, || race("4 into 8 beside a busy thread", empty_tasks(4, 8)));
}

fn trees() -> Vec<Contestant<'static>> {
    const NODES: u64 = TASKS / 2;
    fn grow(pool: &'static Pool, tally: &'static Tally, id: u64) {
        pool.execute(move || {
            (2 * id + 1..NODES.min(2 * id + 3)).for_each(|child| grow(pool, tally, child));
            tally.count(id);
        });
    }
    let enter = |(name, pool)| {
        let (pool, tally) = (&*Box::leak(Box::new(pool)), Tally::new());
        contestant(name, move || {
            tally.time(NODES, || {
                let began = Instant::now();
                grow(pool, tally, 0);
                began
            })
        })
    };
    peers::all(4).into_iter().map(enter).collect()
}
