//! A worker that waits on its own pool lends its turn to a spare thread, and later takes one back.

use super::current::MAX_DEPTH;
use super::locked::Locked;
use super::slots::Role;
use super::waits::{Need, RESUMED, Wait, WaitId};
use crate::task::{Job, TaskId};

/// Taking the oldest task unfolds a recursive job breadth first, with a thread for each task that
/// has begun. Past this many spares it goes depth first, which needs a thread for each level.
const MAX_SPARES_FOR_OLDEST: usize = 32;

/// A task that has left the backlog, to run on a spare.
struct Loan {
    id: TaskId,
    job: Job,
    lender_depth: u32,
}

/// Gives free turns to the workers whose wait is over. They come before any new task.
pub(super) fn resume_workers(pool: &mut Locked<'_>) {
    while pool.state.free_turns() > 0
        && let Some((slot, signal)) = pool.state.waits.pop_resuming()
    {
        pool.state.slots.end_wait(slot);
        pool.effects.wakeups.add(signal.set(RESUMED));
    }
}

pub(super) fn lend_turns(pool: &mut Locked<'_>) {
    for id in pool.state.waits.take_joins_to_review() {
        task_for_join(pool, id).into_iter().for_each(|loan| start_on_spare(pool, loan));
    }
    let is_own_and_ending = |wait: &Wait| wait.slot.is_some() && wait.is_ending();
    if is_every_worker_waiting(pool) && !pool.state.waits.iter().any(is_own_and_ending) {
        let for_outsider =
            pool.state.waits.of_outsiders().into_iter().find_map(|id| task_for_join(pool, id));
        let loan = for_outsider.or_else(|| task_to_make_room(pool));
        loan.into_iter().for_each(|loan| start_on_spare(pool, loan));
    }
}

/// Then nothing more will start unless a spare starts it, even for a waiter from outside the pool.
fn is_every_worker_waiting(pool: &Locked<'_>) -> bool {
    let counts = pool.state.slots.counts();
    counts.workers > 0 && counts.in_progress == 0 && counts.unoccupied == 0
}

/// Whether a spare could start a task for this wait. Resuming and retrying a spawn review every join.
pub(super) fn may_lend(pool: &Locked<'_>, wait: &Wait) -> bool {
    let has_thread = !pool.state.is_spawn_failing || pool.state.slots.idle_spares() > 0;
    let has_turn = wait.slot.is_some() || is_every_worker_waiting(pool);
    has_turn && wait.depth < MAX_DEPTH && !pool.state.is_paused() && has_thread
}

/// Takes the joined task or, if that is behind a key, the key's holder, which keeps their order.
fn task_for_join(pool: &mut Locked<'_>, wait_id: WaitId) -> Option<Loan> {
    let wait = pool.state.waits.get(wait_id).filter(|wait| may_lend(pool, wait))?;
    let (&Need::Task(mut id, _), lender_depth) = (&*wait.need, wait.depth) else { return None };
    let state = &mut *pool.state;
    if let Some((key, holder)) = state.backlog.ahead_of(id) {
        state.backlog.keys_mut().watch(key);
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
    Some(Loan { id, job: state.backlog.take_ready(id)?, lender_depth })
}

/// Takes the next queued task, or else a blocked submitter's own.
fn task_to_make_room(pool: &mut Locked<'_>) -> Option<Loan> {
    let state = &*pool.state;
    let has_ready = state.backlog.ready_len() > 0;
    let lenders = state.waits.iter().filter(|wait| may_lend(pool, wait)).filter_map(|wait| {
        let Need::Room(blocked) = &*wait.need else { return None };
        let key = state.submitters.job(blocked.ticket)?.key;
        let could_start = key.is_none_or(|key| state.backlog.keys().holder(key).is_none());
        (has_ready || could_start).then_some((could_start, wait.depth, blocked.ticket))
    });
    // One whose own task could start is preferred, then the deepest, then the latest.
    let (could_start, lender_depth, ticket) = lenders.max()?;
    let goes_depth_first = could_start && busy_spares(pool) >= MAX_SPARES_FOR_OLDEST;
    let (id, job) = if has_ready && !goes_depth_first {
        let mut job = None;
        pool.state.backlog.pop_into(&mut job).zip(job)?
    } else {
        let id = pool.accept_blocked(ticket, Locked::enqueue)?;
        (id, pool.state.backlog.take_ready(id)?)
    };
    Some(Loan { id, job, lender_depth })
}

fn busy_spares(pool: &Locked<'_>) -> usize {
    pool.state.slots.counts().spares - pool.state.slots.idle_spares()
}

fn start_on_spare(pool: &mut Locked<'_>, Loan { id, job, lender_depth }: Loan) {
    // Spares above the lender may have finished since it began. Were they still counted, a stream of
    // shallow jobs would creep up to the cap.
    let depth = lender_depth.min(busy_spares(pool) as u32) + 1;
    let slot = match pool.state.slots.wake_spare() {
        Some((slot, thread)) => {
            pool.effects.wakeups.add_thread(thread);
            slot
        }
        None => pool.add_thread(Role::Spare),
    };
    pool.state.slots.get(slot).depth = depth;
    pool.state.slots.assign(slot, id, job, pool.now);
}
