//! `map` and its forms against parallel iterators, on two threads each.

use std::hint::black_box;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use crewpool::ThreadPoolExecutor;
use futures_lite::stream;
use pariter::{IteratorExt, ParallelMapBuilder};
use rayon::iter::{ParallelBridge, ParallelIterator};

use crate::computing::compute;
use crate::load::micros;
use crate::table::{Contestant, ROUNDS, contestant, heading, percentile, row, take_turns};

const THREADS: usize = 2;
/// The first few contestants are crewpool's.
const FORMS: usize = 4;
/// It gives its caller no item's result, so it has no time to the first.
const IN_PLACE: &str = "par_bridge (sums in place)";

#[derive(Clone, Copy)]
struct Round {
    nanos_per_item: f64,
    micros_to_first: f64,
}

/// Times the results of `0..items`, each of which must be its item.
fn time<R: Iterator<Item = u64>>(items: u64, start: impl FnOnce() -> R) -> Round {
    let began = Instant::now();
    let mut results = start();
    let first = results.next().unwrap();
    let micros_to_first = micros(began.elapsed());
    assert_eq!(first + results.sum::<u64>(), items * (items - 1) / 2);
    Round { nanos_per_item: began.elapsed().as_nanos() as f64 / items as f64, micros_to_first }
}

/// How many items a round has.
#[derive(Clone, Copy)]
enum Length {
    Items(u64),
    /// As many as take 100 ms at the last round's pace, for contestants that are a hundred times apart.
    Timed,
}

fn enter(
    name: &'static str,
    length: Length,
    round: impl Fn(u64) -> Round + 'static,
) -> Contestant<'static, Round> {
    let mut timed_items = 100_000;
    contestant(name, move || {
        let round = round(if let Length::Items(items) = length { items } else { timed_items });
        timed_items = (100e6 / round.nanos_per_item) as u64 + 1;
        round
    })
}

fn contestants(
    length: Length,
    call: impl Fn(u64) -> u64 + Copy + Send + Sync + 'static,
) -> Vec<Contestant<'static, Round>> {
    let pool = ThreadPoolExecutor::builder("bench").max_threads(THREADS).build().unwrap();
    let rayon = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(THREADS).build().unwrap());
    let ours = |name, round: fn(&ThreadPoolExecutor, u64, _) -> Round| {
        let pool = pool.clone();
        enter(name, length, move |items| round(&pool, items, call))
    };
    let pariter = |name, buffer| {
        let options = move |it: ParallelMapBuilder<_>| it.threads(THREADS).buffer_size(buffer);
        enter(name, length, move |items| {
            time(items, || (0..items).parallel_map_custom(options, call))
        })
    };
    let for_channel = rayon.clone();
    let through_channel = move |items| {
        let (send, results) = mpsc::sync_channel(65_536);
        let send_each = move |item| send.send(call(item)).unwrap();
        for_channel.spawn(move || (0..items).par_bridge().for_each(send_each));
        results.into_iter()
    };
    let in_place = move |items| rayon.install(|| (0..items).par_bridge().map(call).sum());
    vec![
        ours("map", |pool, items, call| time(items, || pool.map(0..items, call).flatten())),
        ours("map_unordered", |pool, items, call| {
            time(items, || pool.map_unordered(0..items, call).flatten())
        }),
        ours("map, a task for each item", |pool, items, call| {
            time(items, || pool.map(0..items, call).max_items_per_task(1).flatten())
        }),
        ours("map_async", |pool, items, call| {
            time(items, || stream::block_on(pool.map_async(stream::iter(0..items), call)).flatten())
        }),
        pariter("pariter (buffer of 32)", 32),
        pariter("pariter (1,024)", 1024),
        pariter("pariter (65,536)", 65_536),
        enter("par_bridge (channel)", length, move |items| time(items, || through_channel(items))),
        enter(IN_PLACE, length, move |items| time(items, || std::iter::once(in_place(items)))),
    ]
}

/// Nine in ten take 2 µs, nearly all the rest 100 µs, and one in 500 takes 2 ms.
fn uneven_nanos(item: u64) -> u64 {
    match fastrand::Rng::with_seed(item).u32(..500) {
        0 => 2_000_000,
        1..50 => 100_000,
        _ => 2_000,
    }
}

pub fn batches() {
    let taking = |nanos: fn(u64) -> u64| {
        move |item| {
            compute(nanos(item));
            item
        }
    };
    let shapes = [
        ("empty", contestants(Length::Timed, black_box)),
        ("1 µs", contestants(Length::Items(200_000), taking(|_| 1_000))),
        ("100 µs", contestants(Length::Items(2_000), taking(|_| 100_000))),
        ("uneven", contestants(Length::Items(15_000), taking(uneven_nanos))),
    ];
    for (shape, contestants) in shapes {
        let rounds = take_turns(ROUNDS, contestants);
        let medians = |figure: fn(&Round) -> f64| {
            let median =
                |rounds: &[Round]| percentile(&mut Vec::from_iter(rounds.iter().map(figure)), 0.5);
            Vec::from_iter(rounds.iter().map(|(name, rounds)| (*name, median(rounds))))
        };
        let rows = |figures: &[(&str, f64)]| {
            let (forms, peers) = figures.split_at(FORMS);
            forms.iter().for_each(|form| _ = row(form.0, &[&[*form], peers].concat()));
        };
        heading(&format!("Batches of {shape} items"), "ns per item");
        rows(&medians(|round| round.nanos_per_item));
        heading(&format!("The first result of {shape} items"), "µs");
        let mut to_first = medians(|round| round.micros_to_first);
        to_first.retain(|(name, _)| *name != IN_PLACE);
        rows(&to_first);
    }
}
