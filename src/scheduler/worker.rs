//! The loop of a worker or spare thread. `README.md` has its state diagram.

use std::sync::Arc;
use std::time::Duration;

use super::counters::TaskTiming;
use super::current;
use super::idle::Sleeper;
use super::invariants::{catch_up, restore_invariants};
use super::locked::{Locked, State};
use super::run::run;
use super::shared::Scheduler;
use super::workers::{Role, SlotIndex};
use crate::task::{Job, RESOLVED, TaskId};
use crate::time::{TimeLimit, nanos, now, timestamp};
use crate::wait::{SpinFor, Wakeups, skips_spin, spin_until};

/// Two, because one may only be waking. Were the running worker to sleep for that one's sake, the
/// two would swap places at every batch.
const MAX_SEARCHING: usize = 2;
/// A spare stays idle this long at most, in case its lender has more to join.
const MAX_SPARE_KEEP_ALIVE: Duration = Duration::from_secs(1);
/// A worker adds this many timings to the histograms at once.
const TIMING_BATCH: usize = 32;

pub(super) struct Worker<'a> {
    scheduler: &'a Scheduler,
    slot: SlotIndex,
    role: Role,
    sleeper: Arc<Sleeper>,
    /// When it first found nothing to do. A wake-up that brings no task does not reset it.
    idle_since: Option<u64>,
    /// An empty buffer, to swap for the slot's full one.
    timings: Vec<TaskTiming>,
}

/// What the worker does next, with no lock held.
enum Step {
    Run(Started),
    Search,
    Sleep(TimeLimit),
    /// It has user code to run, which must not happen while others count on it.
    LookAgain,
    Leave,
}

struct Started {
    id: TaskId,
    job: Job,
    at: u64,
}

impl<'a> Worker<'a> {
    pub fn new(scheduler: &'a Scheduler, slot: SlotIndex, role: Role) -> Self {
        Self {
            scheduler,
            slot,
            role,
            sleeper: Sleeper::current(),
            idle_since: None,
            timings: Vec::new(),
        }
    }

    /// Returns once the worker has given up its slot.
    pub fn work(mut self) {
        let (scheduler, mut step) = (self.scheduler, Step::LookAgain);
        loop {
            let pool = match step {
                Step::Run(task) => self.run_tasks(task),
                Step::Search => {
                    spin_until(SpinFor::Work, || scheduler.signals.has_work());
                    let mut pool = scheduler.lock();
                    pool.inbox.idle.end_search();
                    pool
                }
                Step::Sleep(limit) => self.sleep(limit),
                Step::LookAgain => scheduler.lock(),
                Step::Leave => return,
            };
            step = self.next_step(pool);
        }
    }

