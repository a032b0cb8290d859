//! Each cause is named, soon and for good, and a healthy pool is left alone.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crewpool::ThreadPoolExecutor;
use crewpool::diagnosis::Cause;

use crate::work::{Offered, call_server, compute, exponential, sleep};

const SETTLES_WITHIN: f64 = 15.0;

fn cores() -> usize {
    thread::available_parallelism().unwrap().get()
}

fn pool(name: String, threads: usize, queue: usize) -> ThreadPoolExecutor {
    let builder = ThreadPoolExecutor::builder(name).core_threads(threads).queue_capacity(queue);
    builder.stuck_task_threshold(Duration::from_secs(5)).build().unwrap()
}

/// Offers `load` times what `places` tasks at once can do, with random sizes.
fn overloaded(
    what: &str,
    threads: usize,
    places: usize,
    work: impl Fn(f64) + Clone + Send + 'static,
) -> Offered {
    let (millis, load) = (fastrand::u32(2..60), 1.4 + 2.0 * fastrand::f64());
    let (time, queue) = (f64::from(millis) / 1e3, fastrand::choice([8, 100, 5_000]).unwrap());
    let name = format!("{what}, {threads} threads, {millis} ms, {load:.1}x, queue {queue}");
    Offered::new(pool(name, threads, queue), load * places as f64 / time, move |_| {
        let work = work.clone();
        ("work", move || work(time))
    })
}

fn mixed(threads: usize) -> Offered {
    let (share, long) = (0.02 + 0.08 * fastrand::f64(), 0.2 + fastrand::f64());
    let (short, load) = (long / 200.0, 1.0 + fastrand::f64());
    let name = format!("{:.0}% of {long:.1} s, {threads} threads, {load:.1}x", 100.0 * share);
    let per_second = load * threads as f64 / (share * long + short);
    Offered::new(pool(name, threads, 1024), per_second, move |random| {
        let time = if random.f64() < share { long } else { short };
        ("work", move || sleep(time))
    })
}

/// Whether each pool came to its cause in time, and named no other.
fn watch(pools: &[(Cause, Offered)], seconds: f64) -> bool {
    let (started, mut changes) = (Instant::now(), vec![Vec::new(); pools.len()]);
    while started.elapsed().as_secs_f64() < seconds {
        sleep(0.1);
        for ((_, offered), changes) in pools.iter().zip(&mut changes) {
            let cause = offered.pool.diagnosis().cause;
            if changes.last().map_or(Cause::Healthy, |(cause, _)| *cause) != cause {
                changes.push((cause, started.elapsed().as_secs_f64()));
            }
        }
    }
    let mut are_right = true;
    for ((expected, Offered { pool, .. }), changes) in pools.iter().zip(changes) {
        let is_right = match *changes {
            [] => *expected == Cause::Healthy,
            [(cause, after)] => cause == *expected && after <= SETTLES_WITHIN,
            _ => false,
        };
        let mark = if is_right { "ok" } else { "WRONG" };
        println!("{mark}: {}: {changes:.1?}\n    {}", pool.name(), pool.diagnosis());
        are_right &= is_right;
    }
    are_right
}

/// Every cause at once, each in a pool of its own.
pub fn causes() -> bool {
    let [sleeping, calling, locking, mixing, hanging] = [(); 5].map(|()| fastrand::usize(2..40));
    let lock = Arc::new(Mutex::new(()));
    let locked = move |time| {
        let _held = lock.lock();
        sleep(time);
    };
    let hang = |_| _ = crewpool::sleep(Duration::MAX);
    let computing = cores() * fastrand::usize(1..12);
    let pools = [
        (Cause::TooFewThreads, overloaded("sleeping", sleeping, sleeping, sleep)),
        (Cause::TooFewThreads, overloaded("calling", calling, calling, call_server)),
        (Cause::CpuBound, overloaded("computing", computing, cores(), compute)),
        (Cause::Contended, overloaded("one lock", locking, 1, locked)),
        (Cause::LongTasks, mixed(mixing)),
        (Cause::Stuck, overloaded("hanging", hanging, 1, hang)),
    ];
    watch(&pools, 23.0)
}

/// The pool would keep up on its own, but other threads have the cores.
pub fn neighbour() -> bool {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..4 * cores() {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    compute(0.01)
                }
            });
        }
        let pool = pool("beside busy threads".into(), cores(), 100);
        let offered = Offered::new(pool, 100.0 * cores() as f64, |_| ("work", || compute(0.005)));
        let is_right = watch(&[(Cause::CpuBound, offered)], 18.0);
        is_over.store(true, Relaxed);
        is_right
    })
}

/// Ten minutes at 90% load, with random arrivals.
pub fn healthy() -> bool {
    let mut pools = Vec::new();
    for (threads, mean) in [(2, 0.02), (8, 0.05), (32, 0.1)] {
        for varies in [false, true] {
            let name = format!("{threads} threads, {mean} s, run times vary: {varies}");
            let per_second = 0.9 * threads as f64 / mean;
            let offered = Offered::new(pool(name, threads, 1024), per_second, move |random| {
                let time = if varies { exponential(random, mean) } else { mean };
                ("work", move || sleep(time))
            });
            pools.push((Cause::Healthy, offered));
        }
    }
    let idle = Offered::new(pool("all but idle".into(), 4, 1024), 0.02, |_| ("work", || ()));
    pools.push((Cause::Healthy, idle));
    watch(&pools, 600.0)
}
