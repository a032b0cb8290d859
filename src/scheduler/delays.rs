//! A delayed task waits among the timers until it is due, and then in line for room.
//!
//! It counts as accepted only when it leaves those two places, like the task of a blocked submitter.

use super::admission::WaitMode;
use super::locked::Locked;
use super::sharing;
use super::submitters::Refusal;
use super::timers::Timer;
use crate::stats::{AppliedPolicy, RejectReason};
use crate::task::{Deadline, Job, JoinErrorKind, Rerun, TaskId, Timing, jittered};

/// Takes a new task that is to start later. No policy applies, since room may take days to come.
#[expect(clippy::result_large_err, reason = "a refusal carries its task")]
pub(super) fn add(
    pool: &mut Locked<'_>,
    job: Job,
    timing: &Timing,
    mode: WaitMode,
) -> Result<TaskId, Refusal> {
    let state = &mut *pool.state;
    let mut has_room = state.delayed() < state.config.max_delayed_tasks;
    if let WaitMode::Reserved(place) = mode {
        state.release_permit(place);
        has_room = true;
    }
    if state.lifecycle.is_shutdown() {
        return Err(state.refuse(job, AppliedPolicy::Abort, RejectReason::ShutDown));
    } else if !has_room {
        return Err(state.refuse(job, AppliedPolicy::Abort, RejectReason::DelayLimit));
    }
    let first_run = state.schedules.begin(&job, timing, pool.now);
    let due = first_run.unwrap_or_else(|| jittered(timing.due(pool.now), timing.jitter));
    Ok(pool.delay(job, due))
}

pub(super) fn fall_due(pool: &mut Locked<'_>, id: TaskId) {
    let Some((due, mut job)) = pool.state.timers.take_delayed(id) else { return };
    // An id is also the moment from which the queue wait counts.
    let id = pool.inbox.next_id(due);
    job.follow_with_handle(id);
    // One deadline covers all of a task's attempts.
    if !matches!(job.rerun(), Some(Rerun::Retry(_))) {
        let allowed =
            job.timing().and_then(|it| it.start_deadline).or(pool.state.config.start_deadline);
        job.deadline = allowed.map(|allowed| Deadline::after(due, allowed));
    }
    if let Some(key) = job.kept_key() {
        // It cannot wait for room, since the tasks that fill the queue may be waiting for its key.
        pool.state.backlog.resume_key(key, id, &mut job.priority);
        pool.inbox.count_accepted();
        sharing::enqueue(pool, id, job);
        pool.state.has_lost_worker = true;
        return pool.state.waits.review_all_joins();
    }
    sharing::enter_group(&mut pool.state, &mut job, pool.now);
    let deadline = job.deadline;
    let ticket = pool.state.submitters.add_due(id, job);
    pool.state.timers.add(deadline, Timer::Submitter(ticket));
}

/// Queues the due tasks that other tasks join, with room or without. Those could hold every worker.
pub(super) fn admit_joined(pool: &mut Locked<'_>) {
    if pool.state.submitters.due() == 0 {
        return;
    }
    for id in Vec::from_iter(pool.state.waits.iter().filter_map(|wait| wait.need.task())) {
        for ticket in pool.state.submitters.due_up_to(id) {
            pool.accept_blocked(ticket, sharing::enqueue);
            pool.state.waits.review_all_joins();
        }
    }
}

/// False if it is not a delayed task.
pub(super) fn cancel(pool: &mut Locked<'_>, id: TaskId) -> bool {
    let kind = JoinErrorKind::Cancelled;
    if let Some(ticket) = pool.state.submitters.ticket_of_due(id) {
        return pool.accept_blocked(ticket, |pool, _, job| pool.drop_unrun(job, kind)).is_some();
    }
    // Most time-outs and reminders end so. That is no loss, and is not counted as one.
    let Some(job) = take_out(pool, id) else { return false };
    pool.effects.wakeups.add(job.fail(kind));
    pool.release_closure(job, kind);
    true
}

/// At shutdown, the tasks that are due join the queue, and the others are kept to be handed back.
/// Schedules end, which is no loss.
pub(super) fn close(pool: &mut Locked<'_>) {
    pool.state.schedules.end_all();
    while let Some(ticket) = pool.state.submitters.oldest_due() {
        pool.accept_blocked(ticket, sharing::enqueue);
    }
    while let Some(job) = pool.state.timers.oldest_delayed().and_then(|id| take_out(pool, id)) {
        if job.schedule().is_some() {
            pool.effects.wakeups.add(job.fail(JoinErrorKind::ShutDown));
            pool.leave_to_cleanup(job);
            continue;
        }
        pool.inbox.count_accepted();
        pool.resolve_unrun(&job, JoinErrorKind::ShutDown);
        pool.state.not_due.push(job);
    }
}

/// Takes a task that is not yet due, and will not run.
fn take_out(pool: &mut Locked<'_>, id: TaskId) -> Option<Job> {
    let (_, job) = pool.state.timers.take_delayed(id)?;
    job.kept_key().inspect(|&key| pool.state.backlog.release_key(key));
    Some(job)
}
