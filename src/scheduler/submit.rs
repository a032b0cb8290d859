//! The one path by which a task gets into a pool, or does not.

use std::io;
use std::mem::ManuallyDrop;
use std::time::SystemTime;

use super::admission::{Room, WaitMode, policy_for};
use super::blocking::wait_for_room;
use super::current;
use super::delays;
use super::effects::Reservation;
use super::events;
use super::inspect::running_tasks;
use super::invariants::serve_waiting;
use super::locked::Locked;
use super::resizing;
use super::run::run_on_submitter;
use super::shared::Scheduler;
use super::sharing;
use super::slots::{Role, SlotIndex};
use super::spawn::spawn_worker;
use super::submitters::{BlockedSubmit, Refusal};
use super::timers::Timer;
use crate::stats::{AppliedPolicy, RejectReason, Saturation};
use crate::task::{Deadline, Job, JoinErrorKind, TaskId, Timing, UNGROUPED};
use crate::time::{now, timestamp};
use crate::wait::{SpinFor, pause, spin_until};

/// Each look for room takes a cache line from the workers, who write it for every task.
const ROOM_POLL_NANOS: u64 = 100;
/// A submitter that has lost the room to others this many times gets in line.
const MAX_SPINS_FOR_ROOM: usize = 8;

pub(crate) enum Admission {
    Accepted(TaskId),
    /// Run by the submitter, or discarded. Its handle is resolved.
    DealtWith,
    Refused(Refusal),
    ForHandler(Refusal),
    /// In line for room. `submit` returns this only for `WaitMode::Async`, and otherwise waits.
    Blocked(BlockedSubmit),
}

/// What was decided under the locks, to be carried out after them.
enum Decision {
    Done(Admission),
    Spawn(TaskId, Reservation),
    RunHere(SlotIndex, Job),
    Discard(Job),
}

/// One submission's history, across its tries.
struct Attempt {
    mode: WaitMode,
    spawn_error: Option<io::Error>,
    saturation: Option<Saturation>,
}

/// The fast path: a task that is certain to be queued needs only the inbox's lock. Any other is given
/// back, for `submit`.
#[inline(always)]
pub(crate) fn try_push(scheduler: &Scheduler, job: Job) -> Result<TaskId, Job> {
    try_push_using::<0>(scheduler, job)
}

/// If it is pushed, the task uses up this many of the inbox's permits.
#[inline(always)]
pub(super) fn try_push_using<const PERMITS: usize>(
    scheduler: &Scheduler,
    job: Job,
) -> Result<TaskId, Job> {
    // Nothing here unwinds. `SortedQueue::push` says why the compiler must know that.
    let mut job = ManuallyDrop::new(job);
    let (now, signals) = (timestamp(), &scheduler.signals);
    let mut inbox = scheduler.lock_inbox();
    job.deadline = job.deadline.or_else(|| inbox.default_deadline());
    inbox.permits -= PERMITS;
    let has_place = PERMITS > 0 && inbox.takes_reserved(job.deadline);
    if job.group != UNGROUPED
        || !(has_place || inbox.is_open_to(job.key.is_some(), job.deadline, now, signals))
    {
        inbox.permits += PERMITS;
        drop(inbox);
        return Err(ManuallyDrop::into_inner(job));
    }
    let id = inbox.push(job, now, signals);
    let sleeper = inbox.notify_after_push(signals);
    drop(inbox);
    sleeper.inspect(|thread| thread.unpark());
    Ok(id)
}

