//! A worker that waits on its own pool lends its turn to a spare thread, and later takes one back.

use super::current::MAX_DEPTH;
use super::locked::Locked;
use super::sharing;
use super::slots::{Role, Slot};
use super::state::State;
use super::waits::{Need, RESUMED, Wait, WaitId};
use crate::groups::GroupLoad;
use crate::task::{GroupIndex, Job, TaskId};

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
        let loan = task_for_outsider(pool).or_else(|| task_to_make_room(pool, |_, _| true));
        loan.into_iter().for_each(|loan| start_on_spare(pool, loan));
    } else if pool.state.backlog.groups().is_some() {
        while let Some(loan) = task_for_stalled_group(pool) {
            start_on_spare(pool, loan);
        }
    }
}

/// Then nothing more will start unless a spare starts it, even for a waiter from outside the pool.
pub(super) fn is_every_worker_waiting(pool: &Locked<'_>) -> bool {
    let counts = pool.state.slots.counts();
    let backlog = &pool.state.backlog;
    let is_none_free = counts.workers > 0 && counts.unoccupied == 0;
    // Where a group is at its cap, a worker that is idle or yet to be started may have nothing to start.
    let is_none_of_use = counts.active > 0
        && backlog.startable() == 0
        && (counts.unoccupied == 0 || backlog.groups().is_some());
    counts.in_progress == 0 && (is_none_free || is_none_of_use)
}

/// Whether a spare could start a task for this wait. Resuming and retrying a spawn review every join.
pub(super) fn may_lend(pool: &Locked<'_>, wait: &Wait) -> bool {
    let has_thread = !pool.state.is_spawn_failing || pool.state.slots.idle_spares() > 0;
    let has_turn = wait.slot.is_some()
        || is_every_worker_waiting(pool)
        || awaited_groups(&pool.state, wait).any(|group| is_stalled(&pool.state, group));
    has_turn && wait.depth < MAX_DEPTH && !pool.state.is_paused() && has_thread
}

/// The groups in which a task must start before this wait can end.
fn awaited_groups(state: &State, wait: &Wait) -> impl Iterator<Item = Option<GroupIndex>> + use<> {
    let job = match &*wait.need {
        Need::Room(blocked) => state.submitters.job(blocked.ticket),
        Need::Task(..) => None,
    };
    let next = match wait.need.task() {
        Some(id) => Some(state.backlog.ahead_of(id).map_or(id, |(_, holder)| holder)),
        None => job.and_then(|job| state.backlog.keys().holder(job.key?)),
    };
    // The task ahead on a key may be in another group.
    let next = next.and_then(|id| state.backlog.ready(id)).map(|next| Some(next.group));
    next.into_iter().chain(job.map(|job| state.group_of(job)))
}

/// The group runs all that it may, and each of those tasks waits on the pool.
fn is_stalled(state: &State, group: Option<GroupIndex>) -> bool {
    let is_own = |slot: &Slot| slot.charge.map(|charge| charge.group) == group;
    let is_ending = |wait: &Wait| {
        wait.is_ending() && wait.slot.is_some_and(|slot| is_own(state.slots.at(slot)))
    };
    state.backlog.groups().is_some_and(|groups| groups.load(group).is_at_cap())
        && !state.slots.iter().any(|slot| is_own(slot) && slot.has_turn())
        && !state.waits.iter().any(is_ending)
}

fn task_for_outsider(pool: &mut Locked<'_>) -> Option<Loan> {
    pool.state.waits.of_outsiders().into_iter().find_map(|id| task_for_join(pool, id))
}

/// Takes the joined task or, if that is behind a key, the key's holder, which keeps their order.
fn task_for_join(pool: &mut Locked<'_>, wait_id: WaitId) -> Option<Loan> {
    let wait = pool.state.waits.get(wait_id).filter(|wait| may_lend(pool, wait))?;
    let (mut id, lender_depth) = (wait.need.task()?, wait.depth);
    let state = &mut *pool.state;
    if let Some((key, holder)) = state.backlog.ahead_of(id) {
        state.backlog.keys_mut().watch(key);
        id = holder;
    }
    let group = state.backlog.ready(id)?.group;
    let is_capped =
        state.backlog.groups().is_some_and(|groups| groups.load(Some(group)).has_capped());
    // An idle worker is about to take it, or all turns are in use. Either could change at any step.
    if (state.backlog.startable() <= state.idle_workers() && !is_capped) || state.free_turns() == 0
    {
        state.waits.review_again(wait_id);
        return None;
    }
    Some(Loan { id, job: state.backlog.take_ready(id)?, lender_depth })
}

/// A stalled group starts no task and makes no room, however busy the other groups keep the pool.
fn task_for_stalled_group(pool: &mut Locked<'_>) -> Option<Loan> {
    (pool.state.free_turns() > 0)
        .then(|| task_for_outsider(pool).or_else(|| task_to_make_room(pool, is_stalled)))?
}

/// Takes the next queued task, or else a blocked submitter's own, if a group that it waits for `is_due`.
fn task_to_make_room(
    pool: &mut Locked<'_>,
    is_due: impl Fn(&State, Option<GroupIndex>) -> bool,
) -> Option<Loan> {
    let state = &*pool.state;
    let load = |group| state.backlog.groups().map(|groups| groups.load(group));
    let lenders = state.waits.iter().filter(|wait| may_lend(pool, wait)).filter_map(|wait| {
        let Need::Room(blocked) = &*wait.need else { return None };
        let job = state.submitters.job(blocked.ticket)?;
        let holder = job.key.and_then(|key| state.backlog.keys().holder(key));
        let group = awaited_groups(state, wait).find(|&group| is_due(state, group))?;
        // A task of that group makes room for it, even past the group's cap.
        let within = group.filter(|_| load(group).is_some_and(|it| it.ready > 0));
        let is_capped = load(group).is_some_and(GroupLoad::is_at_cap);
        let has_ready = within.is_some() || (state.backlog.startable() > 0 && !is_capped);
        let could_start = holder.is_none();
        let lender = (could_start, wait.depth, blocked.ticket, has_ready, within);
        (has_ready || could_start).then_some(lender)
    });
    // One whose own task could start is preferred, then the deepest, then the latest.
    let (could_start, lender_depth, ticket, has_ready, within) = lenders.max()?;
    let goes_depth_first = could_start && busy_spares(pool) >= MAX_SPARES_FOR_OLDEST;
    let (id, job) = if has_ready && !goes_depth_first {
        let mut job = None;
        pool.state.backlog.take_next(within, &mut job).zip(job)?
    } else {
        let id = pool.accept_blocked(ticket, sharing::enqueue)?;
        (id, pool.state.backlog.take_ready(id)?)
    };
    Some(Loan { id, job, lender_depth })
}

/// Starts the task on a spare, for a test that drives a pool whose workers are all waiting.
pub(super) fn lend_to(pool: &mut Locked<'_>, id: TaskId, job: Job) {
    start_on_spare(pool, Loan { id, job, lender_depth: MAX_DEPTH });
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
    sharing::assign(&mut pool.state, slot, id, job, pool.now);
}
