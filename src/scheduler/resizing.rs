//! Reads a pool for the controller of `auto_size`, and applies what that decides.

use super::admission::Room;
use super::inbox::PushRules;
use super::inspect::{gather_timings, visible_tasks};
use super::shared::Scheduler;
use super::sharing;
use super::slots::Role;
use super::state::State;
use crate::sizing::{Decision, Size};
use crate::stats::Histogram;
use crate::stats::RejectReason::{GroupLimit, Saturated};
use crate::task::Job;

/// A pool at one instant. Times are in nanoseconds.
pub(crate) struct Load {
    pub at: u64,
    pub size: Size,
    pub run: Histogram,
    /// When each task on the pool's own threads started.
    pub started: Vec<u64>,
    pub in_progress: usize,
    /// A task could start, or a submitter could get in, if there were a turn for it.
    pub has_waiting: bool,
    /// Submissions that have found no room.
    pub found_full: u64,
}

/// `None` without `auto_size`.
pub(crate) fn read_load(scheduler: &Scheduler) -> Option<Load> {
    scheduler.lock_state().size.bounds()?;
    let mut pool = scheduler.lock();
    let run = gather_timings(scheduler, &mut pool).total().run;
    let (state, rejected) = (&*pool.state, &pool.state.counters.setbacks.rejected);
    let own = visible_tasks(&pool).filter(|(slot, _)| slot.role() != Role::Caller);
    Some(Load {
        at: pool.now,
        size: state.size,
        run,
        started: own.map(|(_, task)| task.started).collect(),
        in_progress: state.slots.counts().in_progress,
        has_waiting: !state.is_paused()
            && state.backlog.len() - state.backlog.held_len() + state.submitters.len() > 0,
        found_full: rejected.because(Saturated) + rejected.because(GroupLimit),
    })
}

/// Sets the limit without running user code, so it leaves the invariants to the pool's own threads.
///
/// Returns true if there may be none to restore them, and the caller must have `restore` called.
#[must_use]
pub(crate) fn resize(scheduler: &Scheduler, decision: Decision, sampled: &Size) -> bool {
    let mut pool = scheduler.lock();
    let before = pool.state.limit();
    pool.state.size.apply(decision, sampled, pool.now);
    sharing::set_max_running(&mut pool.state);
    let (limit, workers) = (pool.state.limit(), pool.state.slots.counts().workers);
    let has_surplus = workers > pool.state.max_workers();
    if limit < before || has_surplus {
        // The next submitter or worker then takes both locks.
        pool.state.needs_slow_path = true;
        pool.inbox.set_rules(PushRules::default(), pool.state.backlog.len(), pool.signals);
    }
    let mut needs_restoring = false;
    if has_surplus {
        pool.wake_all_workers();
    } else if limit > before {
        let sleeper = pool.inbox.idle.wake_one();
        needs_restoring = sleeper.is_none();
        sleeper.into_iter().for_each(|thread| pool.effects.wakeups.add_thread(thread));
    }
    scheduler.unlock(pool);
    needs_restoring
}

/// Starts what a raised limit allows. This may run the user's thread factory.
pub(crate) fn restore(scheduler: &Scheduler) {
    scheduler.update(|_| ());
}

/// If the task found no room, and raising the limit by one makes some, does that.
pub(super) fn grow_for(state: &mut State, job: &mut Job, found: Room, now: u64) -> Room {
    let grown = state.size.grown(state.slots.counts().in_progress, now);
    let (Room::None(Saturated | GroupLimit), Some(grown)) = (found, grown) else { return found };
    let before = std::mem::replace(&mut state.size, grown);
    sharing::enter_group(state, job, now);
    let room = state.find_room(job, false);
    if !matches!(room, Room::None(_)) {
        return room;
    }
    state.size = before;
    sharing::enter_group(state, job, now);
    found
}
