//! A worker that waits on its own pool lends its turn to a spare thread, and later takes one back.
//!
//! A *turn* is the right to have a task in progress. A pool has `max_threads` of them.

use super::current::MAX_DEPTH;
use super::locked::Locked;
use super::waits::{Need, RESUMED, Wait, WaitId};
use super::workers::Role;
use crate::task::{Job, TaskId};

/// Taking the oldest task unfolds a recursive job breadth first, with a thread for each task that
/// has begun. Past this many spares it goes depth first, which needs a thread for each level.
const MAX_SPARES_FOR_OLDEST: usize = 32;

/// Gives free turns to the workers whose wait is over. They come before any new task.
pub(super) fn resume_workers(pool: &mut Locked<'_>) {
    while pool.state.free_turns() > 0
        && let Some((slot, signal)) = pool.state.waits.pop_resuming()
    {
        pool.state.workers.end_wait(slot);
        pool.effects.wakeups.add(signal.set(RESUMED));
    }
}

pub(super) fn lend_turns(pool: &mut Locked<'_>) {
    for id in pool.state.waits.take_joins_to_review() {
        lend_to_joined_task(pool, id);
    }
    if pool.state.waits.has_own_wait_for_room() && pool.state.workers.counts().in_progress == 0 {
        lend_to_make_room(pool);
    }
}

/// Whether a spare could start a task for this wait. Resuming and retrying a spawn review every join.
pub(super) fn may_lend(pool: &Locked<'_>, wait: &Wait) -> bool {
    let has_thread = !pool.state.is_spawn_failing || pool.state.workers.idle_spares() > 0;
    wait.slot.is_some() && wait.depth < MAX_DEPTH && !pool.state.is_paused() && has_thread
}

/// Starts the joined task or, if that is behind a key, the key's holder, which keeps their order.
fn lend_to_joined_task(pool: &mut Locked<'_>, wait_id: WaitId) -> Option<()> {
    let wait = pool.state.waits.get(wait_id).filter(|wait| may_lend(pool, wait))?;
    let (&Need::Task(mut id, _), depth) = (&*wait.need, wait.depth) else { return None };
    let state = &mut *pool.state;
    if let Some((key, holder)) = state.backlog.ahead_of(id) {
        state.backlog.watch_key(key);
        id = holder;
    }
    if !state.backlog.is_ready(id) {
        return None;
    }
    // An idle worker is about to take it, or all turns are in use. Either could change at any step.
    if state.backlog.ready_len() <= state.idle_workers() || state.free_turns() == 0 {
        state.waits.review_again(wait_id);
        return None;
    }
    let job = state.backlog.take_ready(id)?;
    start_on_spare(pool, id, job, depth);
    Some(())
}

/// No task is in progress, so no room will come unless a spare starts one.
fn lend_to_make_room(pool: &mut Locked<'_>) -> Option<()> {
    let (state, counts) = (&*pool.state, pool.state.workers.counts());
    let own_waits = || state.waits.iter().filter(|wait| wait.slot.is_some());
    let has_ready = state.backlog.ready_len() > 0;
    if (has_ready && counts.idle > 0) || own_waits().any(Wait::is_ending) {
        return None;
    }
    let lenders = own_waits().filter(|wait| may_lend(pool, wait)).filter_map(|wait| {
        let Need::Room(blocked) = &*wait.need else { return None };
        let key = state.submitters.constraints(blocked.ticket)?.key;
        let could_start = key.is_none_or(|key| state.backlog.keys().holder(key).is_none());
        (has_ready || could_start).then_some((could_start, wait.depth, blocked.ticket))
    });
    let (could_start, depth, ticket) = lenders.max()?;
    let goes_depth_first = could_start && busy_spares(pool) >= MAX_SPARES_FOR_OLDEST;
    let (id, job) = if has_ready && !goes_depth_first {
        let mut job = None;
        pool.state.backlog.pop_into(&mut job).zip(job)?
    } else {
        let id = pool.accept_blocked(ticket, Locked::enqueue)?;
        (id, pool.state.backlog.take_ready(id)?)
    };
    start_on_spare(pool, id, job, depth);
    Some(())
}

fn busy_spares(pool: &Locked<'_>) -> usize {
    pool.state.workers.counts().spares - pool.state.workers.idle_spares()
}

fn start_on_spare(pool: &mut Locked<'_>, id: TaskId, job: Job, lender_depth: u32) {
    // Spares above the lender may have finished since it began. Were they still counted, a stream of
    // shallow jobs would creep up to the cap.
    let depth = lender_depth.min(busy_spares(pool) as u32) + 1;
    let slot = match pool.state.workers.wake_spare() {
        Some((slot, thread)) => {
            pool.effects.wakeups.add_thread(thread);
            slot
        }
        None => pool.add_thread(Role::Spare),
    };
    pool.state.workers.slot(slot).depth = depth;
    pool.state.workers.assign(slot, id, job, pool.now);
}
