//! The loop of a worker or spare thread. `README.md` has its state diagram.

use std::sync::Arc;
use std::time::Duration;

use super::counters::TaskTiming;
use super::current;
use super::idle::Sleeper;
use super::invariants::{restore_invariants, serve_waiting};
use super::locked::Locked;
use super::repeats;
use super::run::run;
use super::shared::Scheduler;
use super::sharing;
use super::slots::{Role, SlotIndex};
use super::state::State;
use super::streak::{BATCH, Streak, TASKS_PER_WAKE};
use crate::task::{Job, RESOLVED, TaskId};
use crate::time::{TimeLimit, nanos, now, timestamp};
use crate::wait::{Latch, SpinFor, may_spin, spin_until};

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
    /// Its task has panicked, and may have left the worker's state half changed.
    RenewState,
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

    /// Returns false once the worker has given up its slot, or true if it needs a new state.
    pub fn work(mut self) -> bool {
        let (scheduler, mut step) = (self.scheduler, Step::LookAgain);
        loop {
            match step {
                Step::Run(task) => {
                    let pool = self.run_tasks(task);
                    step = self.next_step(pool);
                    continue;
                }
                Step::Search => _ = spin_until(SpinFor::Work, || scheduler.signals.has_work()),
                Step::StandBy => self.streak.wait_out(),
                Step::Sleep(limit) => self.sleeper.sleep(limit),
                Step::LookAgain => {}
                Step::Leave => return false,
                Step::RenewState => return true,
            }
            let mut pool = scheduler.lock();
            self.stop_resting(&mut pool, &step);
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
            if !Job::clear_after_run(&mut self.job) {
                return self.end_repeated_run();
            }
            let ended = scheduler.timestamp();
            let latch = promise.as_ref().map(|promise| promise.latch());
            self.in_batch += if latch.is_some_and(Latch::is_prompt) { TASKS_PER_WAKE } else { 1 };
            let may_go_on = self.in_batch < BATCH || self.end_batch(ended);
            if task.is_last {
                self.streak.let_tasks_gather(ended);
            }
            let mut state = scheduler.lock_state();
            state.finish(self.slot, ended);
            // Only now that the task is counted may its handle see the result. If the worker may be
            // about to go idle, the slow path does that, so that the joiner's next submit finds it idle.
            let may_go_on = may_go_on
                && latch.is_none_or(|latch| {
                    latch.is_prompt()
                        || (state.backlog.ready_levels() != 0 && !latch.set_only(RESOLVED))
                });
            if may_go_on && let Some(next) = self.start_next_quickly(&mut state, ended) {
                task = next;
                drop(state);
                if let Some(latch) = latch.filter(|latch| latch.is_prompt()) {
                    latch.set(RESOLVED).wake();
                }
                continue;
            }
            sharing::settle(&mut state, self.slot, true, ended);
            state.slots.clear(self.slot);
            let mut pool = scheduler.lock_rest(state);
            latch.inspect(|latch| pool.effects.wakeups.add(latch.set(RESOLVED)));
            return pool;
        }
    }

    #[cold]
    fn end_repeated_run(&mut self) -> Locked<'a> {
        let (job, ended) = (self.job.take().expect("it has just run"), self.scheduler.timestamp());
        self.in_batch += 1;
        if self.in_batch >= BATCH {
            self.end_batch(ended);
        }
        repeats::after_run(self.scheduler, self.slot, job, ended)
    }

    /// Adds the slot's timings to the histograms. False if another worker is on a streak.
    #[inline(never)]
    fn end_batch(&mut self, now: u64) -> bool {
        let mut state = self.scheduler.lock_state();
        std::mem::swap(&mut state.slots.get(self.slot).timings, &mut self.timings);
        // Locked before the state is unlocked, so that no snapshot misses the batch.
        let mut histograms = self.scheduler.histograms.lock();
        drop(state);
        histograms.add(&mut self.timings);
        self.in_batch = 0;
        // On a test's clock, a streak would never lapse.
        self.scheduler.hooks.clock.is_some() || self.streak.end_batch(now)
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
            self.streak.note_refill(state.backlog.startable(), state.config.queue_limit(), at);
        }
        if state.timers.has_expiry_due(now) {
            return None;
        }
        let id = state.backlog.pop_into(&mut self.job)?;
        signals.count_dequeued();
        state.start(self.slot, id, self.job.as_ref()?, at);
        Some(Started { id, at, is_last: state.backlog.ready_levels() == 0 })
    }

    /// The slow path.
    fn next_step(&mut self, mut pool: Locked<'a>) -> Step {
        serve_waiting(&mut pool);
        let mut step = self.choose_step(&mut pool);
        restore_invariants(&mut pool);
        if pool.effects.runs_user_code() && self.stop_resting(&mut pool, &step) {
            step = Step::LookAgain;
            restore_invariants(&mut pool);
        }
        self.scheduler.unlock(pool);
        step
    }

    fn choose_step(&mut self, pool: &mut Locked<'_>) -> Step {
        if pool.effects.runs_user_code() {
            return Step::LookAgain;
        }
        let state = &mut *pool.state;
        let is_worker = self.role == Role::Worker;
        let is_surplus = is_worker && state.slots.counts().workers > state.max_workers();
        if state.stateless.take_spoiled(self.slot) && !is_surplus && !state.is_drained() {
            return Step::RenewState;
        }
        let mut id;
        (id, self.job) = state.slots.unassign(self.slot).unzip();
        if id.is_none() && is_worker && !is_surplus && state.can_start_task() {
            if self.streak.belongs_to_another(pool.now) {
                // One worker must still count as searching.
                self.idle_since = Some(pool.now);
                let is_needed = pool.inbox.idle.searching() == 0;
                return self.rest(pool, is_needed.then_some(Step::StandBy));
            }
            self.streak.note_refill(
                state.backlog.startable(),
                state.config.queue_limit(),
                pool.now,
            );
            id = state.backlog.take_next(None, &mut self.job);
        }
        if let (Some(id), Some(job)) = (id, &self.job) {
            current::set_depth(state.slots.get(self.slot).depth);
            sharing::charge(state, self.slot, job);
            state.start(self.slot, id, job, pool.now);
            return Step::Run(Started {
                id,
                at: pool.now,
                is_last: state.backlog.ready_levels() == 0,
            });
        }
        let is_newly_idle = self.idle_since.is_none();
        if is_surplus
            || state.is_drained()
            || self.keep_alive(state, pool.now).has_passed_at(pool.now)
        {
            self.scheduler.vacate(pool, self.slot);
            return Step::Leave;
        }
        // It searches for a moment, if that has been paying, and then sleeps.
        let searches = is_worker
            && is_newly_idle
            && pool.inbox.idle.searching() < MAX_SEARCHING
            && may_spin(SpinFor::Work);
        self.rest(pool, searches.then_some(Step::Search))
    }

    /// Lists this thread as searching, in the given way, or else as asleep.
    fn rest(&mut self, pool: &mut Locked<'_>, search: Option<Step>) -> Step {
        pool.state.slots.get(self.slot).record.idle_spells += 1;
        if let Some(step) = search {
            pool.inbox.idle.begin_search();
            pool.signals.set_has_work(false);
            return step;
        }
        match self.role {
            Role::Spare => pool.state.slots.add_idle_spare(self.slot, &self.sleeper),
            _ => pool.inbox.idle.begin_sleep(&self.sleeper),
        }
        Step::Sleep(self.keep_alive(&pool.state, pool.now))
    }

    /// Undoes `rest`. False if `step` is not one that it gave.
    fn stop_resting(&mut self, pool: &mut Locked<'_>, step: &Step) -> bool {
        match (step, self.role) {
            (Step::Search | Step::StandBy, _) => pool.inbox.idle.end_search(),
            (Step::Sleep(_), Role::Spare) if self.sleeper.reset() => {}
            (Step::Sleep(_), Role::Spare) => pool.state.slots.remove_idle_spare(self.slot),
            (Step::Sleep(_), _) => pool.inbox.idle.end_sleep(&self.sleeper),
            _ => return false,
        }
        true
    }

    /// When it leaves, if it finds no task. It counts as idle from now, unless it was already.
    fn keep_alive(&mut self, state: &State, now: u64) -> TimeLimit {
        let (config, idle_since) = (&state.config, *self.idle_since.get_or_insert(now));
        let idle_time = match self.role {
            Role::Spare => config.keep_alive.min(MAX_SPARE_KEEP_ALIVE),
            _ if config.allow_core_timeout => config.keep_alive,
            _ if state.slots.counts().workers > config.core_threads => config.keep_alive,
            _ => return TimeLimit::NONE,
        };
        TimeLimit::at(idle_since.saturating_add(nanos(idle_time)))
    }
}
