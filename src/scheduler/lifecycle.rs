//! Changes to a pool from outside: settings, pause, cancellation and shutdown.

use std::time::Duration;

use super::events;
use super::locked::Locked;
use super::nested::{self, Membership};
use super::state::{Scheduler, TERMINATED};
use crate::config::{ConfigError, PoolConfig};
use crate::stats::{PoolState, RunningTask};
use crate::sync::steady_now;
use crate::task::{CANCELLED, Job, JoinErrorKind};
use crate::wait::{Limit, block_until};

/// How often a wait for termination retries failed spawns.
const RETRY_EVERY: Duration = Duration::from_millis(250);
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

/// A `close` that has begun.
pub(crate) struct Closing {
    began: u64,
    limit: Limit,
    completed_before: u64,
    unstarted: Vec<Job>,
}

/// What `close` found.
pub(crate) struct Closed {
    pub terminated: bool,
    pub waited: Duration,
    pub completed: u64,
    pub drained: u64,
    pub unstarted: Vec<Job>,
    pub still_running: Vec<RunningTask>,
}

impl Scheduler {
    pub fn config(&self) -> PoolConfig {
        self.ends.back().config.clone()
    }

    pub fn state(&self) -> PoolState {
        self.ends.back().state
    }

    pub fn is_own_thread(&self) -> bool {
        nested::is_own_thread(self)
    }

    pub fn prestart(&self) {
        self.locked(|pool| pool.prestart());
    }

    /// `edit` is user code, so it runs unlocked, and again if another change got in first.
    pub fn reconfigure(&self, mut edit: impl FnMut(&mut PoolConfig)) -> Result<(), ConfigError> {
        loop {
            let old = self.config();
            let mut new = old.clone();
            edit(&mut new);
            old.validate_change(&new, &self.name)?;
            if new == old {
                return Ok(());
            }
            let applied = self.locked(|pool| {
                let is_current = pool.back.config == old;
                if is_current {
                    pool.back.config = new.clone();
                    pool.back.spawn_failing = false;
                    pool.front.ledger.reconfigurations += 1;
                    pool.wake_all();
                    pool.prestart();
                }
                is_current
            });
            if applied {
                events::reconfigured(&self.name, &old, &new);
                return Ok(());
            }
        }
    }

    /// Whether the task was still queued.
    pub fn cancel(&self, id: u64) -> bool {
        self.locked(|pool| pool.drop_queued(id, JoinErrorKind::Cancelled))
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

    /// Hands back the queue, and asks running tasks to stop.
    pub fn shutdown_now(&self) -> Vec<Job> {
        self.stop(|_| ()).0
    }

    fn stop<R>(&self, also: impl FnOnce(&mut Locked<'_>) -> R) -> (Vec<Job>, R) {
        let (mut jobs, found) = self.change_state(PoolState::Stopping, |pool| {
            pool.later.wakeups.add(self.stop.set(CANCELLED));
            (pool.drain(), also(pool))
        });
        jobs.iter_mut().for_each(Job::hand_back);
        if !jobs.is_empty() {
            events::handed_back(&self.name, jobs.len());
        }
        (jobs, found)
    }

    /// Once shut down, a pool only moves forward.
    fn change_state<R>(&self, to: PoolState, also: impl FnOnce(&mut Locked<'_>) -> R) -> R {
        let (changed, found) = self.locked(|pool| {
            let from = pool.back.state;
            let changed = (to > from || (to < from && !from.is_shutdown())).then(|| {
                pool.back.state = to;
                (from, pool.depth(), pool.front.active)
            });
            (changed, also(pool))
        });
        if let Some((from, queued, active)) = changed {
            events::state_changed(&self.name, from, to, queued, active);
        }
        found
    }

    pub fn is_terminated(&self) -> bool {
        self.terminated.is_set(TERMINATED)
    }

    pub fn await_termination(&self, limit: Limit) -> bool {
        self.wait_for_threads(limit, || {})
    }

    fn wait_for_threads(&self, limit: Limit, mut meanwhile: impl FnMut()) -> bool {
        if self.is_own_thread() {
            return false;
        }
        let mut progress_due = Limit::after(PROGRESS_EVERY);
        while !block_until(&[&self.terminated], limit.min(Limit::after(RETRY_EVERY)), || {
            self.is_terminated()
        }) {
            if limit.has_passed() {
                return false;
            }
            self.locked(|pool| pool.back.spawn_failing = false);
            meanwhile();
            if progress_due.has_passed() && self.state().is_shutdown() {
                events::still_draining(&self.name, &self.stats(), &self.running_tasks());
                progress_due = Limit::after(PROGRESS_EVERY);
            }
        }
        // Their last destructors have run, so each is a moment from exiting.
        let handles = std::mem::take(&mut self.ends.back().handles);
        handles.into_iter().for_each(|handle| crate::sync::dispose(handle.join()));
        true
    }

    /// The part of the configured shutdown that does not wait.
    pub fn begin_closing(&self) -> Closing {
        let (config, began, completed_before) =
            (self.config(), steady_now(), self.stats().completed);
        let mut unstarted = Vec::new();
        if config.wait_for_tasks {
            self.shutdown();
        } else {
            unstarted = self.shutdown_now();
        }
        let limit = config.await_termination_timeout.map_or(Limit::NONE, Limit::after);
        Closing { began, limit, completed_before, unstarted }
    }

    pub fn finish_closing(&self, closing: Closing) -> Closed {
        let Closing { began, limit, completed_before, mut unstarted } = closing;
        let terminated = self.wait_for_threads(limit, || {
            if limit == Limit::NONE {
                self.drain_here_if_stranded();
            }
        });
        let mut still_running = Vec::new();
        if self.is_own_thread() {
            still_running = self.running_tasks();
        } else if !terminated {
            let late;
            (late, still_running) = self.stop(|pool| pool.abandon_running());
            unstarted.extend(late);
            still_running.iter().for_each(|task| events::abandoned(&self.name, task));
        }
        let completed = self.stats().completed;
        let waited = Duration::from_nanos(steady_now() - began);
        let closed = Closed {
            terminated,
            waited,
            completed,
            drained: completed - completed_before,
            unstarted,
            still_running,
        };
        self.summarise_rejections(true);
        events::closed(&self.name, &closed);
        closed
    }

    /// With no time limit and no thread to be had, the closing thread runs the queue itself.
    fn drain_here_if_stranded(&self) {
        let seat = self.locked(|pool| {
            (pool.back.threads == 0 && pool.backlog() > 0 && pool.back.spawn_failing)
                .then(|| pool.seat_this_thread())
        });
        if let Some(seat) = seat {
            Membership::visiting(|| self.work(seat));
            self.locked(|pool| pool.back.alive -= 1);
        }
    }
}

impl Locked<'_> {
    fn prestart(&mut self) {
        while self.back.config.prestart
            && self.back.threads < self.back.config.core_threads
            && !self.back.state.is_shutdown()
        {
            self.add_thread();
        }
    }

    fn abandon_running(&mut self) -> Vec<RunningTask> {
        let front = &mut *self.front;
        for frame in front.seats.iter_mut().flat_map(|(_, seat)| seat.frames.iter_mut()) {
            front.ledger.abandoned += u64::from(!std::mem::replace(&mut frame.abandoned, true));
        }
        self.running_tasks()
    }
}
