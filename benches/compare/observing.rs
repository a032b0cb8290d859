//! What scraping and idling cost.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use crewpool::ThreadPoolExecutor;

use crate::load::{Tally, beside, process_cpu};
use crate::peers;
use crate::table::{contestant, heading, percentile, race};

/// Every thread has run a task.
fn hundred_pools(threads: usize) -> Vec<ThreadPoolExecutor> {
    let build = |n| {
        let builder = ThreadPoolExecutor::builder(format!("pool-{n}"))
            .core_threads(threads)
            .stack_size(128 << 10);
        let pool = builder.build().unwrap();
        let handles: Vec<_> = (0..threads).map(|_| pool.submit(|| ()).unwrap()).collect();
        handles.into_iter().for_each(|handle| handle.join().unwrap());
        pool
    };
    (0..100).map(build).collect()
}

/// 200, unless Linux would run out of memory maps: a thread takes four, and then the process aborts.
fn threads_per_pool() -> usize {
    let maps = std::fs::read_to_string("/proc/sys/vm/max_map_count");
    maps.map_or(200, |maps| (maps.trim().parse::<usize>().unwrap() / 500).min(200))
}

fn scrape(endpoint: SocketAddr) -> Duration {
    let began = Instant::now();
    let mut response = ureq::get(format!("http://{endpoint}/metrics")).call().unwrap();
    let bytes = std::io::copy(&mut response.body_mut().as_reader(), &mut std::io::sink()).unwrap();
    assert!(bytes > 0);
    began.elapsed()
}

fn dispatch_beside(shape: &str, neighbour: impl Fn() + Copy + Sync) {
    let (pool, tally) = (peers::crewpool(2), Tally::new());
    let second = || {
        (0..30)
            .map(|_| tally.burst(1, 1_000_000, |id| pool.execute(tally.task(id)).unwrap()))
            .sum::<f64>()
            / 30.0
    };
    let disturbed = contestant("crewpool", || beside(neighbour, second));
    race(shape, vec![disturbed, contestant("left alone", second)]);
}

/// Half of them say nothing, and half stop in the middle of a request.
fn hold_connections(endpoint: SocketAddr) {
    let mut held = Vec::from_iter((0..400).map(|_| TcpStream::connect(endpoint).unwrap()));
    // The endpoint may already have closed some.
    held.iter_mut().step_by(2).for_each(|stream| _ = stream.write_all(b"GET /metr"));
    thread::sleep(Duration::from_secs(1));
}

pub fn observing(endpoint: SocketAddr) {
    heading("Dispatch while the endpoint is in use, 1 into 2", "ns per task");
    let ten_a_second =
        || thread::sleep(Duration::from_millis(100).saturating_sub(scrape(endpoint)));
    dispatch_beside("ten scrapes a second", ten_a_second);
    dispatch_beside("400 idle or stalled connections", || hold_connections(endpoint));
    let threads = threads_per_pool();
    let pools = hundred_pools(threads);
    dispatch_beside(&format!("ten scrapes a second of 100 pools of {threads}"), ten_a_second);

    let mut millis: Vec<f64> = (0..31).map(|_| scrape(endpoint).as_secs_f64() * 1e3).collect();
    println!("\nScraping 100 pools of {threads} threads: {:.1} ms.", percentile(&mut millis, 0.5));
    idle(threads);
    drop(pools);
    let _pools = hundred_pools(4);
    idle(4);
}

fn idle(threads: usize) {
    // Until the 15-second average has fallen to zero, a pool's numbers still change.
    thread::sleep(Duration::from_secs(17));
    let (began, cpu) = (Instant::now(), process_cpu());
    thread::sleep(Duration::from_secs(10));
    let share = (process_cpu() - cpu).as_secs_f64() / began.elapsed().as_secs_f64();
    println!("Idle with 100 pools of {threads} threads: {:.2}% of a core.", 100.0 * share);
}
