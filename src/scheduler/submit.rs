//! The one path by which a task gets into a pool, or does not.

use std::io;
use std::time::SystemTime;

use super::admission::{Room, WaitMode, policy_for};
use super::current;
use super::effects::Reservation;
use super::events;
use super::inspect::running_tasks;
use super::invariants::catch_up;
use super::locked::Locked;
use super::run::run_on_submitter;
use super::shared::Scheduler;
use super::spawn::spawn_worker;
use super::submitters::{BlockedSubmit, Refusal};
use super::timers::Timer;
use super::waiting::wait_for_room;
use super::workers::{Role, SlotIndex};
use crate::stats::{AppliedPolicy, RejectReason, Saturation};
use crate::task::{Deadline, Job, JoinErrorKind, TaskId};
use crate::time::timestamp;
use crate::wait::{SpinFor, pause, spin_until};

/// Each look for room takes a cache line from the workers, who write it for every task.
const ROOM_POLL_NANOS: u64 = 100;

pub(crate) enum Admission {
    Accepted(TaskId),
    /// Run by the submitter, or discarded. Its handle is resolved.
    DealtWith,
    Refused(Refusal),
    ForHandler(Refusal),
    /// Only for `WaitMode::Async`.
    Blocked(BlockedSubmit),
}

/// What was decided under the locks, to be carried out after them.
enum Decision {
    Done(Admission),
    Spawn(TaskId, Reservation),
    RunHere(SlotIndex, Job),
    Discard(Job),
    Wait(BlockedSubmit),
}

/// One submission's history, across its tries.
struct Attempt {
    mode: WaitMode,
    /// The pool was full, and the submitter has spun for room.
    has_waited: bool,
    spawn_error: Option<io::Error>,
    saturation: Option<Saturation>,
}

/// The fast path: a task that is certain to be queued needs only the inbox's lock.
#[inline]
pub(crate) fn submit(scheduler: &Scheduler, mut job: Job, mode: WaitMode) -> Admission {
    let (now, signals) = (timestamp(), &scheduler.signals);
    let mut inbox = scheduler.lock_inbox();
    if !inbox.is_open_to(&mut job, now, signals) {
        drop(inbox);
        return submit_slowly(scheduler, job, mode);
    }
    let id = inbox.push(job, now, signals);
    let sleeper = inbox.notify_worker(signals);
    drop(inbox);
    sleeper.inspect(|thread| thread.unpark());
    Admission::Accepted(id)
}

#[inline(never)]
fn submit_slowly(scheduler: &Scheduler, mut job: Job, mode: WaitMode) -> Admission {
    let mut attempt = Attempt { mode, has_waited: false, spawn_error: None, saturation: None };
    loop {
        let may_spin = !attempt.has_waited && mode != WaitMode::Async;
        let mut pool = scheduler.lock();
        // Those already waiting go first.
        catch_up(&mut pool);
        if may_spin
            && let Some(enough) = room_worth_a_spin(scheduler, &mut pool, &job, &mut attempt)
        {
            scheduler.commit(pool);
            attempt.has_waited = true;
            spin_until(SpinFor::Room, || {
                pause(ROOM_POLL_NANOS);
                scheduler.signals.dequeued() >= enough
            });
            continue;
        }
        let decision = decide(scheduler, &mut pool, job, &mut attempt);
        scheduler.commit(pool);
        if let Some(saturation) = attempt.saturation.take() {
            events::saturated(scheduler.name(), saturation);
        }
        match decision {
            Decision::Done(admission) => return admission,
            Decision::RunHere(slot, job) => run_on_submitter(scheduler, slot, job),
            Decision::Discard(job) => job.discard(JoinErrorKind::Discarded),
            Decision::Wait(blocked) if mode == WaitMode::Async => {
                return Admission::Blocked(blocked);
            }
            Decision::Wait(blocked) => return wait_for_room(scheduler, blocked, mode).into(),
            Decision::Spawn(id, reservation) => match spawn_worker(scheduler, reservation) {
                Err((error, Some(returned))) => {
                    (job, attempt.spawn_error) = (returned, Some(error));
                    continue;
                }
                _ => return Admission::Accepted(id),
            },
        }
        return Admission::DealtWith;
    }
}

impl From<Result<TaskId, Refusal>> for Admission {
    fn from(answer: Result<TaskId, Refusal>) -> Self {
        answer.map_or_else(Self::Refused, Self::Accepted)
    }
}

/// If the submitter would be the first to block, the count of dequeued tasks at which a quarter of the
/// queue is free. Spinning until then lets it push several tasks in a row, and keeps the workers on
/// their fast path, which a line of blocked submitters does not.
fn room_worth_a_spin(
    scheduler: &Scheduler,
    pool: &mut Locked<'_>,
    job: &Job,
    attempt: &mut Attempt,
) -> Option<u64> {
    let (state, capacity) = (&*pool.state, pool.state.config.queue_limit() as u64);
    let would_block = pool.inbox.limits().is_final
        && job.deadline.is_none()
        && policy_for(attempt.mode, state.config.rejection_policy) == AppliedPolicy::Block
        && state.find_room(job.constraints(), false) == Room::None(RejectReason::Saturated);
    let dequeued = pool.inbox.accepted() - state.backlog.len() as u64;
    would_block.then(|| {
        note_saturation(scheduler, pool, attempt);
        dequeued + capacity.div_ceil(4).clamp(1, 256)
    })
}

