//! Changes to a pool from outside: settings, pause, cancellation, shutdown and the monitor's upkeep.

use super::delays;
use super::events;
use super::inspect::{describe, gather_timings, is_stuck, sample, visible_tasks};
use super::invariants::serve_waiting;
use super::locked::Locked;
use super::shared::Scheduler;
use super::slots::Role;
use crate::config::{ConfigError, PoolConfig};
use crate::stats::{PoolState, RunningTask};
use crate::sync::{dispose, has_finished};
use crate::task::{CANCELLED, CLOCK_STOPPED, Job, JoinErrorKind, Promised, TaskId};
use crate::time::now;

/// What the monitor has to do for a pool.
pub(crate) struct Upkeep {
    /// `retry_spawns` is due: a spawn has failed, or there are idle groups to forget.
    pub must_retry: bool,
    /// It has had work within the last second, or sizes itself, so it is to be sampled.
    pub has_work: bool,
}

impl Scheduler {
    pub fn prestart(&self) {
        self.update(prestart);
    }

    /// `edit` is user code, so it runs unlocked, and again if another change got in first.
    pub fn reconfigure(&self, mut edit: impl FnMut(&mut PoolConfig)) -> Result<(), ConfigError> {
        loop {
            let old = self.config();
            let mut new = old.clone();
            edit(&mut new);
            old.validate_change(&new, self.name())?;
            self.hooks.allow(&new, self.name())?;
            if new == old {
                return Ok(());
            }
            if self
                .update(|pool| (pool.state.config == old).then(|| apply(pool, new.clone())))
                .is_some()
            {
                events::reconfigured(self.name(), &old, &new);
                return Ok(());
            }
        }
    }

    #[cfg(feature = "config")]
    pub fn note_reload(&self, reload: crate::stats::ReloadState) {
        let (applied, counters) = (reload.refused.is_none(), &mut self.lock_state().counters);
        counters.reload = reload;
        *(if applied { &mut counters.reloads_applied } else { &mut counters.reloads_failed }) += 1;
    }

    /// Drops the task if it is still queued or delayed, and counts it if it is running.
    pub fn cancel(&self, id: TaskId, promise: Option<&dyn Promised>) {
        self.update(|pool| {
            let id = promise.map_or(id, |promise| promise.latest_id().or(id));
            if !pool.drop_queued(id, JoinErrorKind::Cancelled) && !delays::cancel(pool, id) {
                let task = pool.state.slots.tasks_mut().find(|task| task.id == id);
                let is_first =
                    task.is_some_and(|it| !std::mem::replace(&mut it.is_cancelled, true));
                pool.state.counters.cancelled_running += u64::from(is_first);
                // Under the locks, so that the end of this run cannot plan another.
                promise.inspect(|promise| pool.effects.wakeups.add(promise.latch().set(CANCELLED)));
            }
        });
    }

    pub fn pause(&self) {
        self.change_state(PoolState::Paused, |_| ());
    }

    pub fn resume(&self) {
        self.change_state(PoolState::Running, |_| ());
    }

    pub fn shutdown(&self) {
        self.change_state(PoolState::Draining, |_| ());
    }

    /// Makes `is_cancelled` true in every task from now on, and changes nothing else.
    #[cfg(feature = "config")]
    pub fn ask_tasks_to_stop(&self) {
        self.stop.set(CANCELLED).wake();
    }

    /// Hands back the queue and the delayed tasks, and asks running tasks to stop.
    pub fn shutdown_now(&self) -> Vec<Job> {
        let (mut jobs, ()) = self.stop(|_| ());
        jobs.extend(self.take_not_due());
        jobs
    }

    /// The delayed tasks whose time had not come when the pool was shut down.
    pub(super) fn take_not_due(&self) -> Vec<Job> {
        std::mem::take(&mut self.lock_state().not_due)
    }

