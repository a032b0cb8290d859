//! The steps of a pool that a test drives. It acts as a paused one, whose tasks are assigned to threads here.

use super::invariants::serve_waiting;
use super::lending::lend_to;
use super::locked::Locked;
use super::shared::Scheduler;
use super::sharing;
use super::slots::Role;
use crate::stats::PoolState;

/// Starts the task that the pool would start next. False if there is none, or no thread for it.
pub(crate) fn start_next_task(scheduler: &Scheduler) -> bool {
    loop {
        if let Some(has_started) = scheduler.update(try_to_start) {
            return has_started;
        }
    }
}

/// `None` if it has asked for a worker. That gets its task once its spawn can no longer fail.
fn try_to_start(pool: &mut Locked<'_>) -> Option<bool> {
    serve_waiting(pool);
    let state = &mut *pool.state;
    if state.lifecycle != PoolState::Running
        || state.backlog.startable() == 0
        || state.free_turns() == 0
    {
        return Some(false);
    }
    let worker = state.slots.find_unoccupied();
    if worker.is_none() {
        let can_grow = state.slots.counts().workers < state.limit();
        let can_lend = state.waits.iter().any(|wait| wait.slot.is_some());
        if state.is_spawn_failing || !(can_grow || can_lend) {
            return Some(false);
        } else if can_grow {
            pool.add_thread(Role::Worker);
            return None;
        }
    }
    let mut job = None;
    let Some((id, job)) = state.backlog.take_next(None, &mut job).zip(job) else {
        return Some(false);
    };
    match worker {
        Some(slot) => sharing::assign(state, slot, id, job, pool.now),
        None => lend_to(pool, id, job),
    }
    pool.wake_all_workers();
    Some(true)
}

/// Acts on the timers that are due, and has idle workers check their keep-alive. Returns the next timer's moment.
pub(crate) fn catch_up_with_clock(scheduler: &Scheduler) -> Option<u64> {
    scheduler.update(|pool| {
        serve_waiting(pool);
        pool.wake_all_workers();
        pool.state.timers.next_due()
    })
}

/// The tasks that the pool's threads have begun and not finished.
pub(crate) fn unfinished_tasks(scheduler: &Scheduler) -> usize {
    scheduler.lock_state().slots.counts().active
}