fn decide(
    scheduler: &Scheduler,
    pool: &mut Locked<'_>,
    mut job: Job,
    attempt: &mut Attempt,
) -> Decision {
    job.deadline = job.deadline.or_else(|| pool.state.config.start_deadline.map(Deadline::after));
    let room = pool.state.find_room(job.constraints(), attempt.spawn_error.is_some());
    let is_late = job.deadline.is_some_and(|deadline| deadline.moment() <= pool.now)
        && pool.state.can_take_expired();
    if let Room::None(reason) = room
        && !is_late
    {
        return decide_without_room(scheduler, pool, job, reason, attempt);
    }
    if std::mem::take(&mut attempt.has_waited) {
        pool.state.counters.count_rejected(
            job.label,
            AppliedPolicy::Block,
            RejectReason::Saturated,
        );
    }
    if is_late {
        return Decision::Done(Admission::Accepted(pool.accept_expired(job)));
    } else if room == Room::Queue {
        return Decision::Done(Admission::Accepted(pool.enqueue(job)));
    }
    // The task goes straight to the new thread, past the queue.
    let (id, reservation) = (pool.inbox.accept(pool.now), pool.reserve_thread(Role::Worker));
    job.key.inspect(|&key| pool.state.backlog.hold_key(key, id));
    pool.state.timers.add(job.deadline, Timer::Task(id));
    pool.state.workers.assign(reservation.slot, id, job, pool.now);
    Decision::Spawn(id, reservation)
}

fn decide_without_room(
    scheduler: &Scheduler,
    pool: &mut Locked<'_>,
    job: Job,
    reason: RejectReason,
    attempt: &mut Attempt,
) -> Decision {
    if reason == RejectReason::Saturated {
        note_saturation(scheduler, pool, attempt);
    }
    let state = &mut *pool.state;
    let is_hopeless = reason == RejectReason::ShutDown
        || (reason == RejectReason::SpawnFailed && state.workers.counts().workers == 0);
    let applied = policy_for(attempt.mode, state.config.rejection_policy);
    match if is_hopeless { AppliedPolicy::Abort } else { applied } {
        AppliedPolicy::Abort => {
            let refusal = state.refuse(job, AppliedPolicy::Abort, reason);
            Decision::Done(Admission::Refused(Refusal {
                spawn_error: attempt.spawn_error.take(),
                ..refusal
            }))
        }
        AppliedPolicy::Custom => {
            Decision::Done(Admission::ForHandler(state.refuse(job, applied, reason)))
        }
        AppliedPolicy::DiscardOldest if let Some(victim) = victim(pool, &job, reason) => {
            pool.state.counters.count_rejected(job.label, applied, reason);
            pool.drop_queued(victim, JoinErrorKind::Evicted);
            Decision::Done(Admission::Accepted(pool.enqueue(job)))
        }
        AppliedPolicy::Discard | AppliedPolicy::DiscardOldest => {
            pool.state.counters.count_rejected(job.label, AppliedPolicy::Discard, reason);
            Decision::Discard(job)
        }
        AppliedPolicy::CallerRuns if may_run_here(scheduler, pool, &job) => {
            let (id, state) = (pool.inbox.next_id(pool.now), &mut *pool.state);
            let slot = state.workers.add_this_thread(Role::Caller);
            state.counters.count_rejected(job.label, applied, reason);
            state.unfinished += 1;
            job.key.inspect(|&key| state.backlog.hold_key(key, id));
            state.workers.start(slot, id, &job, pool.now);
            Decision::RunHere(slot, job)
        }
        // A caller that may not run the task waits for room.
        AppliedPolicy::Block | AppliedPolicy::CallerRuns => {
            let deadline = job.deadline;
            let blocked = pool.state.submitters.add(job, reason);
            pool.state.timers.add(deadline, Timer::Submitter(blocked.ticket));
            Decision::Wait(blocked)
        }
    }
}

fn victim(pool: &Locked<'_>, job: &Job, reason: RejectReason) -> Option<TaskId> {
    let of_key = job.key.filter(|_| reason == RejectReason::KeyLimit);
    pool.state.backlog.victim(job.priority, of_key, pool.state.idle_workers())
}

/// Running here must not break key order, overflow the stack, or start a task on a paused pool's worker.
fn may_run_here(scheduler: &Scheduler, pool: &Locked<'_>, job: &Job) -> bool {
    current::may_nest(pool.state.config.stack_size)
        && job.key.is_none_or(|key| pool.state.backlog.keys().holder(key).is_none())
        && !(pool.state.is_paused() && current::slot_in(scheduler.id).is_some())
}

fn note_saturation(scheduler: &Scheduler, pool: &mut Locked<'_>, attempt: &mut Attempt) {
    // A paused pool is full because it was told to be.
    if pool.state.counters.wants_saturation(pool.now) && !pool.state.is_paused() {
        let (threads, queued) = (pool.state.workers.counts().workers, pool.state.queued());
        let running = running_tasks(scheduler, pool);
        let saturation = Saturation { at: SystemTime::now(), threads, queued, running };
        pool.state.counters.keep_saturation(saturation.clone(), pool.now);
        attempt.saturation = Some(saturation);
    }
}

/// Takes a dropped future's task out of the line. Returns its id if it had already got in.
pub(crate) fn withdraw(scheduler: &Scheduler, blocked: BlockedSubmit) -> Option<TaskId> {
    blocked.reply.latch.forget_future();
    let job = match scheduler.update(|pool| pool.state.remove_submitter(blocked.ticket)) {
        Some(submitter) => submitter.job,
        None => match blocked.reply.take()? {
            Ok(id) => return Some(id),
            Err(refusal) => refusal.job,
        },
    };
    job.discard(JoinErrorKind::Cancelled);
    None
}
