//! Every feature, policy and form of submission at once, from several threads, while the pool is
//! resized, paused and shut down. A seed fixes what each thread does, not how they interleave.

mod audit;
mod batches;
#[cfg(feature = "config")]
mod deployed;
mod permits;
mod repeats;
mod state;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crewpool::JoinErrorKind::{self, *};
use crewpool::RejectionPolicy::{CallerRuns, DiscardOldest};
use crewpool::{PoolConfig, QueueCapacity, Schedule, TaskBuilder, TaskHandle, ThreadPoolExecutor};
use fastrand::Rng;

use self::batches::Batches;
use self::state::{IS_SOUND, States};
use crate::support::*;
use crate::{DISTANT, POLICIES, PRIORITIES, fail, with_options};

const PRODUCERS: usize = 3;
const TASKS_EACH: usize = 100;
const KEYS: usize = 3;
const MOST_THREADS: usize = 6;

/// What became of one task.
#[derive(Default)]
struct Record {
    runs: AtomicU64,
    is_released: AtomicBool,
    is_delayed: AtomicBool,
    /// The pool has said that it will never start, or never got it.
    is_doomed: AtomicBool,
}

#[derive(Default)]
struct KeyState {
    is_running: bool,
    starts: u64,
    /// The latest task of each producer to have started.
    latest: [Option<usize>; PRODUCERS],
}

#[derive(Default)]
struct Ledger {
    records: Mutex<Vec<Arc<Record>>>,
    keys: [Mutex<KeyState>; KEYS],
    /// Tasks write here, since the pool would swallow a failed assertion.
    breaches: Mutex<Vec<String>>,
    /// The producers' progress.
    submitted: AtomicUsize,
    refused: AtomicU64,
    repeated_runs: AtomicU64,
    /// Cancelled tasks that may not have been due yet, and are then in no count.
    cancelled_delayed: AtomicU64,
    panics: AtomicU64,
    /// Tasks that may have been refused with no error, or withdrawn and so in no count: the last item
    /// of a batch that ended early, and a permit's task that raced the shutdown.
    unseen: AtomicU64,
    through_permits: AtomicU64,
    /// Tasks that ended while the pool had a spare thread.
    beside_spares: AtomicU64,
}

#[derive(Clone)]
struct Trial {
    pool: ThreadPoolExecutor,
    ledger: Arc<Ledger>,
    has_groups: bool,
    batches: Batches,
    has_repeats: bool,
    states: Option<Arc<States>>,
}

type Submitted = (Arc<Record>, TaskHandle<()>);

fn micros(random: &mut Rng, most: u64) -> Duration {
    Duration::from_micros(random.u64(1..=most))
}

fn choose_config(random: &mut Rng, has_state: bool) -> PoolConfig {
    let mut config = PoolConfig::default();
    config.max_threads = random.usize(1..=MOST_THREADS);
    config.core_threads = random.usize(..=config.max_threads);
    let policies = POLICIES.into_iter().filter(|&policy| !has_state || policy != CallerRuns);
    config.rejection_policy = random.choice(Vec::from_iter(policies)).unwrap();
    config.eager_growth = random.bool();
    let least = usize::from(config.rejection_policy == DiscardOldest);
    config.queue_capacity = match random.u8(..8) {
        0 if config.eager_growth => QueueCapacity::Unbounded,
        0..3 => least.into(),
        _ => random.usize(1..12).into(),
    };
    config.max_queued_per_key = random.bool().then(|| random.usize(..4));
    config.fair_sharing = random.u8(..4) == 0;
    config.max_running_per_group = (random.u8(..5) == 0).then(|| random.usize(1..3));
    config.auto_size = random.u8(..3) == 0 && config.core_threads < config.max_threads;
    config.max_delayed_tasks = random.usize(..20);
    config.start_deadline = (random.u8(..6) == 0).then(|| micros(random, 2000));
    config.keep_alive = micros(random, 500);
    (config.allow_core_timeout, config.prestart) = (random.bool(), random.bool());
    config
}

impl Trial {
    fn check(&self, holds: bool, breach: &str) {
        if !holds {
            self.ledger.breaches.lock().unwrap().push(breach.to_owned());
        }
    }

    /// The guard goes in the task's closure.
    fn new_record(&self) -> (Arc<Record>, OnDrop) {
        let record = Arc::new(Record::default());
        self.ledger.records.lock().unwrap().push(record.clone());
        (record.clone(), OnDrop::new(move || record.is_released.store(true, SeqCst)))
    }

    fn choose_key(random: &mut Rng) -> Option<u8> {
        random.bool().then(|| random.u8(..KEYS as u8))
    }

