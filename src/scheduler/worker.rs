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
use super::streak::{BATCH, Streak};
use super::workers::{Role, SlotIndex};
use crate::task::{Job, RESOLVED, TaskId};
use crate::time::{TimeLimit, nanos, now, timestamp};
use crate::wait::{SpinFor, may_spin, spin_until};

/// Two, because one may only be waking. Were the running worker to sleep for that one's sake, the
/// two would swap places at every batch.
const MAX_SEARCHING: usize = 2;
/// A spare stays idle this long at most, in case its lender has more to join.
const MAX_SPARE_KEEP_ALIVE: Duration = Duration::from_secs(1);

pub(super) struct Worker<'a> {
    scheduler: &'a Scheduler,
    slot: SlotIndex,
    role: Role,
    sleeper: Arc<Sleeper>,
    /// The task that it has started. A large value that is passed around is slow to copy.
    job: Option<Job>,
    streak: Streak<'a>,
    /// When it first found nothing to do. A wake-up that brings no task does not reset it.
    idle_since: Option<u64>,
    /// Tasks run since the last batch of timings went to the histograms.
    in_batch: usize,
    /// An empty buffer, to swap for the slot's full one.
    timings: Vec<TaskTiming>,
}

/// What the worker does next, with no lock held.
enum Step {
    Run(Started),
    Search,
    /// Like `Search`, but only once another worker's streak is over.
    StandBy,
    Sleep(TimeLimit),
    /// It has user code to run, which must not happen while others count on it.
    LookAgain,
    Leave,
}

struct Started {
    id: TaskId,
    at: u64,
    /// It was the last ready task in the backlog.
    is_last: bool,
}

