//! Streams of very short tasks, which one worker runs faster than several.
//!
//! Passing a lock between cores takes longer than such a task. So while one worker is on a *streak*,
//! the others sleep, and one of them does so on a short timer: if the streak meets a long task, that
//! one takes over about as soon as a woken worker would have. The worker on the streak lets tasks
//! gather for a moment, rather than take the submitters' lock for each.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::sync::AtomicU64;
use crate::time::{TimeLimit, now};
use crate::wait::pause;

/// A worker judges its pace after this many tasks. A model has only a few.
pub(super) const BATCH: usize = if cfg!(crewpool_model) { 2 } else { 32 };
/// A task whose future the worker wakes counts as this many, since a second worker would only contend for its runtime.
pub(super) const TASKS_PER_WAKE: usize = 2;
/// For a slower batch, a second worker gains more than it costs.
const MAX_BATCH_NANOS: u64 = 10_000;
/// Outlasts the context switch of a worker that wakes on the same core.
const STREAK_NANOS: u64 = 25_000;
/// How long tasks may gather, in all and for each that the queue holds, so that a small queue does not stand full.
const MAX_GATHER_NANOS: u64 = 3_000;
const GATHER_NANOS_PER_TASK: u64 = 16;
const NAP: Duration = Duration::from_micros(50);

/// One worker's view of the pool's streak.
pub(super) struct Streak<'a> {
    /// When the pool's streak lapses, whoever is on it.
    lapses_at: &'a AtomicU64,
    /// What this worker last wrote there.
    own: u64,
    batch_began: u64,
    next_refill: u64,
}

impl<'a> Streak<'a> {
    pub fn new(lapses_at: &'a AtomicU64) -> Self {
        Self { lapses_at, own: 0, batch_began: 0, next_refill: 0 }
    }

    /// Begins or extends a streak if the batch was quick. False if another worker is on one.
    pub fn end_batch(&mut self, now: u64) -> bool {
        let may_go_on = !self.belongs_to_another(now);
        if may_go_on && now < self.batch_began + MAX_BATCH_NANOS {
            self.own = now + STREAK_NANOS;
            self.lapses_at.store(self.own, Relaxed);
        }
        self.batch_began = now;
        may_go_on
    }

    pub fn belongs_to_another(&self, now: u64) -> bool {
        let lapses_at = self.lapses_at.load(Relaxed);
        now < lapses_at && lapses_at != self.own
    }

    /// A lone task is from a submitter who waits for each answer, and no more would gather.
    pub fn note_refill(&mut self, tasks: usize, capacity: usize, now: u64) {
        let nanos = GATHER_NANOS_PER_TASK.saturating_mul(capacity as u64).min(MAX_GATHER_NANOS);
        self.next_refill = if tasks > 1 { now + nanos } else { 0 };
    }

    /// Call with no lock held, when the backlog has run out.
    pub fn let_tasks_gather(&self, now: u64) {
        if now < self.own.min(self.next_refill) {
            pause(self.next_refill - now);
        }
    }

    /// Returns a moment after the other worker's streak has lapsed.
    pub fn wait_out(&self) {
        while self.belongs_to_another(now()) {
            TimeLimit::after(NAP).park();
        }
    }
}
