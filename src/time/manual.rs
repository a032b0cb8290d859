//! A clock that only a test moves, and the record of which of its tasks are waiting.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::time::Instant;

use super::limit::nanos;
use crate::sync::thread::{self, Thread};
use crate::sync::{AtomicU64, Mutex};

/// So far ahead of the real clock that no thread's timed sleep ever reaches a moment of this one.
const ORIGIN: u64 = 1 << 61;

pub(crate) struct ManualClock {
    now: AtomicU64,
    waits: Mutex<Waits>,
    instants: Mutex<BTreeMap<Instant, u64>>,
}

/// Only a waiting thread can tell whether its wait is over. So the test asks them all, in rounds.
#[derive(Default)]
struct Waits {
    all: Vec<Wait>,
    round: u64,
    /// How many waits have begun or ended.
    changes: u64,
}

struct Wait {
    thread: Thread,
    /// When it ends, if it is a sleep.
    until: Option<u64>,
    /// The last round in which it found that it must go on waiting.
    round: Option<u64>,
}

impl ManualClock {
    pub fn new() -> Self {
        Self { now: AtomicU64::new(ORIGIN), waits: Mutex::default(), instants: Mutex::default() }
    }

    pub fn now(&self) -> u64 {
        self.now.load(Acquire)
    }

    /// Whether a moment was read from such a clock, and not from the real one.
    pub fn is_source_of(moment: u64) -> bool {
        moment >= ORIGIN
    }

    pub fn elapsed(&self) -> u64 {
        self.now() - ORIGIN
    }

    /// An instant is as far ahead of this clock as it is of the real one when it is first asked about.
    pub fn moment_of(&self, instant: Instant) -> u64 {
        let ahead = nanos(instant.saturating_duration_since(Instant::now()));
        *self.instants.lock().entry(instant).or_insert(self.now().saturating_add(ahead))
    }

    pub fn move_to(&self, moment: u64) {
        // The last moment is left for "never".
        self.now.fetch_max(moment.min(u64::MAX - 1), AcqRel);
    }

    /// Lists this thread as waiting while `block` parks it. `block` must check its argument at each wake-up.
    pub fn wait(
        &self,
        until: Option<u64>,
        done: impl Fn() -> bool,
        block: impl FnOnce(&dyn Fn() -> bool),
    ) {
        let this = thread::current();
        let is_own = |wait: &Wait| wait.thread.id() == this.id();
        self.change(|all| all.push(Wait { thread: this.clone(), until, round: None }));
        block(&|| {
            let round = self.waits.lock().round;
            let is_done = done();
            if let Some(own) = self.waits.lock().all.iter_mut().find(|wait| is_own(wait)) {
                own.round = (!is_done).then_some(round);
            }
            is_done
        });
        self.change(|all| all.retain(|wait| !is_own(wait)));
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Wait>)) {
        let mut waits = self.waits.lock();
        change(&mut waits.all);
        waits.changes += 1;
    }

    /// Has every waiting thread check again whether it must go on waiting.
    pub fn begin_round(&self) {
        let mut waits = self.waits.lock();
        waits.round += 1;
        waits.all.iter().for_each(|wait| wait.thread.unpark());
    }

    /// How many have found in this round that they must.
    pub fn still_waiting(&self) -> usize {
        let waits = self.waits.lock();
        waits.all.iter().filter(|wait| wait.round == Some(waits.round)).count()
    }

    pub fn changes(&self) -> u64 {
        self.waits.lock().changes
    }

    /// When the next sleep ends.
    pub fn next_wake(&self) -> Option<u64> {
        self.waits.lock().all.iter().filter_map(|wait| wait.until).min()
    }
}
