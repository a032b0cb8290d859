//! What follows every change made under both locks. `README.md` lists the invariants that it restores.

use super::admission::{self, Limits, Room};
use super::delays;
use super::effects::NewThread;
use super::inbox::PushRules;
use super::lending;
use super::locked::Locked;
use super::sharing;
use super::slots::Role;
use super::state::State;
use super::timers::{Duty, Timer, Wake};
use crate::groups::{GroupId, Groups};
use crate::stats::{AppliedPolicy, PoolState, RejectReason};
use crate::task::JoinErrorKind;

/// The one flag of `Locked::terminated`.
pub(super) const TERMINATED: u8 = 1;

pub(super) fn restore_invariants(pool: &mut Locked<'_>) {
    serve_waiting(pool);
    if !pool.state.waits.is_empty() {
        lending::lend_turns(pool);
        // A task that left for a spare thread has freed space in the queue.
        admit_submitters(pool);
    }
    if pool.state.can_start_task() {
        add_missing_workers(pool);
        if let Some(thread) = pool.inbox.notify_worker(pool.signals) {
            pool.effects.wakeups.add_thread(thread);
        }
    }
    wake_background_threads(pool);
    if pool.state.is_drained() {
        dismiss_threads(pool);
        check_terminated(pool);
    }
    open_fast_paths(pool);
    check(pool);
}

/// Serves all who were here first, so that the next decision sees the true state.
#[inline]
pub(super) fn serve_waiting(pool: &mut Locked<'_>) {
    sharing::refresh(&mut pool.state, pool.now);
    while let Some(timer) = pool.state.timers.pop_due(pool.now) {
        expire(pool, timer);
    }
    if pool.state.backlog.keys().has_moved() {
        for key in pool.state.backlog.keys_mut().take_moved() {
            pool.state.submitters.retry(key);
        }
        pool.state.waits.review_all_joins();
    }
    if !pool.state.waits.is_empty() {
        delays::admit_joined(pool);
        lending::resume_workers(pool);
    }
    if pool.state.submitters.len() > 0 {
        admit_submitters(pool);
    }
}

fn expire(pool: &mut Locked<'_>, timer: Timer) {
    match timer {
        Timer::Due(id) => delays::fall_due(pool, id),
        Timer::Submitter(ticket) => {
            pool.accept_blocked(ticket, |pool, _, job| {
                pool.drop_unrun(job, JoinErrorKind::Expired)
            });
        }
        Timer::Task(id) => {
            // A slow factory or `on_thread_start` can outlast the deadline of a thread's first task.
            if !pool.drop_queued(id, JoinErrorKind::Expired)
                && let Some(slot) = pool.state.slots.assigned_to(id)
            {
                sharing::requeue_assigned(&mut pool.state, slot, pool.now);
                pool.drop_queued(id, JoinErrorKind::Expired);
            }
        }
    }
}

/// Puts back in line the groups that could get in with no more free space than they last saw.
fn retry_groups(state: &mut State) {
    for group in state.backlog.groups_mut().map(Groups::take_shrunk).unwrap_or_default() {
        state.submitters.retry_group(group);
    }
    // The room may be a thread, even one that is yet to be started.
    let counts = state.slots.counts();
    let can_grow = !state.is_paused() && counts.workers.max(counts.in_progress) < state.limit();
    // What permits leave for a group depends on more than the free space.
    let has_space_and_permits =
        state.permits.total > 0 && state.queued() < state.config.queue_limit();
    if can_grow || state.free_threads() > 0 || has_space_and_permits {
        state.submitters.retry_groups();
    }
}

fn admit_submitters(pool: &mut Locked<'_>) {
    retry_groups(&mut pool.state);
    loop {
        let state = &mut *pool.state;
        let (queued, capacity) = (state.queued(), state.config.queue_limit());
        let has_space =
            queued < capacity && !state.is_cleanup_behind() && !state.is_fully_reserved();
        let free_space = if has_space { capacity - queued } else { 0 };
        let Some((ticket, job)) = state.submitters.next_to_try(free_space) else { return };
        let (key, group) = (job.key, GroupId::of(job, state.config.fair_sharing));
        // A thread is spawned after its task is accepted, so failed spawns must not swell the queue.
        match state.find_room(job, state.is_spawn_failing && queued > capacity) {
            Room::Queue => _ = pool.accept_blocked(ticket, sharing::enqueue),
            Room::NewThread => {
                pool.add_thread(Role::Worker);
                pool.accept_blocked(ticket, sharing::enqueue);
            }
            Room::None(reason @ RejectReason::ShutDown) => {
                let Some(submitter) = state.remove_submitter(ticket) else { return };
                let refusal = state.refuse(submitter.job, AppliedPolicy::Abort, reason);
                pool.effects.wakeups.add(submitter.reply.fill(Err(refusal)));
            }
            Room::None(RejectReason::GroupLimit) => {
                let needed = state.backlog.groups_mut().map_or(1, |groups| groups.watch(group));
                // Permits can keep it out of space that would be enough.
                let needed = needed.max(free_space.saturating_add(1));
                state.submitters.step_aside_for_group(ticket, group, needed)
            }
            // A task behind its key needs space in the queue, where the next may need only an idle worker.
            Room::None(reason)
                if key.is_some_and(|key| {
                    state.backlog.keys_mut().watch(key) || state.permits.of_key(key) > 0
                }) =>
            {
                // If there is space, its own key's permits hold that.
                state.submitters.step_aside(ticket, reason != RejectReason::KeyLimit && !has_space);
            }
            Room::None(_) => return,
        }
    }
}

