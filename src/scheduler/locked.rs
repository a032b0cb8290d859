//! The slow path: any change made under both locks, and the one routine that follows every such
//! change and restores the pool's invariants.

use std::sync::Arc;

use smallvec::SmallVec;

use super::events;
use super::state::{Back, Front, Gate, Scheduler, Sleeper, TERMINATED};
use super::threads::Vacancy;
use crate::stats::{PoolState, Saturation};
use crate::sync::{MutexGuard, now};
use crate::task::{Job, JoinErrorKind};
use crate::wait::Wakeups;

pub(super) struct Locked<'a> {
    pub pool: &'a Scheduler,
    pub back: MutexGuard<'a, Back>,
    pub front: MutexGuard<'a, Front>,
    /// Read once, so that nothing expires between two decisions.
    pub now: u64,
    pub later: Later,
}

/// What has been decided under the locks and is done after them, because it is slow or user code.
#[derive(Default)]
pub(super) struct Later {
    pub unpark: SmallVec<[Arc<Sleeper>; 1]>,
    pub start_timer: bool,
    pub wakeups: Wakeups,
    pub vacancies: Vec<Vacancy>,
    pub dropped: Vec<(Job, JoinErrorKind)>,
    pub saturation: Option<Box<Saturation>>,
}

impl Later {
    pub fn runs_user_code(&self) -> bool {
        !(self.wakeups.is_empty() && self.vacancies.is_empty() && self.dropped.is_empty())
    }

    #[inline]
    fn carry_out(self, pool: &Scheduler) {
        self.unpark.iter().for_each(|sleeper| sleeper.thread.unpark());
        if self.start_timer || self.runs_user_code() || self.saturation.is_some() {
            self.carry_out_the_rest(pool);
        }
    }

    #[inline(never)]
    fn carry_out_the_rest(self, pool: &Scheduler) {
        if self.start_timer {
            pool.start_timer();
        }
        for vacancy in self.vacancies {
            // The failure is counted and logged, and upkeep tries again.
            let _ = pool.spawn(vacancy);
        }
        self.wakeups.wake();
        self.dropped.into_iter().for_each(|(job, kind)| job.discard(kind));
        if let Some(saturation) = self.saturation {
            events::saturated(&pool.name, &saturation);
        }
    }
}

impl Scheduler {
    pub(super) fn locked<R>(&self, change: impl FnOnce(&mut Locked<'_>) -> R) -> R {
        self.lock().apply(change)
    }

    /// For reading. A change goes through `locked`.
    pub(super) fn lock(&self) -> Locked<'_> {
        let front = self.ends.front();
        self.join_locks(front, self.ends.back())
    }

    pub(super) fn join_locks<'a>(
        &'a self,
        front: MutexGuard<'a, Front>,
        back: MutexGuard<'a, Back>,
    ) -> Locked<'a> {
        let mut locked = Locked { pool: self, back, front, now: now(), later: Later::default() };
        locked.sort();
        locked
    }
}

impl Locked<'_> {
    pub fn apply<R>(mut self, change: impl FnOnce(&mut Self) -> R) -> R {
        let result = change(&mut self);
        self.settle();
        let Self { pool, back, front, later, .. } = self;
        drop((back, front));
        later.carry_out(pool);
        result
    }

    /// Gives away any room that has come up, so that the next decision sees the true state.
    #[inline]
    pub fn catch_up(&mut self) {
        if self.is_calm() {
            return self.staff();
        }
        self.expire();
        self.admit_waiters();
        self.staff();
        self.review_stalls();
    }

    /// Nobody waits and no task has a plan. A worker that has just woken has cold caches, and each
    /// function that it can skip shows in its task's wait.
    #[inline]
    fn is_calm(&self) -> bool {
        self.front.ordered.is_unused()
            && self.front.stalls.is_empty()
            && self.back.waiters.is_empty()
            && self.back.timer.starting.is_empty()
    }

    fn settle(&mut self) {
        self.catch_up();
        if self.can_start_one() {
            self.later.unpark.extend(self.back.call_searcher(self.pool));
        } else if self.is_drained() {
            self.wake_all();
            self.check_terminated();
        }
        if !self.is_calm() || self.is_drained() {
            self.arm_timer();
        }
        self.set_gates();
    }

    /// Tells the two fast paths what they may assume until the next change.
    fn set_gates(&mut self) {
        self.sort();
        self.back.peak_queued = self.back.peak_queued.max(self.depth());
        let (front, back) = (&mut *self.front, &mut *self.back);
        let (config, threads) = (&back.config, back.threads);

        front.attention = back.state == PoolState::Paused
            || threads > config.max_threads
            || !back.waiters.is_empty()
            || front.stalls.for_room() > 0
            || (front.must_choose && !front.stalls.is_empty());

        let is_open = back.state == PoolState::Running
            && (config.core_threads.max(1)..=config.max_threads).contains(&threads)
            && !back.waiters.has_line();
        let can_grow = threads < config.max_threads;
        let slots = if config.eager_growth && can_grow { 0 } else { config.queue_limit() };
        back.gate = Gate {
            places: if is_open { threads.saturating_add(slots) as u64 } else { 0 },
            keyed_places: if back.waiters.is_empty() {
                slots.min(config.key_limit()) as u64
            } else {
                0
            },
            leaves_tasks_plain: config.start_deadline.is_none(),
            is_exact: is_open && !can_grow && front.ordered.is_unused(),
        };
        back.credit = 0;
        back.plain_credit = 0;
    }

    /// Has every sleeping worker look again at whether it should stay.
    pub fn wake_all(&mut self) {
        self.later.unpark.extend(std::iter::from_fn(|| self.back.wake_latest()));
    }

    /// Shut down, with nothing left to start.
    pub fn is_drained(&self) -> bool {
        self.back.state.is_shutdown() && self.backlog() == 0
    }

    pub fn check_terminated(&mut self) {
        if self.is_drained() && self.back.alive == 0 && self.back.state != PoolState::Terminated {
            self.back.state = PoolState::Terminated;
            self.later.wakeups.add(self.pool.terminated.set(TERMINATED));
        }
    }
}
