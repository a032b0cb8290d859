//! Where submitters leave the tasks that are certain to be accepted.
//!
//! It has a lock of its own, so submitters and workers share no cache line while tasks flow. A worker
//! that runs out takes everything in it at once.

use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::admission::Limits;
use super::backlog::{Backlog, Tasks};
use super::idle::IdleWorkers;
use super::timers::{Timer, Timers};
use crate::config::RejectionPolicy;
use crate::sync::thread::Thread;
use crate::sync::{AtomicBool, AtomicU8, AtomicU64};
use crate::task::{Deadline, Job, Priority, TaskId};
use crate::time::now;

/// What submitters and workers read of each other without taking the other's lock.
#[derive(Default)]
pub(super) struct Signals {
    /// Accepted tasks that have left the backlog. Written under the state's lock.
    dequeued: CachePadded<AtomicU64>,
    /// The priorities of the tasks in the inbox.
    inbox_levels: CachePadded<AtomicU8>,
    /// Ends a searching worker's spin.
    has_work: CachePadded<AtomicBool>,
    pub streak_lapses_at: CachePadded<AtomicU64>,
}

impl Signals {
    #[inline]
    pub fn dequeued(&self) -> u64 {
        self.dequeued.load(Acquire)
    }

    /// Call under the state's lock, which is why a plain store will do.
    #[inline]
    pub fn count_dequeued(&self) {
        self.dequeued.store(self.dequeued.load(Relaxed) + 1, Release);
    }

    #[inline]
    pub fn inbox_levels(&self) -> u8 {
        self.inbox_levels.load(Relaxed)
    }

    #[inline]
    pub fn has_work(&self) -> bool {
        self.has_work.load(Relaxed)
    }

    #[inline]
    pub fn set_has_work(&self, has_work: bool) {
        if self.has_work() != has_work {
            self.has_work.store(has_work, Relaxed);
        }
    }
}

/// What a submitter may assume. Whoever holds both locks sets it again before letting go.
#[derive(Clone, Copy, Default)]
pub(super) struct PushRules {
    pub limits: Limits,
    /// The pool runs and can add no thread, so a permit's task is certain to be queued.
    pub takes_reserved: bool,
    /// The pool's `start_deadline`.
    pub start_deadline: Option<Duration>,
    /// The policy and capacity of a pool that is running, has a queue and can add no thread.
    pub when_full: Option<(RejectionPolicy, usize)>,
    /// When the timer thread next looks at the inbox, if there is such a thread.
    pub timer_wakes_at: Option<u64>,
}

#[derive(Default)]
pub(super) struct Inbox {
    tasks: Tasks,
    last_id: TaskId,
    accepted: u64,
    /// `accepted` may reach this before the backlog's length is worked out again.
    unchecked_until: u64,
    /// A copy of `Signals::inbox_levels`.
    levels: u8,
    /// Some task here has a priority, a key or a deadline.
    has_constraints: bool,
    /// `Signals::dequeued`, as last read.
    dequeued: u64,
    peak_queued: usize,
    rules: PushRules,
    /// The places that permits hold. Here, so that most are taken and used under this lock alone.
    pub permits: usize,
    /// Here, so that a push and a worker's decision to sleep take the same lock.
    pub idle: IdleWorkers,
}

impl Inbox {
    pub fn accepted(&self) -> u64 {
        self.accepted
    }

    pub fn peak_queued(&self) -> usize {
        self.peak_queued
    }

    /// `None` also while a task may be due to expire, since the pool is then not full.
    pub fn when_full(&self, now: u64) -> Option<(RejectionPolicy, usize)> {
        self.rules.when_full.filter(|_| self.rules.timer_wakes_at.is_none_or(|at| now < at))
    }

    /// The deadline of a task that has none of its own.
    #[inline]
    pub fn default_deadline(&self) -> Option<Deadline> {
        self.rules.start_deadline.map(|allowed| Deadline::after(now(), allowed))
    }

    /// Whether such a task can be pushed with no further decision.
    #[inline]
    pub fn is_open_to(
        &mut self,
        is_keyed: bool,
        deadline: Option<Deadline>,
        now: u64,
        signals: &Signals,
    ) -> bool {
        let is_timed = |due| now < due && self.rules.timer_wakes_at.is_some_and(|at| at <= due);
        deadline.map(Deadline::moment).is_none_or(is_timed)
            && (!is_keyed || self.has_room_for_keyed(signals))
            && (self.accepted < self.unchecked_until || self.has_room(signals))
    }

    fn has_room_for_keyed(&mut self, signals: &Signals) -> bool {
        let limit = self.rules.limits.backlog_for_keyed.saturating_sub(self.permits as u64);
        if self.accepted - self.dequeued >= limit {
            self.dequeued = signals.dequeued();
        }
        self.accepted - self.dequeued < limit
    }

