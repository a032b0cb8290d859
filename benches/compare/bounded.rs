//! Pools and queues that fill.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use crewpool::{BlockingQueue, ThreadPoolExecutor};
use tokio::sync::Semaphore;

use crate::computing::compute;
use crate::dispatch;
use crate::load::{Tally, beside};
use crate::peers::{self, Pool};
use crate::table::{Contestant, contestant, heading, race, summary};

const TASKS: u64 = 120_000;
/// Capacity, producers and consumers.
const SHAPES: [(usize, u64, usize); 6] =
    [(25, 1, 2), (25, 4, 2), (25, 8, 16), (1024, 1, 2), (1024, 4, 2), (1024, 8, 16)];

/// A bounded channel whose threads end when its sender is dropped.
fn channel<T: Send + 'static>(
    capacity: usize,
    threads: usize,
    consume: impl Fn(T) + Copy + Send + 'static,
) -> crossbeam_channel::Sender<T> {
    let (sender, receiver) = crossbeam_channel::bounded(capacity);
    for receiver in std::iter::repeat_n(receiver, threads) {
        thread::spawn(move || receiver.into_iter().for_each(consume));
    }
    sender
}

fn against_channel(capacity: usize, producers: u64, workers: usize) -> Vec<Contestant<'static>> {
    let (pool, ours) =
        (ThreadPoolExecutor::fixed("bench", workers, capacity).unwrap(), Tally::new());
    let (sender, theirs) =
        (channel(capacity, workers, |task: Box<dyn FnOnce() + Send>| task()), Tally::new());
    vec![
        contestant("crewpool", move || {
            ours.burst(producers, TASKS, |id| pool.execute(ours.task(id)).unwrap())
        }),
        contestant("crossbeam channel", move || {
            theirs.burst(producers, TASKS, |id| sender.send(Box::new(theirs.task(id))).unwrap())
        }),
    ]
}

pub fn block() {
    heading("A full queue under `Block`", "ns per task");
    for (capacity, producers, workers) in SHAPES {
        let contestants = against_channel(capacity, producers, workers);
        race(&format!("queue of {capacity}, {producers} into {workers}"), contestants);
    }
}

/// No peer has a bound of its own. Users put a semaphore in front, or feed threads from a channel.
pub fn default_queue() {
    const CAPACITY: usize = 1024;
    heading("The default queue of 1,024, with submitters that wait for room", "ns per task");
    let ratios = dispatch::SHAPES[..4].iter().map(|&(producers, workers)| {
        let with_semaphore = |(name, pool): (_, Pool)| {
            let permits = &*Box::leak(Box::new(Semaphore::new(CAPACITY + workers)));
            let tally = Tally::new();
            contestant(name, move || {
                tally.burst(producers, tally.burst_size(), |id| {
                    let permit = futures_lite::future::block_on(permits.acquire()).unwrap();
                    pool.execute(move || drop((tally.count(id), permit)));
                })
            })
        };
        let mut contestants = against_channel(CAPACITY, producers, workers);
        contestants.extend(peers::others(workers).into_iter().map(with_semaphore));
        race(&dispatch::shape(producers, workers), contestants)
    });
    summary(&Vec::from_iter(ratios));
}

pub fn blocking_queue() {
    heading("`BlockingQueue`", "ns per item");
    for (capacity, producers, consumers) in SHAPES {
        let (queue, ours, theirs) = (BlockingQueue::new(capacity), Tally::new(), Tally::new());
        for queue in std::iter::repeat_n(queue.clone(), consumers) {
            thread::spawn(move || {
                std::iter::from_fn(|| queue.take().ok()).for_each(|id| ours.count(id))
            });
        }
        let sender = channel(capacity, consumers, move |id| theirs.count(id));
        let contestants = vec![
            contestant("crewpool", || ours.burst(producers, TASKS, |id| queue.put(id).unwrap())),
            contestant("crossbeam channel", || {
                theirs.burst(producers, TASKS, |id| sender.send(id).unwrap())
            }),
        ];
        race(&format!("capacity {capacity}, {producers} into {consumers}"), contestants);
        queue.close();
    }
}

pub fn refusals() {
    heading("A storm of refusals", "ns per task of 1 µs on one worker");
    let (pool, tally) =
        (&ThreadPoolExecutor::builder("bench").core_threads(1).build().unwrap(), Tally::new());
    let resize = |capacity: u64| {
        pool.reconfigure(|config| config.queue_capacity = (capacity as usize).into()).unwrap()
    };
    // The backlog is built while paused and then left above capacity, so every submit is refused.
    let drain_beside = move |neighbour: &(dyn Fn() + Sync)| {
        // The last round may have left one of its neighbour's tasks.
        pool.submit_timeout(|| (), Duration::MAX).unwrap().join().unwrap();
        resize(TASKS);
        pool.pause();
        for id in 0..TASKS {
            pool.execute(move || (compute(1_000), tally.count(id)).1).unwrap();
        }
        resize(0);
        beside(neighbour, || tally.time(TASKS, || (Instant::now(), pool.resume()).0))
    };
    let contestants = vec![
        contestant("crewpool", || drain_beside(&|| drop(black_box(pool.execute(|| ()))))),
        contestant("beside a thread that only computes", || drain_beside(&|| compute(1_000))),
    ];
    race("beside a thread that is refused without pause", contestants);
}
