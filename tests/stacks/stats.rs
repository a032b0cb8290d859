//! How long `stats()` takes on a pool of 200 busy threads and 64 task names.
//!
//! `cargo bench -p crewpool-stacks --bench stats` fails if the median is 100 µs or more.

use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use crewpool::ThreadPoolExecutor;

const MAX_MEDIAN: Duration = Duration::from_micros(100);

fn main() -> ExitCode {
    let pool = ThreadPoolExecutor::fixed("measured", 200, 1000).unwrap();
    let (feeder, names) = (pool.clone(), Vec::from_iter((0..64).map(|n| format!("task-{n}"))));
    thread::spawn(move || {
        let nap = || thread::sleep(Duration::from_millis(20));
        names.iter().cycle().try_for_each(|name| feeder.task().name(name).execute(nap))
    });
    thread::sleep(Duration::from_secs(1));

    let mut all_hold = true;
    // After a longer pause, the workers hold more timings and the caches are colder.
    for (pause, calls) in [(Duration::from_millis(1), 1000), (Duration::from_millis(230), 30)] {
        let mut times = Vec::from_iter((0..calls).map(|_| {
            thread::sleep(pause);
            let began = Instant::now();
            assert_eq!(pool.stats().threads, 200);
            began.elapsed()
        }));
        times.sort();
        let (median, p90) = (times[calls / 2], times[calls * 9 / 10]);
        println!("called every {pause:?}: median {median:.0?}, 90th percentile {p90:.0?}");
        all_hold &= median < MAX_MEDIAN;
    }
    pool.shutdown_now();
    ExitCode::from(u8::from(!all_hold))
}
