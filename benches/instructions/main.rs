//! Queues empty tasks behind a held worker and then runs them, so that every run takes the same
//! path and a count of instructions can be repeated. `count.py` runs it under valgrind.
//!
//! With `RUST_LOG` set, there is a subscriber with that filter, and the submitter is in a span.

use std::hint::black_box;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Barrier};
use std::thread;

use crewpool::ThreadPoolExecutor;

/// Written once for each task, which divides a trace of memory accesses into tasks.
static SUBMIT_MARK: AtomicUsize = AtomicUsize::new(0);
static WORKER_MARK: AtomicUsize = AtomicUsize::new(0);

/// Prints the addresses of a side's mark and of this thread's stack.
fn announce(side: &str, mark: &AtomicUsize) {
    let local = 0_u8;
    println!("{side} {mark:p} {:p}", black_box(&local));
}

/// Callgrind is told to count from the call of this function to the call of the next.
#[inline(never)]
fn start_counting() {
    black_box("start");
}

#[inline(never)]
fn stop_counting() {
    black_box("stop");
}

fn submit_then_run(tasks: usize) {
    let _request = tracing::info_span!("request").entered();
    let pool = ThreadPoolExecutor::fixed("bench", 1, tasks + 2).unwrap();
    let gate = Arc::new(Barrier::new(2));
    let held = gate.clone();
    pool.execute(move || {
        announce("worker", &WORKER_MARK);
        held.wait();
        held.wait();
    })
    .unwrap();
    announce("submit", &SUBMIT_MARK);
    gate.wait();
    start_counting();
    for id in 0..tasks {
        SUBMIT_MARK.store(id, Relaxed);
        let words = black_box([id; 3]);
        pool.execute(move || WORKER_MARK.store(black_box(words)[0], Relaxed)).unwrap();
    }
    // Closing the pool any sooner would count the path of a pool that is shutting down.
    let last = pool.submit(stop_counting).unwrap();
    gate.wait();
    last.join().unwrap();
    assert_eq!(pool.close().completed, tasks as u64 + 2);
}

fn main() {
    let tasks = std::env::args().nth(1).and_then(|tasks| tasks.parse::<usize>().ok());
    let tasks = tasks.expect("the first argument must be the number of tasks");
    if let Ok(filter) = std::env::var("RUST_LOG") {
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::sink).init();
    }
    // Unlike the main thread's, a spawned thread's thread-locals lie next to its stack.
    thread::spawn(move || submit_then_run(tasks)).join().unwrap();
}
