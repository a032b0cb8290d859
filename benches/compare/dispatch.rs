//! Bursts through `execute`.

use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crewpool::Priority;

use crate::load::{Tally, beside, compute};
use crate::peers::{self, Pool, each};
use crate::table::{Contestant, contestant, heading, medians, race, row, summary};

const TASKS: u64 = 240_000;
/// Producers and workers.
const SHAPES: [(u64, usize); 8] =
    [(1, 2), (4, 2), (1, 64), (8, 64), (16, 2), (2, 8), (1, 200), (16, 200)];

fn shape(producers: u64, workers: usize) -> String {
    format!("{producers} into {workers}")
}

fn empty_tasks(producers: u64, workers: usize) -> Vec<Contestant<'static, 1>> {
    each(workers, move |pool, tally| {
        tally.burst(producers, TASKS, |id| pool.execute(tally.task(id)))
    })
}

pub fn execute() {
    heading("`execute`, producers into workers", "ns per task");
    let ratios = SHAPES.map(|(producers, workers)| {
        race(&shape(producers, workers), empty_tasks(producers, workers))
    });
    summary("The first four", &ratios[..4]);
    summary("All", &ratios);
}

fn ours(producers: u64, workers: usize) -> Contestant<'static, 1> {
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
    for (producers, workers) in SHAPES {
        let java = Command::new("java")
            .args([
                "-XX:+UseParallelGC",
                "-Xms1g",
                concat!(env!("CARGO_MANIFEST_DIR"), "/benches/compare/Dispatch.java"),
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
    summary("All", &ratios);
}

/// What a careful user adds to another pool to get crewpool's main metrics.
struct Meters {
    accepted: metrics::Counter,
    completed: metrics::Counter,
    queued: metrics::Gauge,
    active: metrics::Gauge,
    wait: metrics::Histogram,
    run: metrics::Histogram,
}

impl Meters {
    fn new() -> &'static Self {
        Box::leak(Box::new(Self {
            accepted: metrics::counter!("peer_accepted_total"),
            completed: metrics::counter!("peer_completed_total"),
            queued: metrics::gauge!("peer_queued"),
            active: metrics::gauge!("peer_active"),
            wait: metrics::histogram!("peer_wait_seconds"),
            run: metrics::histogram!("peer_run_seconds"),
        }))
    }

    fn wrap(&'static self, task: impl FnOnce() + Send) -> impl FnOnce() + Send {
        self.accepted.increment(1);
        self.queued.increment(1);
        let accepted = Instant::now();
        move || {
            let started = Instant::now();
            self.queued.decrement(1);
            self.active.increment(1);
            self.wait.record(started - accepted);
            task();
            self.run.record(started.elapsed());
            self.active.decrement(1);
            self.completed.increment(1);
        }
    }
}

pub fn metered() {
    heading("`execute` against pools wrapped by hand in the same metrics", "ns per task");
    let meters = Meters::new();
    let ratios = SHAPES.map(|(producers, workers)| {
        let wrapped = peers::all(workers)
            .into_iter()
            .filter(|(_, pool)| matches!(pool, Pool::Rayon(_) | Pool::Tokio(_)));
        let wrapped = wrapped.map(|(name, pool)| {
            let tally = Tally::new();
            contestant(name, move || {
                tally.burst(producers, TASKS / 4, |id| pool.execute(meters.wrap(tally.task(id))))
            })
        });
        race(
            &shape(producers, workers),
            [ours(producers, workers)].into_iter().chain(wrapped).collect(),
        )
    });
    summary("All", &ratios);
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
            let [mut figures] = medians(contestants);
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

pub fn options() {
    heading("Task options, 1 into 2, against the fastest peer's plain task", "ns per task");
    type Option = fn(crewpool::TaskBuilder<'_>, u64) -> crewpool::TaskBuilder<'_>;
    let options: [(&str, Option); 4] = [
        ("named", |task, _| task.name("thumbnail")),
        ("prioritised", |task, id| {
            task.priority([Priority::Low, Priority::Normal, Priority::High][id as usize % 3])
        }),
        ("with a deadline", |task, _| task.start_deadline(Duration::from_secs(60))),
        ("keyed, 1,000 keys", |task, id| task.key(id % 1_000)),
    ];
    for (name, option) in options {
        let round = move |pool: &Pool, tally: &'static Tally| {
            tally.burst(1, TASKS / 2, |id| match pool {
                Pool::Crewpool(pool) => option(pool.task(), id).execute(tally.task(id)).unwrap(),
                peer => peer.execute(tally.task(id)),
            })
        };
        race(name, each(2, round));
    }
}

/// Peers do by hand what crewpool does by itself: a span under the submitter's, and its dispatcher.
pub fn traced() {
    heading("With a `tracing_subscriber::fmt` subscriber, 1 into 2", "ns per task");
    let dispatch =
        &tracing::Dispatch::new(tracing_subscriber::fmt().with_writer(std::io::sink).finish());
    let round = |pool: &Pool, tally: &'static Tally| {
        tally.time(TASKS / 8, || {
            let _dispatch = tracing::dispatcher::set_default(dispatch);
            let (_request, began) = (tracing::info_span!("request").entered(), Instant::now());
            for id in 0..TASKS / 8 {
                if let Pool::Crewpool(_) = pool {
                    pool.execute(tally.task(id));
                    continue;
                }
                let (location, queue_wait_seconds, outcome) = (std::panic::Location::caller(), None::<f64>, None::<&str>);
                let span = tracing::info_span!("task", pool = "bench", %location, queue_wait_seconds, outcome);
                let (dispatch, accepted) = (dispatch.clone(), Instant::now());
                pool.execute(move || {
                    tracing::dispatcher::with_default(&dispatch, move || {
                        span.record("queue_wait_seconds", accepted.elapsed().as_secs_f64());
                        span.in_scope(tally.task(id));
                        span.record("outcome", "completed");
                    });
                });
            }
            began
        })
    };
    race("traced, peers by hand", each(2, round));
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

fn trees() -> Vec<Contestant<'static, 1>> {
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