/// Starts workers for ready tasks that admission would have started one for.
fn add_missing_workers(pool: &mut Locked<'_>) {
    loop {
        let state = &mut *pool.state;
        state.has_lost_worker =
            state.has_lost_worker && state.queued() > state.config.queue_limit();
        let grows = state.config.grows_eagerly() || state.has_lost_worker;
        let wanted = if grows { state.limit() } else { state.config.core_threads.max(1) };
        let could_start = state.backlog.startable().min(state.free_turns());
        if state.slots.counts().workers >= wanted
            || state.is_spawn_failing
            || could_start <= state.idle_workers()
        {
            return;
        }
        pool.add_thread(Role::Worker);
    }
}

/// Calls each background thread that has work, or that a drained pool no longer needs.
fn wake_background_threads(pool: &mut Locked<'_>) {
    for duty in [Duty::Timers, Duty::Cleanup] {
        let (due, is_drained) = (pool.state.next_work(duty), pool.state.is_drained());
        let thread = &mut pool.state.background[duty as usize];
        let to_leave = (is_drained && thread.wakes_at().is_some()).then_some(0);
        match due.or(to_leave).and_then(|due| thread.wake_by(due)) {
            Some(Wake::Spawn) => pool.effects.threads.push(NewThread::Background(duty)),
            Some(Wake::Unpark(thread)) => pool.effects.wakeups.add_thread(thread),
            None => {}
        }
    }
}

/// Wakes the workers and spares of a drained pool, so that they leave.
fn dismiss_threads(pool: &mut Locked<'_>) {
    pool.wake_all_workers();
    pool.state.stateless.wake_failing(&mut pool.effects.wakeups);
    while let Some((_, thread)) = pool.state.slots.wake_spare() {
        pool.effects.wakeups.add_thread(thread);
    }
}

pub(super) fn check_terminated(pool: &mut Locked<'_>) {
    if pool.state.is_drained() && pool.state.unfinished == 0 {
        pool.state.lifecycle = PoolState::Terminated;
        pool.effects.wakeups.add(pool.terminated.set(TERMINATED));
    }
}

/// Tells submitters and workers what they may assume until the next change.
fn open_fast_paths(pool: &mut Locked<'_>) {
    let state = &mut *pool.state;
    let (counts, idle_workers, config) =
        (state.slots.counts(), state.idle_workers(), &state.config);
    let is_sharing = state.backlog.groups().is_some();
    state.needs_slow_path = state.is_paused()
        || is_sharing
        || state.is_driven
        || state.is_over_limit()
        || state.stateless.is_any_spoiled()
        || state.submitters.depend_on_completions()
        || state.waits.depend_on_completions();

    let is_open = state.lifecycle == PoolState::Running
        && !is_sharing
        && !state.is_driven
        && !state.submitters.has_line()
        && !state.is_cleanup_behind();
    let mut limits = Limits::default();
    if is_open {
        limits = admission::limits(counts.workers, idle_workers, state.limit(), config);
    }
    // A permit's task can be pushed while the limits allow no other, and must wake one of these.
    limits.idle_workers = idle_workers as u64;
    if state.submitters.len() > 0 {
        // One of them may wait for the same key.
        limits.backlog_for_keyed = 0;
    }
    let timer_wakes_at = state.background[Duty::Timers as usize].wakes_at();
    let is_at_max = state.lifecycle == PoolState::Running && counts.workers >= state.limit();
    let when_full = (is_at_max && !is_sharing && !state.is_driven && config.queue_limit() > 0)
        .then(|| (config.rejection_policy, config.queue_limit()));
    // The inbox knows only the real clock.
    let start_deadline = config.start_deadline.filter(|_| !state.is_driven);
    let takes_reserved = is_at_max && !is_sharing && !state.is_driven;
    let rules = PushRules { limits, takes_reserved, when_full, start_deadline, timer_wakes_at };
    pool.inbox.note_queued(state.backlog.queued(idle_workers));
    pool.inbox.permits = state.permits.total;
    pool.inbox.set_rules(rules, state.backlog.len(), pool.signals);
}

fn check(pool: &Locked<'_>) {
    pool.state.backlog.check();
    pool.state.slots.check();
    let idle = &pool.inbox.idle;
    debug_assert!(!(pool.state.can_start_task() && idle.has_sleeper() && idle.searching() == 0));
}