    /// Runs this task and as many more as the fast path gives.
    fn run_tasks(&mut self, mut task: Started) -> Locked<'a> {
        let scheduler = self.scheduler;
        self.idle_since = None;
        loop {
            let promise = run(scheduler, task.job, task.id, task.at);
            let ended = timestamp();
            let mut state = scheduler.lock_state();
            state.finish(self.slot, ended);
            // Only now that the task is counted may its handle see the result.
            let wakeups = promise.as_ref().and_then(|promise| promise.latch().set(RESOLVED));
            let may_go_on = !wakeups.as_ref().is_some_and(Wakeups::runs_user_code);
            let histograms =
                (state.workers.slot(self.slot).timings.len() >= TIMING_BATCH).then(|| {
                    std::mem::swap(&mut state.workers.slot(self.slot).timings, &mut self.timings);
                    // Locked before the state is unlocked, so that no snapshot misses the batch.
                    scheduler.histograms.lock()
                });
            let Some(next) =
                may_go_on.then(|| self.start_next_quickly(&mut state, ended)).flatten()
            else {
                histograms.into_iter().for_each(|mut all| all.add(&mut self.timings));
                state.workers.clear(self.slot);
                let mut pool = scheduler.lock_rest(state);
                wakeups.into_iter().for_each(|wakeups| pool.effects.wakeups.add(wakeups));
                return pool;
            };
            drop(state);
            histograms.into_iter().for_each(|mut all| all.add(&mut self.timings));
            wakeups.into_iter().for_each(Wakeups::wake);
            task = next;
        }
    }

    /// The fast path. One task's end is the next one's start, so nothing that the invariants depend
    /// on changes, and the inbox is locked only when it has a priority that the backlog lacks.
    #[inline]
    fn start_next_quickly(&mut self, state: &mut State, mut at: u64) -> Option<Started> {
        let signals = &self.scheduler.signals;
        if state.needs_slow_path || self.role != Role::Worker {
            return None;
        }
        if signals.inbox_levels() & !state.backlog.ready_levels() != 0 {
            self.scheduler.lock_inbox().empty_into(&mut state.backlog, &mut state.timers, signals);
            at = timestamp();
        }
        if state.timers.next_due().is_some_and(|due| due <= now()) {
            return None;
        }
        let (id, job) = state.backlog.pop()?;
        signals.count_dequeued();
        state.start(self.slot, id, &job, at);
        Some(Started { id, job, at })
    }

    /// The slow path.
    fn next_step(&mut self, mut pool: Locked<'a>) -> Step {
        catch_up(&mut pool);
        let busy = self.find_task_or_leave(&mut pool).or_else(|| self.rest_as_spare(&mut pool));
        restore_invariants(&mut pool);
        let step = match busy {
            Some(step) => step,
            None if pool.effects.runs_user_code() => Step::LookAgain,
            None if pool.state.can_start_task() => Step::LookAgain,
            None => self.rest(&mut pool),
        };
        self.scheduler.unlock(pool);
        step
    }

    fn find_task_or_leave(&mut self, pool: &mut Locked<'_>) -> Option<Step> {
        if pool.effects.runs_user_code() {
            return Some(Step::LookAgain);
        }
        let state = &mut *pool.state;
        let is_worker = self.role == Role::Worker;
        let is_surplus = is_worker && state.workers.counts().workers > state.config.max_threads;
        let mut task = state.workers.unassign(self.slot);
        if task.is_none() && is_worker && !is_surplus && state.can_start_task() {
            task = state.backlog.pop();
        }
        if let Some((id, job)) = task {
            current::set_depth(state.workers.slot(self.slot).depth);
            state.start(self.slot, id, &job, pool.now);
            return Some(Step::Run(Started { id, job, at: pool.now }));
        }
        let has_timed_out =
            self.idle_since.is_some_and(|since| self.keep_alive(state, since).has_passed());
        (is_surplus || state.is_drained() || has_timed_out).then(|| {
            self.scheduler.vacate(pool, self.slot);
            Step::Leave
        })
    }

    /// Nothing can start. It searches for a moment, if that has been paying, and then sleeps.
    fn rest(&mut self, pool: &mut Locked<'_>) -> Step {
        let is_newly_idle = self.idle_since.is_none();
        let since = *self.idle_since.get_or_insert(pool.now);
        let idle = &mut pool.inbox.idle;
        if is_newly_idle && idle.searching() < MAX_SEARCHING && !skips_spin(SpinFor::Work) {
            idle.begin_search();
            pool.signals.set_has_work(false);
            return Step::Search;
        }
        idle.begin_sleep(&self.sleeper);
        Step::Sleep(self.keep_alive(&pool.state, since))
    }

    /// A spare rests before the invariants are restored, so that it can be given the next loan.
    fn rest_as_spare(&mut self, pool: &mut Locked<'_>) -> Option<Step> {
        (self.role == Role::Spare).then(|| {
            let since = *self.idle_since.get_or_insert(pool.now);
            pool.state.workers.add_idle_spare(self.slot, &self.sleeper);
            Step::Sleep(self.keep_alive(&pool.state, since))
        })
    }

    fn sleep(&mut self, limit: TimeLimit) -> Locked<'a> {
        self.sleeper.sleep(limit);
        let mut pool = self.scheduler.lock();
        match self.role {
            Role::Spare if self.sleeper.reset() => {}
            Role::Spare => pool.state.workers.remove_idle_spare(self.slot),
            _ => pool.inbox.idle.end_sleep(&self.sleeper),
        }
        pool
    }

    fn keep_alive(&self, state: &State, idle_since: u64) -> TimeLimit {
        let config = &state.config;
        let idle_time = match self.role {
            Role::Spare => config.keep_alive.min(MAX_SPARE_KEEP_ALIVE),
            _ if config.allow_core_timeout => config.keep_alive,
            _ if state.workers.counts().workers > config.core_threads => config.keep_alive,
            _ => return TimeLimit::NONE,
        };
        TimeLimit::at(idle_since.saturating_add(nanos(idle_time)))
    }
}