    /// `shutdown_now`, with one more step under the same locks.
    pub(super) fn stop<R>(&self, also: impl FnOnce(&mut Locked<'_>) -> R) -> (Vec<Job>, R) {
        let (jobs, found) = self.change_state(PoolState::Stopping, |pool| {
            pool.effects.wakeups.add(self.stop.set(CANCELLED));
            (pool.hand_back_queue(), also(pool))
        });
        if !jobs.is_empty() {
            events::handed_back(self.name(), jobs.len());
        }
        (jobs, found)
    }

    /// Once shut down, a pool only moves forward.
    fn change_state<R>(&self, to: PoolState, also: impl FnOnce(&mut Locked<'_>) -> R) -> R {
        let (changed, not_due, found) = self.update(|pool| {
            let mut not_due = None;
            if to.is_shutdown() && pool.state.delayed() + pool.state.schedules.len() > 0 {
                serve_waiting(pool);
                delays::close(pool);
                let jobs = &pool.state.not_due;
                not_due = jobs.first().map(|first| (jobs.len(), first.location));
            }
            let (from, state) = (pool.state.lifecycle, &mut *pool.state);
            let changed = (to > from || (to < from && !from.is_shutdown())).then(|| {
                state.lifecycle = to;
                state.submitters.retry_all();
                state.waits.review_all_joins();
                (from, state.queued(), state.slots.counts().active)
            });
            if state.is_driven && to.is_shutdown() {
                pool.effects.wakeups.add(self.stop.set(CLOCK_STOPPED));
            }
            (changed, not_due, also(pool))
        });
        if let Some((from, queued, active)) = changed {
            events::state_changed(self.name(), from, to, queued, active);
        }
        not_due.inspect(|&(tasks, first)| events::not_due(self.name(), tasks, first));
        found
    }

    /// Moves the window on, returns memory and reports what needs it. It runs no user code.
    pub fn upkeep(&self) -> Upkeep {
        let mut pool = self.lock();
        let state = &*pool.state;
        let has_work = !state.is_paused()
            && ((state.config.auto_size && !state.lifecycle.is_shutdown())
                || state.slots.peak_active() + state.backlog.len() > 0
                || state.is_spawn_failing
                || visible_tasks(&pool).next().is_some());
        if pool.state.window.is_due(pool.now) {
            roll_window(self, &mut pool);
        }
        let stuck = newly_stuck(self, &pool);
        let (counts, state) = (pool.state.slots.counts(), &mut *pool.state);
        let mut exited = Vec::new();
        if state.handles.len() > counts.workers + counts.spares {
            exited.extend(state.handles.extract_if(.., |handle| has_finished(handle)));
        }
        let has_failed =
            state.is_spawn_failing || state.background.iter().any(|it| it.has_failed());
        let has_idle_groups =
            pool.state.backlog.groups().is_some_and(|it| it.has_idle_to_forget(pool.now));
        drop(pool);
        dispose(exited);
        events::stuck(self.name(), stuck);
        self.log_summaries(false);
        Upkeep { must_retry: has_failed || has_idle_groups, has_work }
    }

    /// This may run the user's thread factory.
    pub fn retry_spawns(&self) {
        self.update(|pool| {
            pool.state.has_retried_spawn |= pool.state.is_spawn_failing;
            pool.state.allow_spawns();
        });
    }

    /// Logs how many rejections and failures there have been since the last time, if that is due.
    pub fn log_summaries(&self, is_last: bool) {
        let summary = self.lock_state().counters.take_summary(now(), is_last);
        if let Some((before, total)) = summary {
            events::rejections(self.name(), before, total);
        }
        self.failure_log.summarise(is_last);
    }
}

fn apply(pool: &mut Locked<'_>, config: PoolConfig) {
    pool.state.size.configure(&config, pool.now);
    pool.state.config = config;
    pool.state.counters.reconfigurations += 1;
    pool.state.allow_spawns();
    pool.state.submitters.retry_all();
    pool.wake_all_workers();
    prestart(pool);
}

fn prestart(pool: &mut Locked<'_>) {
    while pool.state.config.prestart
        && pool.state.slots.counts().workers < pool.state.config.core_threads
        && !pool.state.lifecycle.is_shutdown()
    {
        pool.add_thread(Role::Worker);
    }
}

fn roll_window(scheduler: &Scheduler, pool: &mut Locked<'_>) {
    let timings = gather_timings(scheduler, pool).total();
    let (sample, state) = (sample(pool, &timings), &mut *pool.state);
    state.window.push(sample);
    pool.inbox.restart_peak(state.queued());
    state.slots.restart_peak();
    state.backlog.trim(sample.peak_queued);
    state.timers.trim();
    state.expired.shrink_to(2 * state.expired.len());
}

fn newly_stuck(scheduler: &Scheduler, pool: &Locked<'_>) -> Vec<RunningTask> {
    visible_tasks(pool)
        .filter(|(_, task)| is_stuck(pool, task) && !task.is_reported_stuck.replace(true))
        .map(|(slot, task)| describe(scheduler, pool, slot, task))
        .collect()
}
