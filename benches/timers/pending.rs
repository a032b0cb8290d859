//! What each of many pending timers costs to add, to keep and to cancel.

use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::heap::live_bytes;

const SIZES: [usize; 2] = [100_000, 1_000_000];
const ROUNDS: usize = 3;

/// For each timer, in nanoseconds and bytes.
#[derive(Clone, Copy)]
struct Cost {
    add: f64,
    cancel: f64,
    held: f64,
    left: f64,
}

/// The delays are random, so the timers arrive and leave in no order of time.
fn measure<H>(count: usize, add: &impl Fn(Duration) -> H, cancel: &impl Fn(&mut Vec<H>)) -> Cost {
    let (mut random, mut handles) = (Rng::with_seed(1), Vec::with_capacity(count));
    let (before, began) = (live_bytes(), Instant::now());
    handles
        .extend((0..count).map(|_| add(Duration::from_millis(random.u64(3_600_000..7_200_000)))));
    let add = began.elapsed().as_nanos() as f64;
    // tokio's workers go on registering timers after the last spawn. That time is not charged.
    thread::sleep(Duration::from_millis(500));
    let (held, began) = ((live_bytes() - before) as f64, Instant::now());
    cancel(&mut handles);
    let (cancel, left) = (began.elapsed().as_nanos() as f64, (live_bytes() - before) as f64);
    let [add, cancel, held, left] = [add, cancel, held, left].map(|total| total / count as f64);
    Cost { add, cancel, held, left }
}

/// Prints the best round at each size.
fn rows<H>(name: &str, add: impl Fn(Duration) -> H, cancel: impl Fn(&mut Vec<H>)) -> [Cost; 2] {
    SIZES.map(|count| {
        let rounds = (0..ROUNDS).map(|_| measure(count, &add, &cancel));
        let best = rounds.min_by(|a, b| (a.add + a.cancel).total_cmp(&(b.add + b.cancel))).unwrap();
        let Cost { add, cancel, held, left } = best;
        println!("| {name} | {count} | {add:.0} | {cancel:.0} | {held:.0} | {left:.2} |");
        best
    })
}

pub fn growth() -> bool {
    println!("\n### Each of many pending timers\n");
    println!("| | Timers | Add, ns | Cancel, ns | Bytes | Bytes left |\n|---|--:|--:|--:|--:|--:|");
    let pool = crate::pool();
    let [few, many] = rows(
        "crewpool",
        |delay| pool.task().delay(delay).submit(|| ()).unwrap(),
        |handles| handles.drain(..).for_each(|handle| assert!(handle.cancel())),
    );
    let runtime = crate::runtime();
    rows(
        "tokio's timer, then spawn_blocking",
        |delay| {
            runtime.spawn(async move {
                tokio::time::sleep(delay).await;
                tokio::task::spawn_blocking(|| ()).await
            })
        },
        |handles| {
            handles.iter().for_each(|handle| handle.abort());
            runtime.block_on(async {
                for handle in handles.drain(..) {
                    assert!(handle.await.is_err());
                }
            });
        },
    );
    many.add < 2.0 * few.add
        && many.cancel < 2.0 * few.cancel
        && many.held < 2.0 * few.held
        && few.left.max(many.left) < 1.0
}