    fn choose_options(&self, random: &mut Rng, key: Option<u8>) -> TaskBuilder<'_> {
        let deadline = match random.u8(..10) {
            0 => Some(Duration::ZERO),
            1 => Some(DISTANT),
            2 => Some(micros(random, 500)),
            _ => None,
        };
        let priority = random.choice(PRIORITIES).unwrap();
        let options = match (key, random.bool()) {
            (None, true) => self.pool.task(),
            _ => with_options(self.pool.task(), priority, key, deadline),
        };
        match self.has_groups && random.bool() {
            true => options.group(random.u8(..3)).weight(random.u16(..4)),
            false => options,
        }
    }

    /// `turn` is a producer and its count of tasks. A task that a task submits has none.
    fn submit(&self, random: &mut Rng, turn: Option<(usize, usize)>) -> Option<Submitted> {
        let ((record, release), key) = (self.new_record(), Self::choose_key(random));
        let (trial, own, mut forked) = (self.clone(), record.clone(), random.fork());
        let delay = (random.u8(..6) == 0).then(|| micros(random, 500));
        // A delayed task takes its place in its key's order only when it is due.
        let (in_order, due) =
            (turn.filter(|_| delay.is_none()), delay.map(|it| Instant::now() + it));
        let task = move || {
            let _release = release;
            trial.check(due.is_none_or(|due| Instant::now() >= due), "a task started early");
            own.runs.fetch_add(1, SeqCst);
            trial.run(&mut forked, key, in_order);
        };

        let options = delay.into_iter().fold(self.choose_options(random, key), TaskBuilder::delay);
        record.is_delayed.store(delay.is_some(), SeqCst);
        let submitted = match random.u8(..12) {
            0 => options.try_submit(task),
            1 => options.submit_timeout(task, micros(random, 200)),
            // A task that blocked on this future would hide its wait from the pool.
            2 if turn.is_some() => futures_lite::future::block_on(options.submit_async(task)),
            3 | 4 => self.submit_reserved(options, task, turn.is_some() && random.bool()),
            _ => options.submit(task),
        };
        let Ok(handle) = submitted else {
            self.ledger.refused.fetch_add(1, SeqCst);
            record.is_doomed.store(true, SeqCst);
            return None;
        };
        Some((record, handle))
    }

    fn run(&self, random: &mut Rng, key: Option<u8>, turn: Option<(usize, usize)>) {
        self.check(self.states.is_none() || IS_SOUND.get(), "a task ran with no sound state");
        let key = key.map(|key| &self.ledger.keys[usize::from(key)]);
        if let Some(mut key) = key.map(|key| key.lock().unwrap()) {
            self.check(!std::mem::replace(&mut key.is_running, true), "a key ran twice at once");
            key.starts += 1;
            if let Some((producer, turn)) = turn {
                let before = key.latest[producer].replace(turn);
                self.check(before < Some(turn), "a key ran out of order");
            }
        }
        match random.u8(..10) {
            0 => thread::sleep(micros(random, 200)),
            1 | 2 => self.submit(random, None).into_iter().for_each(|inner| self.join(inner)),
            3 => self.run_batch(random, true),
            4 if self.pool.stats().spare_threads > 0 => {
                self.ledger.beside_spares.fetch_add(1, SeqCst);
            }
            _ => {}
        }
        key.into_iter().for_each(|key| key.lock().unwrap().is_running = false);
        if random.u8(..12) == 0 {
            self.ledger.panics.fetch_add(1, SeqCst);
            IS_SOUND.set(false);
            fail();
        }
    }

    fn join(&self, (record, handle): Submitted) {
        let kind: Option<JoinErrorKind> = handle.join().err().map(|error| error.kind());
        match kind {
            // The task stays in the pool, and is only checked at the end.
            Some(WouldDeadlock | Interrupted) => {}
            None | Some(Panicked) => self.check(
                record.runs.load(SeqCst) == 1 && record.is_released.load(SeqCst),
                "a result came before its task had run and been dropped",
            ),
            Some(_) => record.is_doomed.store(true, SeqCst),
        }
    }

    fn produce(&self, producer: usize, mut random: Rng) {
        let mut pending: Vec<Submitted> = Vec::new();
        let schedule = self.has_repeats.then(|| self.schedule(&mut random)).flatten();
        for turn in 0..TASKS_EACH {
            pending.extend(self.submit(&mut random, Some((producer, turn))));
            self.ledger.submitted.fetch_add(1, SeqCst);
            match (random.u8(..12), pending.last()) {
                (0, Some((record, handle))) if handle.cancel() => {
                    let is_delayed = record.is_delayed.load(SeqCst);
                    self.ledger.cancelled_delayed.fetch_add(is_delayed.into(), SeqCst);
                    record.is_doomed.store(true, SeqCst)
                }
                (1, Some(_)) => self.join(pending.swap_remove(random.usize(..pending.len()))),
                (2, _) => self.run_batch(&mut random, false),
                (3, _) if self.has_repeats => self.retry(&mut random),
                (4, _) => self.hold_a_place(&mut random),
                _ => {}
            }
        }
        pending.into_iter().for_each(|task| self.join(task));
        schedule.filter(|_| random.bool()).inspect(Schedule::cancel);
    }

    /// Stops halfway through the producers' work or at its end, and leaves the pool unpaused.
    fn meddle(&self, random: &mut Rng, apply: impl Fn(PoolConfig)) {
        let (pool, total) = (&self.pool, PRODUCERS * TASKS_EACH);
        let stop_at = random.usize(total / 2..=total);
        // Bounded, so that a later change cannot hide a wake-up that was lost.
        for _ in 0..random.usize(..40) {
            match random.u8(..4) {
                0 => pool.pause(),
                1 => pool.resume(),
                _ => apply(choose_config(random, self.states.is_some())),
            }
            let stats = pool.stats();
            let placed =
                stats.completed + stats.dropped.total() + (stats.queued + stats.active) as u64;
            self.check(placed <= stats.accepted, "a task was counted twice");
            self.check(
                stats.threads - stats.spare_threads <= MOST_THREADS,
                "there were too many threads",
            );
            thread::sleep(micros(random, 200));
        }
        pool.resume();
        eventually("the producers get on", || self.ledger.submitted.load(SeqCst) >= stop_at);
        let ending = random.u8(..6);
        if ending < 3 && random.bool() {
            pool.pause();
        }
        match ending {
            0 => pool.shutdown(),
            1 => drop(pool.shutdown_now()),
            2 => assert!(pool.close().terminated),
            _ => {}
        }
    }
}

