//! Waiting for a pool to terminate, and the configured shutdown that `close` performs.

use std::time::Duration;

use super::background::drop_expired;
use super::current;
use super::events::{self, Closed};
use super::inspect::running_tasks;
use super::locked::Locked;
use super::shared::Scheduler;
use super::slots::Role;
use super::spawn::serve;
use super::state::State;
use super::timers::Duty;
use crate::diagnosis::look_closer;
use crate::stats::RunningTask;
use crate::sync::{dispose, thread};
use crate::task::{Job, JoinErrorKind};
use crate::time::{TimeLimit, now};
use crate::wait::{Handoff, block_until};

/// How often a wait for termination retries failed spawns and looks for progress.
const CHECK_EVERY: Duration = Duration::from_millis(250);
const LOG_EVERY: Duration = Duration::from_secs(5);
const MAX_DISCARD: Duration = Duration::from_secs(1);
/// With no time limit set, a program that is ending gives up once no task has finished for this long.
const MAX_STALL: Duration = Duration::from_secs(5);

/// When to stop waiting for a pool to drain.
#[derive(Clone, Copy)]
pub(crate) struct DrainLimit {
    until: TimeLimit,
    /// If each finished task moves `until` on, how many had finished at the last look.
    completed: Option<u64>,
    /// The program is ending, so nobody reads a report.
    is_ending: bool,
}

impl DrainLimit {
    /// The pool's `await_termination_timeout`, if it has one.
    pub fn configured(scheduler: &Scheduler) -> Self {
        Self::fixed(
            scheduler.config().await_termination_timeout.map_or(TimeLimit::NONE, TimeLimit::after),
        )
    }

    /// For the process's exit, or a drop during a panic. Neither may wait for ever.
    pub fn for_ending(scheduler: &Scheduler) -> Self {
        let mut limit = Self { is_ending: true, ..Self::configured(scheduler) };
        if limit.until == TimeLimit::NONE {
            (limit.until, limit.completed) =
                (TimeLimit::after(MAX_STALL), Some(scheduler.stats().completed));
        }
        limit
    }

    pub fn fixed(until: TimeLimit) -> Self {
        Self { until, completed: None, is_ending: false }
    }

    pub fn has_passed(&mut self, scheduler: &Scheduler) -> bool {
        if let Some(seen) = &mut self.completed {
            let completed = scheduler.stats().completed;
            if std::mem::replace(seen, completed) != completed {
                self.until = TimeLimit::after(MAX_STALL);
            }
        }
        self.until.has_passed()
    }
}

/// A `close` that has begun.
pub(crate) struct Closing {
    began: u64,
    limit: DrainLimit,
    completed_before: u64,
    unstarted: Vec<Job>,
    not_due: Vec<Job>,
}

impl Closing {
    /// The part of the configured shutdown that does not wait.
    pub fn begin(scheduler: &Scheduler, limit: DrainLimit) -> Self {
        let (began, completed_before) = (now(), scheduler.stats().completed);
        let unstarted = if scheduler.config().wait_for_tasks {
            scheduler.shutdown();
            Vec::new()
        } else {
            scheduler.stop(|_| ()).0
        };
        Self { began, limit, completed_before, unstarted, not_due: scheduler.take_not_due() }
    }

    /// Waits for the pool to terminate, and stops it if the limit comes first.
    pub fn finish(self, scheduler: &Scheduler) -> Closed {
        let Self { began, limit, completed_before, mut unstarted, not_due } = self;
        let (terminated, still_running) = if scheduler.is_own_thread() {
            (false, scheduler.running_tasks())
        } else if wait(scheduler, limit, limit.until == TimeLimit::NONE) {
            (true, Vec::new())
        } else {
            let (late, mut running) = scheduler.stop(|pool| abandon_running(scheduler, pool));
            look_closer(&mut running);
            unstarted.extend(late);
            for task in &running {
                events::abandoned(scheduler.name(), task.clone(), limit.completed.is_none());
            }
            if limit.is_ending {
                events::left_unfinished(scheduler.name(), running.clone(), unstarted.len());
            }
            (false, running)
        };
        if limit.is_ending && !not_due.is_empty() {
            events::left_not_due(scheduler.name(), not_due.len());
        }
        unstarted.extend(not_due);
        let completed = scheduler.stats().completed;
        let (waited, drained) = (Duration::from_nanos(now() - began), completed - completed_before);
        let closed = Closed { terminated, waited, completed, drained, unstarted, still_running };
        scheduler.log_summaries(true);
        events::closed(scheduler.name(), &closed);
        closed
    }

