//! The CPU time of the monitor thread, which does the sampling besides its other work.

use std::fs;

use crewpool::ThreadPoolExecutor;

use crate::work::{Offered, call_server, sleep};

const SECONDS: f64 = 5.0;

/// Its CPU time in nanoseconds, and how often it has run.
fn monitor() -> [f64; 2] {
    let mut threads = fs::read_dir("/proc/self/task").unwrap().map(|entry| entry.unwrap().path());
    let read = |thread: &std::path::Path, file| fs::read_to_string(thread.join(file));
    let thread = threads.find(|it| read(it, "comm").is_ok_and(|it| it.starts_with("crewpool-mon")));
    let schedstat = read(&thread.unwrap(), "schedstat").unwrap();
    [0, 2].map(|field| schedstat.split_whitespace().nth(field).unwrap().parse().unwrap())
}

/// The percentage of a core, and the wake-ups a second.
fn measure(what: &str) -> (f64, f64) {
    sleep(2.0);
    let before = monitor();
    sleep(SECONDS);
    let after = monitor();
    let (share, runs) = ((after[0] - before[0]) / SECONDS / 1e7, (after[1] - before[1]) / SECONDS);
    println!("{what}: {share:.3}% of a core, {runs:.0} wake-ups a second");
    (share, runs)
}

fn busy(pools: usize, threads: usize, work: fn(f64)) -> Vec<Offered> {
    let offer = |_| {
        let pool = ThreadPoolExecutor::fixed("busy", threads, threads).unwrap();
        (0..threads).for_each(|_| pool.execute(move || work(2.0)).unwrap());
        Offered::new(pool, 2.0 * threads as f64, move |_| ("work", move || work(1.0)))
    };
    (0..pools).map(offer).collect()
}

pub fn cost() -> bool {
    let _idle = ThreadPoolExecutor::builder("idle").core_threads(8).prestart(true).build().unwrap();
    // Its own four ticks a second, and no look.
    let mut is_met = measure("an idle pool").1 < 5.0;
    let park = |time| std::thread::park_timeout(std::time::Duration::from_secs_f64(time));
    for (what, pools, threads, work) in [
        ("4 threads asleep", 1, 4, sleep as fn(f64)),
        ("2,000 threads parked", 1, 2_000, park),
        ("400 threads that read from sockets", 1, 400, call_server),
        ("100 pools of 20 threads asleep", 100, 20, sleep),
    ] {
        let _busy = busy(pools, threads, work);
        is_met &= measure(what).0 < 2.0;
    }
    is_met
}
