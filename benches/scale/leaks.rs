//! Long use leaves the process as it was.

use std::time::{Duration, Instant};

use crewpool::{MetricsEndpoint, ThreadPoolExecutor};

use crate::footprint::Footprint;
use crate::scrape::Scrape;

const KIB: isize = 1024;

pub fn unscraped(endpoint: &MetricsEndpoint) -> bool {
    const STRETCH: u32 = 10_000_000;
    println!("\n### 100 million tasks with nobody scraping\n");
    let pool = ThreadPoolExecutor::fixed("unscraped", 2, 1024).unwrap();
    let readings = Vec::from_iter((1..=10).map(|stretch| {
        (0..STRETCH).for_each(|_| pool.execute(|| ()).unwrap());
        crewpool::publish_metrics();
        let footprint = Footprint::now();
        println!("- {stretch}0 million: {footprint}");
        footprint
    }));
    pool.close();
    let counts = ["completed_tasks_total", "run_seconds_count", "queue_wait_seconds_count"];
    Scrape::of(endpoint).expect("unscraped", &counts.map(|metric| (metric, 10 * STRETCH)));
    readings.iter().all(|reading| reading.is_level_with(&readings[0], 256 * KIB, 1024 * KIB))
}

pub fn batch() -> bool {
    const STRETCH: u64 = 10_000_000;
    println!("\n### `map` over 100 million items\n");
    let pool = ThreadPoolExecutor::builder("batch").max_threads(2).build().unwrap();
    let mut readings = Vec::new();
    for (item, result) in (1..).zip(pool.map(1..=10 * STRETCH, |item| item)) {
        assert_eq!(result.unwrap(), item);
        if item % STRETCH == 0 {
            let footprint = Footprint::now();
            println!("- {} million: {footprint}", item / 1_000_000);
            readings.push(footprint);
        }
    }
    // A full window of items and results is 1 MiB, and a reading may find it in any state.
    let is_level =
        |reading: &Footprint| reading.is_level_with(&readings[0], 1024 * KIB, 2048 * KIB);
    readings.len() == 10 && readings.iter().all(is_level)
}

pub fn rebuilds(endpoint: &MetricsEndpoint) -> bool {
    const NAMES: [&str; 4] = ["mail", "audit", "resize", "export"];
    let (warm_up, pools) = (400, 10_000);
    println!("\n### 10,000 pools built, used and dropped under four names\n");
    let build_and_drop = |count| {
        for name in NAMES.iter().cycle().take(count) {
            let pool = ThreadPoolExecutor::fixed(*name, 2, 16).unwrap();
            let task = pool.task().name("once").key(name).start_deadline(Duration::from_secs(3600));
            task.execute(|| ()).unwrap();
        }
    };
    let series = || Scrape::of(endpoint).0.len();

    build_and_drop(warm_up);
    let series_before = series();
    // The last timer thread and the scrape's connection are still on their way out.
    std::thread::sleep(Duration::from_millis(500));
    let (before, began) = (Footprint::now(), Instant::now());
    build_and_drop(pools);
    let each = began.elapsed() / pools as u32;
    let is_level = |after: &Footprint| after.is_level_with(&before, 32 * KIB, 2048 * KIB);
    let (after, series_after) = (Footprint::when(is_level), series());
    println!("- before: {before}, {series_before} series");
    println!("- after: {after}, {series_after} series\n- {each:.0?} a pool");

    let (scrape, share) = (Scrape::of(endpoint), ((warm_up + pools) / NAMES.len()) as u32);
    for name in NAMES {
        scrape.expect(name, &[("completed_tasks_total", share), ("pool_size_threads", 0)]);
    }
    is_level(&after) && series_after == series_before
}

pub fn idle_groups() -> bool {
    println!("\n### 100,000 groups that had a task each, in a pool that lives on\n");
    let pool = ThreadPoolExecutor::builder("groups").max_threads(2).prestart(true);
    let pool = pool.unbounded_queue().build().unwrap();
    pool.submit(|| ()).unwrap().join().unwrap();
    let before = Footprint::now();
    pool.pause();
    (0..100_000).for_each(|group| pool.task().group(group).execute(|| ()).unwrap());
    println!("- before: {before}\n- queued: {}", Footprint::now());
    pool.resume();
    // The allocator may keep what it is given back, so only the heap in use counts.
    let is_level = |after: &Footprint| after.is_level_with(&before, 32 * KIB, isize::MAX / 2);
    // A pool remembers its last few groups for this long.
    std::thread::sleep(Duration::from_secs(10));
    let after = Footprint::when(is_level);
    println!("- after: {after}");
    is_level(&after) && pool.groups().is_empty()
}