    /// Does not wait. The pool goes on draining, and the process's exit waits for it.
    pub fn leave_running(self) {
        discard_unstarted(self.unstarted.into_iter().chain(self.not_due).collect());
    }
}

/// Drops handed-back tasks that no user will see. It does so on another thread, so that a destructor or
/// a log writer that blocks holds up a drop or the exit only for a moment.
pub(crate) fn discard_unstarted(jobs: Vec<Job>) {
    if jobs.is_empty() {
        return;
    }
    let done = Handoff::new();
    let own = done.clone();
    let spawned = thread::Builder::new().name("crewpool-close".into()).spawn(move || {
        jobs.into_iter().for_each(|job| job.discard(JoinErrorKind::ShutDown));
        own.fill(()).wake();
    });
    block_until(&[&done.latch], TimeLimit::after(MAX_DISCARD), || {
        spawned.is_err() || done.is_filled()
    });
}

/// False at once on a thread that termination waits for.
pub(crate) fn await_termination(scheduler: &Scheduler, limit: TimeLimit) -> bool {
    !scheduler.is_own_thread() && wait(scheduler, DrainLimit::fixed(limit), false)
}

/// Whether the pool terminated within the limit.
fn wait(scheduler: &Scheduler, mut limit: DrainLimit, may_drain_here: bool) -> bool {
    let mut next_log = TimeLimit::after(LOG_EVERY);
    let next_check = |limit: DrainLimit| limit.until.min(TimeLimit::after(CHECK_EVERY));
    while !block_until(&[&scheduler.terminated], next_check(limit), || scheduler.is_terminated()) {
        if limit.has_passed(scheduler) || (may_drain_here && !drain_here_if_stranded(scheduler)) {
            return false;
        }
        scheduler.retry_spawns();
        if next_log.has_passed() && scheduler.state().is_shutdown() {
            let oldest = scheduler.running_tasks().into_iter().next();
            events::still_draining(scheduler.name(), &scheduler.stats(), oldest);
            next_log = TimeLimit::after(LOG_EVERY);
        }
    }
    // Their last destructors have run, so each is a moment from exiting, unless one of them called `exit`.
    if !limit.is_ending {
        let handles = std::mem::take(&mut scheduler.lock_state().handles);
        handles.into_iter().for_each(|handle| dispose(handle.join()));
    }
    true
}

/// With no time limit and no thread to be had, the closing thread does the pool's work itself.
/// False if it cannot either, because `on_thread_start` panics here too.
fn drain_here_if_stranded(scheduler: &Scheduler) -> bool {
    let has_stranded_closures = |state: &State| {
        state.background[Duty::Cleanup as usize].has_failed() && !state.expired.is_empty()
    };
    while has_stranded_closures(&scheduler.lock_state()) {
        drop_expired(scheduler);
    }
    let slot = scheduler.update(|pool| {
        let state = &mut *pool.state;
        let is_stranded = state.slots.counts().workers == 0 && state.backlog.len() > 0;
        (is_stranded && state.is_spawn_failing).then(|| {
            state.unfinished += 1;
            state.slots.add_this_thread(Role::Worker)
        })
    });
    let Some(slot) = slot else { return true };
    let (before, depth) = (current::set_worker(None), current::depth());
    let has_served = serve(scheduler, slot, Role::Worker);
    current::set_worker(before);
    current::set_depth(depth);
    scheduler.update(|pool| pool.state.unfinished -= 1);
    has_served
}

fn abandon_running(scheduler: &Scheduler, pool: &mut Locked<'_>) -> Vec<RunningTask> {
    let state = &mut *pool.state;
    for task in state.slots.tasks_mut() {
        state.counters.abandoned += u64::from(!std::mem::replace(&mut task.is_abandoned, true));
    }
    running_tasks(scheduler, pool)
}
