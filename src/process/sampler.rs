//! Looks at the threads of each pool that has work, and has its diagnosis brought up to date.
//!
//! The looks of all pools share one budget, so their cost does not grow with threads or pools.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::{Arc, Weak};

use rustc_hash::FxBuildHasher;

use super::sizer::Sizer;
use crate::diagnosis::{Counts, Interval, Judge, Period, observe};
use crate::os::{self, CpuCounters};
use crate::scheduler::Scheduler;
use crate::scheduler::sampling::{self, Totals};
use crate::sizing::TICK;
use crate::stats::PoolState;
use crate::time::now;

const MILLI: u64 = 1_000_000;
const MIN_PAUSE: u64 = 25 * MILLI;
const MAX_PAUSE: u64 = 700 * MILLI;
/// Each thread that is looked at, and each pool, adds this to the pause before the next round.
const PAUSE_PER_READ: u64 = 3 * MILLI;
/// How many threads a round looks at, if that gives each pool its least.
const THREADS_PER_ROUND: usize = 32;
const MIN_THREADS_PER_POOL: usize = 4;
const MIN_INTERVAL: u64 = 50 * MILLI;
const MIN_PERIOD: u64 = 950 * MILLI;

#[derive(Default)]
pub(super) struct Sampler {
    /// By the pool's address, which its weak reference keeps from being used again.
    /// Boxed, since the map allocates many entries at once and keeps some when it is empty.
    watches: BTreeMap<usize, Box<Watch>>,
    cpus: Cpus,
}

impl Sampler {
    /// Has the pool sampled until it has been idle for a while.
    pub fn watch(&mut self, pool: &Arc<Scheduler>) {
        let address = Arc::as_ptr(pool).addr();
        // A pool on a test's clock has no rates to measure.
        if !self.watches.contains_key(&address) && pool.hooks.clock.is_none() {
            // It joins the next round of the others, so that they share their wake-ups.
            let due = self.watches.values().next().map_or(0, |other| other.due);
            self.watches.insert(address, Box::new(Watch::new(pool, due, self.cpus.latest())));
        }
    }

    /// When the next round is.
    pub fn due(&self) -> Option<u64> {
        self.watches.values().map(|watch| watch.due).min()
    }

    /// Looks at each pool that is due. `release` is given each reference that this takes, and
    /// `restore` each pool whose raised limit may need threads.
    pub fn round(&mut self, release: impl Fn(Arc<Scheduler>), restore: impl Fn(&Arc<Scheduler>)) {
        let (began, mut reads) = (now(), 0);
        let threads = (THREADS_PER_ROUND / self.watches.len().max(1)).max(MIN_THREADS_PER_POOL);
        self.watches.retain(|_, watch| {
            if watch.due > began {
                return true;
            }
            let Some(pool) = watch.pool.upgrade() else { return false };
            reads += 1 + watch.look(&pool, threads);
            if watch.sizer.step(&pool) {
                restore(&pool);
            }
            let goes_on = watch.conclude(&pool, &mut self.cpus);
            if !goes_on {
                sampling::publish(&pool, None);
                watch.judge = Judge::new();
            }
            let is_sizing = watch.sizer.is_on() && !pool.is_terminated();
            release(pool);
            goes_on || is_sizing
        });
        let is_resting = self.watches.values().all(|watch| watch.is_resting);
        let next = now() + if is_resting { 250 * MILLI } else { pause(reads, began) };
        for watch in self.watches.values_mut().filter(|watch| watch.due <= began) {
            watch.due = next.min(watch.next_for_sizing(began));
        }
    }
}

fn pause(reads: usize, seed: u64) -> u64 {
    vary((reads as u64 * PAUSE_PER_READ).clamp(MIN_PAUSE, MAX_PAUSE), seed)
}

/// Pauses vary, so that the looks cannot fall into step with the tasks.
fn vary(mean: u64, seed: u64) -> u64 {
    mean * 3 / 4 + (FxBuildHasher.hash_one(seed) >> 16) % (mean / 2)
}