    /// If there is room, also works out how many more tasks will fit without looking.
    fn has_room(&mut self, signals: &Signals) -> bool {
        self.dequeued = signals.dequeued();
        let (backlog, mut limits) = (self.accepted - self.dequeued, self.rules.limits);
        limits.backlog = limits.backlog.saturating_sub(self.permits as u64);
        if backlog >= limits.backlog {
            return false;
        }
        self.note_queued((backlog + 1).saturating_sub(limits.idle_workers) as usize);
        // Looking again just past the peak is what keeps that figure true.
        let near_peak = limits.idle_workers + (self.peak_queued + self.peak_queued / 65) as u64;
        self.unchecked_until = self.dequeued + limits.backlog.min(near_peak);
        true
    }

    /// Whether a permit's task can be pushed even past waiting submitters, who could not have its place.
    #[inline]
    pub fn takes_reserved(&self, deadline: Option<Deadline>) -> bool {
        self.rules.takes_reserved && deadline.is_none()
    }

    /// Holds a place for a permit with no key or group, if one is certain to be free.
    pub fn reserve(&mut self, signals: &Signals) -> bool {
        let taken = self.accepted - signals.dequeued() + self.permits as u64;
        let has_room = taken < self.rules.limits.backlog;
        if has_room {
            (self.permits, self.unchecked_until) = (self.permits + 1, 0);
        }
        has_room
    }

    /// Accepts a task that the inbox is open to.
    #[inline(always)]
    pub fn push(&mut self, job: ManuallyDrop<Job>, now: u64, signals: &Signals) -> TaskId {
        if self.levels & job.priority.bit() == 0 {
            self.levels |= job.priority.bit();
            signals.inbox_levels.store(self.levels, Relaxed);
        }
        self.has_constraints |=
            job.priority != Priority::Normal || job.key.is_some() || job.deadline.is_some();
        let id = self.accept(now);
        self.tasks.push(id, ManuallyDrop::into_inner(job));
        id
    }

    /// Counts a task as accepted, wherever it goes.
    #[inline]
    pub fn accept(&mut self, now: u64) -> TaskId {
        self.count_accepted();
        self.next_id(now)
    }

    /// The same for a task that has its id.
    #[inline]
    pub fn count_accepted(&mut self) {
        self.accepted += 1;
    }

    /// Takes back an acceptance that nobody has seen.
    pub fn revoke(&mut self) {
        self.accepted -= 1;
    }

    #[inline]
    pub fn next_id(&mut self, now: u64) -> TaskId {
        self.last_id = now.max(self.last_id + 1);
        self.last_id
    }

    /// Makes sure that a worker is searching, if any is idle. Returns the one to unpark.
    #[inline]
    pub fn notify_worker(&mut self, signals: &Signals) -> Option<Thread> {
        if self.idle.searching() == 0 {
            return self.idle.wake_one();
        }
        signals.set_has_work(true);
        None
    }

    /// Like `notify_worker`, but leaves asleep the workers that the limit has no turn for.
    #[inline]
    pub fn notify_after_push(&mut self, signals: &Signals) -> Option<Thread> {
        if self.idle.searching() == 0 && self.rules.limits.idle_workers == 0 {
            return None;
        }
        self.notify_worker(signals)
    }

    /// Moves every task to the backlog.
    #[inline]
    pub fn empty_into(&mut self, backlog: &mut Backlog, timers: &mut Timers, signals: &Signals) {
        if std::mem::take(&mut self.levels) == 0 {
            return;
        }
        signals.inbox_levels.store(0, Relaxed);
        if !std::mem::take(&mut self.has_constraints) {
            return backlog.append_plain(&mut self.tasks);
        }
        while let Some((id, job)) = self.tasks.pop() {
            timers.add(job.deadline, Timer::Task(id));
            backlog.insert(id, job);
        }
    }

    /// Call under both locks, with the length of the backlog.
    #[inline]
    pub fn set_rules(&mut self, rules: PushRules, backlog: usize, signals: &Signals) {
        debug_assert!(self.tasks.is_empty());
        (self.rules, self.unchecked_until) = (rules, 0);
        self.dequeued = self.accepted - backlog as u64;
        signals.dequeued.store(self.dequeued, Release);
    }

    #[inline]
    pub fn note_queued(&mut self, queued: usize) {
        self.peak_queued = self.peak_queued.max(queued);
    }

    /// Starts measuring a new peak, and gives back memory that the last one did not need.
    pub fn restart_peak(&mut self, queued: usize) {
        self.tasks.trim(self.peak_queued);
        (self.peak_queued, self.unchecked_until) = (queued, 0);
    }
}
