//! The same work at one size and at ten times that size.

use std::time::Duration;

use crewpool::{MetricsEndpoint, Priority, RejectionPolicy, ThreadPoolExecutor};
use futures_lite::future::{block_on, poll_once};
use rustix::time::{ClockId, clock_gettime};

use crate::heap::live_bytes;
use crate::scrape::get;

const ROUNDS: usize = 5;
/// The most that the cost of one item may grow: room for cache misses and for buffers that double.
/// A cost in proportion to the size would grow by 10.
const MOST_GROWTH: f64 = 2.0;
pub const HOUR: Duration = Duration::from_secs(3600);

/// Does the work at a size, and returns the heap's size at its fullest.
pub type Work<'a> = &'a dyn Fn(usize) -> isize;

fn cpu_nanos() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

/// CPU nanoseconds and heap bytes for each item: the median of the rounds.
fn cost(size: usize, work: Work<'_>) -> [f64; 2] {
    let rounds = [(); ROUNDS].map(|()| {
        let (began, before) = (cpu_nanos(), live_bytes());
        let fullest = work(size);
        [cpu_nanos() - began, (fullest - before) as f64]
    });
    [0, 1].map(|figure| {
        let mut figures = rounds.map(|round| round[figure] / size as f64);
        figures.sort_by(f64::total_cmp);
        figures[ROUNDS / 2]
    })
}

pub fn table(item: &str, size: usize, rows: &[(&str, Work<'_>)]) -> bool {
    println!("\n### From {size} to {} {item}s\n", 10 * size);
    println!(
        "| Work | CPU ns a {item} | Growth | Heap bytes a {item} | Growth |\n|---|--:|--:|--:|--:|"
    );
    let mut is_linear = true;
    for (name, work) in rows {
        let (small, large) = (cost(size, work), cost(10 * size, work));
        let [time, memory] = [0, 1].map(|figure| {
            let growth = large[figure] / small[figure];
            is_linear &= growth <= MOST_GROWTH;
            format!("{:.0} to {:.0} | {growth:.2}x", small[figure], large[figure])
        });
        println!("| {name} | {time} | {memory} |");
    }
    is_linear
}

/// Has `fill` queue tasks on a paused pool, then drains it and checks how many ran.
pub fn drained(capacity: usize, expected: usize, fill: impl FnOnce(&ThreadPoolExecutor)) -> isize {
    let builder = ThreadPoolExecutor::builder("backlog").max_threads(1).queue_capacity(capacity);
    let builder = builder.max_queued_per_key(capacity);
    let pool = builder.rejection_policy(RejectionPolicy::DiscardOldest).build().unwrap();
    pool.pause();
    fill(&pool);
    let fullest = live_bytes();
    assert_eq!(pool.close().completed, expected as u64);
    fullest
}

fn queue_with_options(pool: &ThreadPoolExecutor, tasks: usize, keys: usize) {
    for task in 0..tasks {
        let priority = [Priority::Low, Priority::Normal, Priority::High][task % 3];
        let options = pool.task().priority(priority).key(task % keys).start_deadline(HOUR);
        options.execute(|| ()).unwrap();
    }
}

fn queue_plain(pool: &ThreadPoolExecutor, tasks: usize) {
    (0..tasks).for_each(|_| pool.execute(|| ()).unwrap());
}

fn cancel_half(pool: &ThreadPoolExecutor, tasks: usize) {
    let handles = Vec::from_iter((0..tasks).map(|_| pool.submit(|| ()).unwrap()));
    assert!(handles.iter().rev().step_by(2).all(|handle| handle.cancel()));
}

/// One key's line is full of high tasks, while another key has a low one waiting.
fn evict_within_a_key(pool: &ThreadPoolExecutor, tasks: usize) {
    pool.reconfigure(|config| config.max_queued_per_key = Some(tasks / 2)).unwrap();
    (0..2).for_each(|_| pool.task().key("cold").priority(Priority::Low).execute(|| ()).unwrap());
    (0..tasks)
        .for_each(|_| pool.task().key("hot").priority(Priority::High).execute(|| ()).unwrap());
}

/// Futures wait for room, spread over this many keys that each allow one queued task.
fn waiting_futures(tasks: usize, keys: usize, capacity: usize) -> isize {
    let builder = ThreadPoolExecutor::builder("backlog").max_threads(1).queue_capacity(capacity);
    let pool = builder.max_queued_per_key(1).build().unwrap();
    pool.pause();
    let submit = |task| Box::pin(pool.task().key(task % keys).execute_async(|| ()));
    let mut waiting = Vec::from_iter((0..tasks).map(submit));
    waiting.retain_mut(|future| block_on(poll_once(future)).is_none());
    let fullest = live_bytes();
    pool.resume();
    waiting.into_iter().rev().for_each(|future| block_on(future).unwrap());
    assert_eq!(pool.close().completed, tasks as u64);
    fullest
}

pub fn backlog() -> bool {
    table(
        "task",
        10_000,
        &[
            ("Plain tasks", &|n| drained(n, n, |pool| queue_plain(pool, n))),
            ("Every option, one key", &|n| drained(n, n, |pool| queue_with_options(pool, n, 1))),
            ("Every option, a key each", &|n| drained(n, n, |pool| queue_with_options(pool, n, n))),
            ("Half cancelled", &|n| drained(n, n / 2, |pool| cancel_half(pool, n))),
            ("Half evicted", &|n| drained(n / 2, n / 2, |pool| queue_plain(pool, n))),
            ("Half evicted at a key's limit", &|n| {
                drained(n, n / 2 + 3, |pool| evict_within_a_key(pool, n))
            }),
            ("Futures waiting for a slot", &|n| waiting_futures(n, n, 16)),
            ("Futures waiting for their keys", &|n| waiting_futures(n, n / 100, n)),
        ],
    )
}

pub fn threads() -> bool {
    let work = |threads: usize| {
        let pool = ThreadPoolExecutor::fixed("threads", threads, 1024).unwrap();
        let all_running = std::sync::Arc::new(std::sync::Barrier::new(threads));
        let meet = |_| {
            let all_running = all_running.clone();
            pool.submit(move || all_running.wait()).unwrap()
        };
        for handle in Vec::from_iter((0..threads).map(meet)) {
            handle.join().unwrap();
        }
        queue_plain(&pool, 100 * threads);
        assert_eq!(pool.stats().threads, threads);
        let fullest = live_bytes();
        assert_eq!(pool.close().completed, 101 * threads as u64);
        fullest
    };
    table("thread", 100, &[("Start, meet, run 100 tasks each, close", &work)])
}

pub fn pools(endpoint: &MetricsEndpoint) -> bool {
    let work = |count: usize, name: &dyn Fn(usize) -> String| {
        let build = |number| ThreadPoolExecutor::fixed(name(number), 1, 16).unwrap();
        let pools = Vec::from_iter((0..count).map(build));
        pools.iter().for_each(|pool| pool.submit(|| ()).unwrap().join().unwrap());
        let fullest = live_bytes();
        assert_eq!(get(endpoint, "/metrics").status(), 200);
        fullest
    };
    table(
        "pool",
        40,
        &[("Build, run a task, scrape, drop", &|count| work(count, &|n| format!("pool-{n}")))],
    )
}