/// The system's totals, read once for all the pools whose periods end together.
#[derive(Default)]
struct Cpus(Option<(u64, CpuCounters)>);

impl Cpus {
    fn latest(&mut self) -> CpuCounters {
        self.0.take_if(|(at, _)| now() > *at + 250 * MILLI);
        self.0.get_or_insert_with(|| (now(), os::read_cpus())).1
    }
}

/// The sampling of one pool.
struct Watch {
    pool: Weak<Scheduler>,
    due: u64,
    next_slot: usize,
    looked_at: u64,
    /// It has had no work since its last period began.
    is_resting: bool,
    /// What is being added up, and the pool's totals when each began.
    interval: Interval,
    before_interval: Totals,
    period: Period,
    before_period: Counts,
    judge: Judge,
    sizer: Sizer,
}

impl Watch {
    fn new(pool: &Arc<Scheduler>, due: u64, cpus: CpuCounters) -> Self {
        let totals = sampling::totals(pool);
        Self {
            pool: Arc::downgrade(pool),
            due,
            next_slot: 0,
            looked_at: totals.at,
            is_resting: false,
            interval: Interval::default(),
            period: Period::starting(cpus),
            before_period: totals.counts.clone(),
            before_interval: totals,
            judge: Judge::new(),
            sizer: Sizer::default(),
        }
    }

    /// Returns how many threads it looked at.
    fn look(&mut self, pool: &Arc<Scheduler>, threads: usize) -> usize {
        let mut look = sampling::begin_look(pool, &mut self.next_slot, threads);
        if !look.subjects.is_empty() {
            let address = Arc::as_ptr(pool).addr();
            let pool_memory = address..address + size_of::<Scheduler>();
            observe(&mut look.subjects, look.active, pool_memory, look.at);
            sampling::end_look(pool, &mut look.subjects);
            look.subjects.iter().for_each(|subject| self.sizer.add_clocks(subject.spent));
            self.is_resting = false;
        }
        let nanos = look.at - std::mem::replace(&mut self.looked_at, look.at);
        self.period.note(&mut self.interval, &look.subjects, (look.active, look.queue), nanos);
        if look.at >= self.before_interval.at + MIN_INTERVAL {
            let interval = self.end_interval(sampling::totals(pool));
            self.period.time.add(&interval);
        }
        look.subjects.len()
    }

    /// A pool with `auto_size` is looked at more often than the budget allows, also when it is idle.
    fn next_for_sizing(&self, now: u64) -> u64 {
        match (self.sizer.is_on(), self.is_resting) {
            (false, _) => u64::MAX,
            (true, false) => now + vary((TICK * 1e9) as u64, now),
            (true, true) => now + (3.0 * TICK * 1e9) as u64,
        }
    }

    fn end_interval(&mut self, totals: Totals) -> Interval {
        let before = std::mem::replace(&mut self.before_interval, totals);
        let (after, mut interval) = (&self.before_interval, std::mem::take(&mut self.interval));
        interval.elapsed = after.at - before.at;
        interval.busy = after.busy_nanos.saturating_sub(before.busy_nanos) as u64;
        interval.completed = after.counts.run.count() - before.counts.run.count();
        interval
    }

    /// Publishes a diagnosis if a period is over. False once there is no more to watch.
    fn conclude(&mut self, pool: &Scheduler, cpus: &mut Cpus) -> bool {
        let totals = &self.before_interval;
        if totals.state == PoolState::Terminated {
            return false;
        }
        if self.period.time.elapsed < MIN_PERIOD {
            return true;
        }
        let cpus = cpus.latest();
        let mut period = std::mem::replace(&mut self.period, Period::starting(cpus));
        period.cpus[1] = cpus;
        period.counts = totals.counts.since(&self.before_period);
        self.before_period = totals.counts.clone();
        self.is_resting = period.is_idle();
        if totals.state == PoolState::Paused {
            // The queue of a pause says nothing about the pool.
            return false;
        }
        let diagnosis = self.judge.judge(period, &sampling::present(pool), &pool.names);
        sampling::publish(pool, Some(diagnosis));
        !self.judge.is_done()
    }
}