impl<'a> Worker<'a> {
    pub fn new(scheduler: &'a Scheduler, slot: SlotIndex, role: Role) -> Self {
        Self {
            scheduler,
            slot,
            role,
            sleeper: Sleeper::current(),
            job: None,
            in_batch: 0,
            streak: Streak::new(&scheduler.signals.streak_lapses_at),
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
                    self.end_search()
                }
                Step::StandBy => {
                    self.streak.wait_out();
                    self.end_search()
                }
                Step::Sleep(limit) => self.sleep(limit),
                Step::LookAgain => scheduler.lock(),
                Step::Leave => return,
            };
            step = self.next_step(pool);
        }
    }

    /// Runs this task and as many more as the fast path gives.
    #[inline(never)]
    fn run_tasks(&mut self, mut task: Started) -> Locked<'a> {
        let scheduler = self.scheduler;
        self.idle_since = None;
        loop {
            let promise = self.job.as_mut().and_then(|job| run(scheduler, job, task.id, task.at));
            Job::clear_after_run(&mut self.job);
            let ended = timestamp();
            self.in_batch += 1;
            let may_go_on = self.in_batch < BATCH || self.end_batch(ended);
            if task.is_last {
                self.streak.let_tasks_gather(ended);
            }
            let mut state = scheduler.lock_state();
            state.finish(self.slot, ended);
            // Only now that the task is counted may its handle see the result.
            let awaited =
                promise.as_ref().map(|it| it.latch()).filter(|latch| latch.set_only(RESOLVED));
            if may_go_on
                && awaited.is_none()
                && let Some(next) = self.start_next_quickly(&mut state, ended)
            {
                task = next;
                continue;
            }
            state.workers.clear(self.slot);
            let mut pool = scheduler.lock_rest(state);
            awaited.inspect(|latch| pool.effects.wakeups.add(latch.take_waiters()));
            return pool;
        }
    }

    /// Adds the slot's timings to the histograms. False if another worker is on a streak.
    #[inline(never)]
    fn end_batch(&mut self, now: u64) -> bool {
        let mut state = self.scheduler.lock_state();
        std::mem::swap(&mut state.workers.slot(self.slot).timings, &mut self.timings);
        // Locked before the state is unlocked, so that no snapshot misses the batch.
        let mut histograms = self.scheduler.histograms.lock();
        drop(state);
        histograms.add(&mut self.timings);
        self.in_batch = 0;
        self.streak.end_batch(now)
    }

    /// The fast path. One task's end is the next one's start, so nothing that the invariants depend
    /// on changes, and the inbox is locked only when it has a priority that the backlog lacks.
    #[inline(always)]
    fn start_next_quickly(&mut self, state: &mut State, mut at: u64) -> Option<Started> {
        let signals = &self.scheduler.signals;
        if state.needs_slow_path || self.role != Role::Worker {
            return None;
        }
        if signals.inbox_levels() & !state.backlog.ready_levels() != 0 {
            self.scheduler.lock_inbox().empty_into(&mut state.backlog, &mut state.timers, signals);
            at = timestamp();
            self.streak.note_refill(state.backlog.ready_len(), state.config.queue_limit(), at);
        }
        if state.timers.next_due().is_some_and(|due| due <= now()) {
            return None;
        }
        let id = state.backlog.pop_into(&mut self.job)?;
        signals.count_dequeued();
        state.start(self.slot, id, self.job.as_ref()?, at);
        Some(Started { id, at, is_last: state.backlog.ready_levels() == 0 })
    }

    /// The slow path.
    fn next_step(&mut self, mut pool: Locked<'a>) -> Step {
        catch_up(&mut pool);
        let busy = self.find_task_or_leave(&mut pool).or_else(|| self.rest_as_spare(&mut pool));
        restore_invariants(&mut pool);
        let step = match busy {
            Some(step) => step,
            None if pool.effects.runs_user_code() || pool.state.can_start_task() => Step::LookAgain,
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
        let mut id;
        (id, self.job) = state.workers.unassign(self.slot).unzip();
        if id.is_none() && is_worker && !is_surplus && state.can_start_task() {
            if self.streak.belongs_to_another(pool.now) {
                return Some(self.stand_back(pool));
            }
            self.streak.note_refill(
                state.backlog.ready_len(),
                state.config.queue_limit(),
                pool.now,
            );
            id = state.backlog.pop_into(&mut self.job);
        }
        if let (Some(id), Some(job)) = (id, &self.job) {
            current::set_depth(state.workers.slot(self.slot).depth);
            state.start(self.slot, id, job, pool.now);
            return Some(Step::Run(Started {
                id,
                at: pool.now,
                is_last: state.backlog.ready_levels() == 0,
            }));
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
        if is_newly_idle && idle.searching() < MAX_SEARCHING && may_spin(SpinFor::Work) {
            idle.begin_search();
            pool.signals.set_has_work(false);
            return Step::Search;
        }
        idle.begin_sleep(&self.sleeper);
        Step::Sleep(self.keep_alive(&pool.state, since))
    }

    /// Leaves the tasks to the worker on a streak. One worker must still count as searching.
    fn stand_back(&mut self, pool: &mut Locked<'_>) -> Step {
        if pool.inbox.idle.searching() == 0 {
            pool.inbox.idle.begin_search();
            return Step::StandBy;
        }
        pool.inbox.idle.begin_sleep(&self.sleeper);
        self.idle_since = Some(pool.now);
        Step::Sleep(self.keep_alive(&pool.state, pool.now))
    }

    /// A spare rests before the invariants are restored, so that it can be given the next task that needs one.
    fn rest_as_spare(&mut self, pool: &mut Locked<'_>) -> Option<Step> {
        (self.role == Role::Spare).then(|| {
            let since = *self.idle_since.get_or_insert(pool.now);
            pool.state.workers.add_idle_spare(self.slot, &self.sleeper);
            Step::Sleep(self.keep_alive(&pool.state, since))
        })
    }

    fn end_search(&self) -> Locked<'a> {
        let mut pool = self.scheduler.lock();
        pool.inbox.idle.end_search();
        pool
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