/// Runs several at once, since a trial mostly waits for the monitor to find its cycles.
fn for_each_seed<T: Send>(by_default: u64, trial: impl Fn(u64) -> T + Sync) -> Vec<T> {
    let seeds = std::env::var("CREWPOOL_SEEDS").map_or(by_default, |seeds| seeds.parse().unwrap());
    let next = AtomicU64::new(0);
    let unclaimed = || Some(next.fetch_add(1, SeqCst)).filter(|&seed| seed < seeds);
    let run = || Vec::from_iter(std::iter::from_fn(unclaimed).map(&trial));
    thread::scope(|scope| {
        let named = || thread::Builder::new().name("mixed".into());
        let threads = [(); 4].map(|()| named().spawn_scoped(scope, run).unwrap());
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

/// `build` gives a pool, and the way to change its settings.
fn run_trial<A: Fn(PoolConfig)>(
    seed: u64,
    build: impl FnOnce(PoolConfig, Option<Arc<States>>) -> (ThreadPoolExecutor, A),
) -> Trial {
    let (_guard, mut random) = (fail_if_hung(), Rng::with_seed(seed));
    let batches = match seed % 10 {
        0 | 1 => Batches::OfTasks,
        2 => Batches::OfQuickItems,
        _ => Batches::None,
    };
    let states = (seed % 7 == 1).then(|| States::failing_at(random.u64(2..60)));
    let (pool, apply) = build(choose_config(&mut random, states.is_some()), states.clone());
    let (has_groups, has_repeats) = (random.bool(), seed.is_multiple_of(3));
    let trial = Trial { pool, ledger: Arc::default(), has_groups, has_repeats, batches, states };
    thread::scope(|scope| {
        for producer in 0..PRODUCERS {
            let (trial, random) = (&trial, random.fork());
            scope.spawn(move || trial.produce(producer, random));
        }
        trial.meddle(&mut random, &apply);
    });
    assert!(trial.pool.close().terminated);
    trial.audit(seed);
    trial
}

#[test]
fn the_guarantees_hold_with_everything_mixed() {
    let trials = for_each_seed(150, |seed| {
        let Trial { pool, ledger, .. } = run_trial(seed, |config, states| {
            let builder = ThreadPoolExecutor::builder("mixed").config(config).on_failure(|_| ());
            let pool = match states {
                Some(states) => (*builder.build_with_state(states.factory()).unwrap()).clone(),
                None => builder.build().unwrap(),
            };
            (pool.clone(), move |new: PoolConfig| pool.reconfigure(|it| *it = new.clone()).unwrap())
        });
        let stats = pool.stats();
        let (by, dropped) = (stats.rejected, stats.dropped);
        [
            [by.refused(), by.ran_on_caller(), by.discarded()],
            [by.displaced_another(), by.waited(), dropped.cancelled],
            [dropped.evicted, dropped.expired, dropped.shutdown],
            [stats.retries, stats.worker_state_failures, (stats.limit < stats.max_threads).into()],
            [&ledger.through_permits, &ledger.beside_spares, &ledger.cancelled_delayed]
                .map(|count| count.load(SeqCst)),
        ]
        .concat()
    });
    let sum = |path: usize| trials.iter().map(|taken| taken[path]).sum();
    let paths_taken: Vec<u64> = (0..trials[0].len()).map(sum).collect();
    assert!(!paths_taken.contains(&0), "the trials miss a path: {paths_taken:?}");
}