/// The slow path, for `execute` as for `submit`: decides what becomes of any task, and carries that out.
pub(crate) fn submit(scheduler: &Scheduler, mut job: Job, mode: WaitMode) -> Admission {
    let label = job.label;
    for _ in 0..MAX_SPINS_FOR_ROOM {
        if !spin_for_room(scheduler, &job, mode) {
            break;
        }
        match try_push(scheduler, job) {
            Ok(id) => {
                let counters = &mut scheduler.lock_state().counters;
                counters.count_rejected(label, AppliedPolicy::Block, RejectReason::Saturated);
                return Admission::Accepted(id);
            }
            Err(returned) => job = returned,
        }
    }
    let mut attempt = Attempt { mode, spawn_error: None, saturation: None };
    loop {
        let mut pool = scheduler.lock();
        // Those already waiting go first.
        serve_waiting(&mut pool);
        let decision = decide(scheduler, &mut pool, job, &mut attempt);
        scheduler.commit(pool);
        if let Some(saturation) = attempt.saturation.take() {
            events::saturated(scheduler.name(), saturation, scheduler.diagnosis());
        }
        match decision {
            Decision::Done(Admission::Blocked(blocked)) if mode != WaitMode::Async => {
                return wait_for_room(scheduler, blocked, mode).into();
            }
            Decision::Done(admission) => return admission,
            Decision::RunHere(slot, job) => run_on_submitter(scheduler, slot, job),
            Decision::Discard(job) => job.discard(JoinErrorKind::Discarded),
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

/// If the submitter is about to block, spins until a quarter of the queue is free. That lets it push
/// several tasks in a row, and keeps the workers on their fast path, which a line of submitters does not.
fn spin_for_room(scheduler: &Scheduler, job: &Job, mode: WaitMode) -> bool {
    let Some((policy, capacity)) = scheduler.lock_inbox().when_full(now()) else { return false };
    let blocks = !matches!(mode, WaitMode::Async | WaitMode::Reserved(_))
        && policy_for(mode, policy) == AppliedPolicy::Block;
    let enough = scheduler.signals.dequeued() + capacity.div_ceil(4).min(256) as u64;
    // The inbox turns away a task with a key, a deadline or a group for other reasons too.
    blocks
        && job.key.is_none()
        && job.deadline.is_none()
        && job.group == UNGROUPED
        && spin_until(SpinFor::Room, || {
            pause(ROOM_POLL_NANOS);
            scheduler.signals.dequeued() >= enough
        })
}

fn decide(
    scheduler: &Scheduler,
    pool: &mut Locked<'_>,
    mut job: Job,
    attempt: &mut Attempt,
) -> Decision {
    if let Some(timing) = job.timing().filter(|timing| timing.is_delayed()).cloned() {
        return Decision::Done(delays::add(pool, job, &timing, attempt.mode).into());
    }
    let by_default =
        pool.state.config.start_deadline.map(|allowed| Deadline::after(pool.now, allowed));
    job.deadline = job.deadline.or(by_default);
    sharing::enter_group(&mut pool.state, &mut job, pool.now);
    let spawn_failed = attempt.spawn_error.is_some();
    let mut room = match attempt.mode {
        WaitMode::Reserved(place) => {
            // Only a failed spawn leads to a second decision.
            (!spawn_failed).then(|| pool.state.release_permit(place));
            pool.state.find_reserved_room(&job, spawn_failed)
        }
        _ => pool.state.find_room(&job, spawn_failed),
    };
    let is_late = job.deadline.is_some_and(|deadline| deadline.moment() <= pool.now)
        && pool.state.can_take_expired();
    // A submitter that waits loses nothing while the controller finds out whether more threads help.
    if matches!(room, Room::None(_))
        && policy_for(attempt.mode, pool.state.config.rejection_policy) != AppliedPolicy::Block
        && !(is_late || spawn_failed)
    {
        room = resizing::grow_for(&mut pool.state, &mut job, room, pool.now);
    }
    match room {
        _ if is_late => Decision::Done(Admission::Accepted(pool.accept_expired(job))),
        Room::Queue => Decision::Done(Admission::Accepted(pool.enqueue(job))),
        Room::None(reason) => decide_without_room(scheduler, pool, job, reason, attempt),
        // The task goes straight to the new thread, past the queue.
        Room::NewThread => {
            let (id, thread) = (pool.inbox.accept(pool.now), pool.reserve_thread(Role::Worker));
            job.key.inspect(|&key| pool.state.backlog.hold_key(key, id));
            pool.state.timers.add(job.deadline, Timer::Task(id));
            sharing::assign(&mut pool.state, thread.slot, id, job, pool.now);
            Decision::Spawn(id, thread)
        }
    }
}

fn decide_without_room(
    scheduler: &Scheduler,
    pool: &mut Locked<'_>,
    job: Job,
    reason: RejectReason,
    attempt: &mut Attempt,
) -> Decision {
    attempt.saturation = note_saturation(scheduler, pool, reason);
    let state = &mut *pool.state;
    let applied = policy_for(attempt.mode, state.config.rejection_policy);
    match if state.is_hopeless(reason) { AppliedPolicy::Abort } else { applied } {
        AppliedPolicy::Abort => {
            let mut refusal = state.refuse(job, AppliedPolicy::Abort, reason);
            refusal.cause.spawn_error = attempt.spawn_error.take();
            Decision::Done(Admission::Refused(refusal))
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
            let slot = state.slots.add_this_thread(Role::Caller);
            state.counters.count_rejected(job.label, applied, reason);
            state.unfinished += 1;
            job.key.inspect(|&key| state.backlog.hold_key(key, id));
            state.slots.start(slot, id, &job, pool.now);
            Decision::RunHere(slot, job)
        }
        // A caller that may not run the task waits for room.
        AppliedPolicy::Block | AppliedPolicy::CallerRuns => {
            let deadline = job.deadline;
            let blocked = pool.state.submitters.add(job, reason, None);
            pool.state.timers.add(deadline, Timer::Submitter(blocked.ticket));
            Decision::Done(Admission::Blocked(blocked))
        }
    }
}

fn victim(pool: &Locked<'_>, job: &Job, reason: RejectReason) -> Option<TaskId> {
    let of_key = job.key.filter(|_| reason == RejectReason::KeyLimit);
    pool.state.backlog.victim(job, of_key, pool.state.idle_workers())
}

/// Running here must not break key order, overflow the stack, lose a task's retries, or start a task on a
/// paused pool's worker.
fn may_run_here(scheduler: &Scheduler, pool: &Locked<'_>, job: &Job) -> bool {
    current::may_nest(pool.state.config.stack_size)
        && !job.timing().is_some_and(Timing::retries)
        && job.key.is_none_or(|key| pool.state.backlog.keys().holder(key).is_none())
        && !(pool.state.is_paused() && current::slot_in(scheduler.id).is_some())
}

/// Keeps a record of what holds the workers, if one is due. The caller logs it.
pub(super) fn note_saturation(
    scheduler: &Scheduler,
    pool: &mut Locked<'_>,
    reason: RejectReason,
) -> Option<Saturation> {
    let is_full = matches!(reason, RejectReason::Saturated | RejectReason::GroupLimit);
    // A paused pool is full because it was told to be.
    (is_full && pool.state.counters.wants_saturation(pool.now) && !pool.state.is_paused()).then(
        || {
            let (threads, queued) = (pool.state.slots.counts().workers, pool.state.queued());
            let running = running_tasks(scheduler, pool);
            let saturation = Saturation { at: SystemTime::now(), threads, queued, running };
            pool.state.counters.keep_saturation(saturation.clone(), pool.now);
            saturation
        },
    )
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
