//! A hot key may take one worker. The other keys should get all that the rest can do.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use crewpool::{RejectReason, ThreadPoolExecutor};

use crate::{TARGET, WORKERS};

const KEYS: usize = 10_000;
const HOT: usize = 0;
const TASK: Duration = Duration::from_millis(1);
const LOAD_LASTS: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Turns {
    accepted: AtomicU64,
    finished: AtomicU64,
}

/// A pool and its keys. Only one thread submits to each key, so their order is known.
struct Trial {
    pool: ThreadPoolExecutor,
    keys: Arc<Vec<Turns>>,
    until: Instant,
}

impl Trial {
    /// A task that panics unless every earlier one of its key has finished, and no later one.
    fn task(&self, key: usize) -> impl FnOnce() + Send + use<> {
        let (keys, turn) = (self.keys.clone(), self.keys[key].accepted.fetch_add(1, SeqCst));
        move || {
            assert_eq!(keys[key].finished.load(SeqCst), turn, "key {key} started out of order");
            thread::sleep(TASK);
            assert_eq!(keys[key].finished.fetch_add(1, SeqCst), turn, "key {key} overlapped");
        }
    }

    fn submit(&self, key: usize) {
        self.pool.task().key(key).execute(self.task(key)).unwrap();
    }

    fn submit_cold(&self, random: &mut fastrand::Rng) {
        self.submit(random.usize(HOT + 1..KEYS));
    }

    fn offer_hot(&self) {
        if let Err(refused) = self.pool.task().key(HOT).try_execute(self.task(HOT)) {
            assert!([RejectReason::KeyLimit, RejectReason::Saturated].contains(&refused.reason()));
            self.keys[HOT].accepted.fetch_sub(1, SeqCst);
        }
    }

    fn repeat(&self, mut submit: impl FnMut(&mut fastrand::Rng)) {
        let mut random = fastrand::Rng::with_seed(1);
        while Instant::now() < self.until {
            submit(&mut random);
        }
    }
}

/// Tasks a second: of the hot key, and all the others.
fn rates(workers: usize, load: impl FnOnce(&Trial)) -> (f64, f64) {
    let pool = ThreadPoolExecutor::fixed("keys", workers, 1024).unwrap();
    let keys = Arc::new(Vec::from_iter((0..KEYS).map(|_| Turns::default())));
    let began = Instant::now();
    let trial = Trial { pool, keys, until: began + LOAD_LASTS };
    load(&trial);
    let (all, hot) = (trial.pool.stats().completed, trial.keys[HOT].finished.load(SeqCst));
    let seconds = began.elapsed().as_secs_f64();

    trial.pool.close();
    assert_eq!(trial.pool.stats().failed.total(), 0, "the order was broken");
    assert!(trial.keys.iter().all(|key| key.accepted.load(SeqCst) == key.finished.load(SeqCst)));
    (hot as f64 / seconds, (all - hot) as f64 / seconds)
}

pub fn hot_key() -> bool {
    println!(
        "\n### {KEYS} keys, one of them hot, with tasks of {TASK:?} on {WORKERS} threads\n\n\
         | Load | Hot key, tasks/s | Others, tasks/s | Of what the rest allow |\n|---|--:|--:|--:|"
    );
    let (_, allowed) = rates(WORKERS - 1, |trial| {
        trial.repeat(|_| trial.pool.execute(|| thread::sleep(TASK)).unwrap());
    });
    println!("| No keys, one thread fewer | | {allowed:.0} | |");
    let row = |name: &str, load: fn(&Trial)| {
        let (hot, others) = rates(WORKERS, load);
        println!("| {name} | {hot:.0} | {others:.0} | {:.1}% |", 100.0 * others / allowed);
        others / allowed >= TARGET
    };
    let blocking = row("The hot key's submitter blocks at its limit", |trial| {
        thread::scope(|scope| {
            scope.spawn(|| trial.repeat(|_| trial.submit(HOT)));
            trial.repeat(|random| trial.submit_cold(random));
        });
    });
    let refused = row("Every other task is hot, and refused at its limit", |trial| {
        trial.repeat(|random| {
            trial.submit_cold(random);
            trial.offer_hot();
        });
    });
    blocking && refused
}
