//! Turns sharing between groups on and off, and charges each running task to its group.
//!
//! While a pool shares, both fast paths are closed, so only the slow ones need these calls.

use super::locked::Locked;
use super::slots::{Role, SlotIndex};
use super::state::State;
use crate::groups::{Charge, GroupId, headroom};
use crate::task::{Job, TaskId, UNGROUPED};

/// Notes the task's group as active, and looks it up for the task. Call it before any decision
/// about a task, also one that has waited for room.
pub(super) fn enter_group(state: &mut State, job: &mut Job, now: u64) {
    let id = GroupId::of(job, state.config.fair_sharing);
    if id != GroupId::Ungrouped {
        begin(state, now);
    }
    job.group = state.backlog.groups_mut().map_or(UNGROUPED, |groups| groups.enter(id, job, now));
    set_max_running(state);
}

/// Queues a task that has waited for room. Its group may have been forgotten meanwhile.
pub(super) fn enqueue(pool: &mut Locked<'_>, id: TaskId, mut job: Job) {
    enter_group(&mut pool.state, &mut job, pool.now);
    pool.enqueue_as(id, job);
}

/// Follows the settings, and forgets idle groups. With none left, the fast paths can open again.
#[inline]
pub(super) fn refresh(state: &mut State, now: u64) {
    let is_required = state.config.fair_sharing || state.config.max_running_per_group.is_some();
    if is_required {
        begin(state, now);
    }
    let Some(groups) = state.backlog.groups_mut() else { return };
    groups.forget_idle(now);
    if groups.is_unused() && !is_required {
        state.backlog.end_sharing();
        state.submitters.retry_groups();
        state.slots.iter_mut().for_each(|slot| slot.charge = None);
    }
    set_max_running(state);
}

fn begin(state: &mut State, now: u64) {
    if state.backlog.groups().is_none() {
        let busy = state
            .slots
            .iter_mut()
            .filter(|slot| slot.role() != Role::Caller && slot.task().is_some());
        let running = busy.map(|slot| slot.charge = Some(Charge::UNGROUPED)).count();
        state.backlog.begin_sharing(running, now);
    }
}

/// Follows the pool's size and the number of groups.
pub(super) fn set_max_running(state: &mut State) {
    let (size, config) = (state.size.in_force(), &state.config);
    state.extra_turns = 0;
    let Some(groups) = state.backlog.groups_mut() else { return };
    let cap = config.max_running_per_group.unwrap_or(usize::MAX);
    if groups.len() <= 1 {
        return groups.set_max_running(cap);
    }
    // A fixed size is `max_threads`, so there the headroom comes out of it.
    let headroom = headroom(size);
    groups.set_max_running(size.min(config.max_threads - headroom).clamp(1, cap));
    // After a cut, a group's tasks must not take up the headroom until they end.
    let excess = groups.excess().min(state.slots.counts().in_progress.saturating_sub(size));
    state.extra_turns = headroom + excess;
}

/// Charges the slot's new task to its group, unless that was done when it was assigned.
#[inline]
pub(super) fn charge(state: &mut State, slot: SlotIndex, job: &Job) {
    if let Some(groups) = state.backlog.groups_mut() {
        state.slots.get(slot).charge.get_or_insert_with(|| groups.charge(job));
    }
}

/// Makes this the slot's task before its thread has picked it up.
pub(super) fn assign(state: &mut State, slot: SlotIndex, id: TaskId, job: Job, now: u64) {
    charge(state, slot, &job);
    state.slots.assign(slot, id, job, now);
}

/// Takes back a task that its thread has not picked up.
pub(super) fn unassign(state: &mut State, slot: SlotIndex, now: u64) -> Option<(TaskId, Job)> {
    state.slots.unassign(slot).inspect(|_| settle(state, slot, false, now))
}

/// Moves a slot's assigned task to the backlog, where its id keeps its place in line.
pub(super) fn requeue_assigned(state: &mut State, slot: SlotIndex, now: u64) {
    if let Some((id, job)) = unassign(state, slot, now) {
        state.backlog.insert(id, job);
        state.waits.review_all_joins();
    }
}

/// Call before a slot is cleared of its task. `has_run` is false if the task is taken back unstarted.
#[inline]
pub(super) fn settle(state: &mut State, slot: SlotIndex, has_run: bool, now: u64) {
    let slot = state.slots.get(slot);
    if let (Some(charge), Some(groups)) = (slot.charge.take(), state.backlog.groups_mut()) {
        let ran = slot.task().filter(|_| has_run).map(|task| now.saturating_sub(task.started));
        groups.settle(charge, ran, now);
    }
}
