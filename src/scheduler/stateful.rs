//! A thread of a pool with worker state takes no task until it has made its state.

use std::sync::Arc;

use super::events;
use super::lending::is_every_worker_waiting;
use super::locked::Locked;
use super::shared::Scheduler;
use super::sharing;
use super::slots::{Role, SlotIndex};
use super::waits::Wait;
use crate::stats::PoolState;
use crate::task::{Job, JoinError, JoinErrorKind};
use crate::time::TimeLimit;
use crate::worker_state::{Retries, StateScope};

/// Gives this thread a new state, if its pool has any. False if it gave up its slot instead.
///
/// A worker that fails keeps its slot and counts as waiting. So the pool neither counts on it nor
/// replaces it, and healthy workers get the tasks.
pub(super) fn make_state(
    scheduler: &Scheduler,
    scope: &StateScope,
    slot: SlotIndex,
    role: Role,
) -> bool {
    let Some(factory) = &scheduler.hooks.state else { return true };
    let mut retries = Retries::default();
    while let Err(error) = scope.renew(factory) {
        let next_try = TimeLimit::after(retries.fail());
        let (is_news, dropped) = scheduler.update(|pool| {
            pool.state.counters.state_failures += 1;
            let is_news = pool.state.counters.state_failures.is_power_of_two();
            if role == Role::Spare {
                // Whoever needs a spare asks for another, as after any failed spawn.
                scheduler.vacate(pool, slot);
                pool.state.is_spawn_failing = true;
                return (is_news, 0);
            }
            if retries.is_first() {
                sharing::requeue_assigned(&mut pool.state, slot, pool.now);
                pool.state.slots.begin_wait(slot);
                pool.state.stateless.set_this_thread_failing(true);
            }
            (is_news, if retries.is_lasting() { fail_stranded_tasks(pool, &error) } else { 0 })
        });
        if is_news || dropped > 0 {
            events::state_failed(scheduler.name(), error, dropped);
        }
        if role == Role::Spare || !wait_to_retry(scheduler, slot, next_try) {
            return false;
        }
    }
    if retries.has_failed() {
        scheduler.update(|pool| {
            pool.state.slots.end_wait(slot);
            pool.state.stateless.set_this_thread_failing(false);
        });
    }
    true
}

/// False if the pool no longer needs this worker, which has then given up its slot.
fn wait_to_retry(scheduler: &Scheduler, slot: SlotIndex, next_try: TimeLimit) -> bool {
    loop {
        let mut pool = scheduler.lock();
        let (state, config) = (&*pool.state, &pool.state.config);
        let idle_workers_to_keep = if config.allow_core_timeout { 0 } else { config.core_threads };
        let has_work = state.backlog.len() + state.submitters.len() > 0;
        let to_keep = if has_work { state.limit() } else { idle_workers_to_keep };
        // Were it to leave any sooner, the next task would start a thread that tries again at once.
        if state.is_drained() || (next_try.has_passed() && state.slots.counts().workers > to_keep) {
            pool.state.stateless.set_this_thread_failing(false);
            scheduler.vacate(&mut pool, slot);
            scheduler.commit(pool);
            return false;
        }
        drop(pool);
        if next_try.has_passed() {
            return true;
        }
        next_try.park();
    }
}

/// Whether someone holds the task's handle, and no deadline would end their wait.
fn could_hang_a_handle(job: &Job) -> bool {
    job.deadline.is_none() && job.work.promise().is_some_and(|it| Arc::strong_count(it) > 1)
}

/// If no thread is left to run them, drops the tasks that a handle or a shutdown would wait for without
/// end, whether they are queued or wait for room. Returns how many.
fn fail_stranded_tasks(pool: &mut Locked<'_>, error: &str) -> usize {
    if !is_every_worker_waiting(pool)
        || pool.state.waits.iter().any(Wait::is_ending)
        || pool.state.lifecycle == PoolState::Paused
    {
        return 0;
    }
    let kind = JoinErrorKind::NoWorkerState;
    let message: Arc<str> = format!("{}: {error}", JoinError::new(kind)).into();
    let fail = |pool: &mut Locked<'_>, job: Job| {
        job.work.promise().inspect(|it| it.explain(JoinError::explained(kind, message.clone())));
        pool.drop_unrun(job, kind);
    };
    let is_closing = pool.state.lifecycle.is_shutdown();
    let must_end = |job: &Job| is_closing || could_hang_a_handle(job);
    let (queued, mut blocked) =
        (pool.state.backlog.find(must_end), pool.state.submitters.tickets());
    blocked.retain(|&ticket| pool.state.submitters.job(ticket).is_some_and(must_end));
    let count = queued.len() + blocked.len();
    for id in queued {
        pool.take_queued(id).into_iter().for_each(|job| fail(pool, job));
    }
    for ticket in blocked {
        pool.accept_blocked(ticket, |pool, _, job| fail(pool, job));
    }
    count
}
