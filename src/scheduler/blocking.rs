//! A thread's side of waiting on a pool, for a task's result or for room.

use std::sync::Arc;
use std::time::Duration;

use super::admission::WaitMode;
use super::current;
use super::deadlock::waits_for_itself;
use super::shared::Scheduler;
use super::slots::SlotIndex;
use super::submitters::{BlockedSubmit, Refusal};
use super::waits::{DEADLOCKED, Need, RESUMED, Wait};
use crate::stats::{AppliedPolicy, RejectReason};
use crate::sync::thread;
use crate::task::{JoinErrorKind, Promised, RESOLVED, TaskId, block_unless_cancelled};
use crate::time::TimeLimit;
use crate::wait::{Latch, SpinFor, spin_until};

/// How long a worker whose wait is over waits for a turn. It then goes on without one, since the
/// task that has its turn may be waiting for a lock that it holds.
const MAX_WAIT_TO_RESUME: Duration = Duration::from_millis(500);

/// Why a wait ended before its need was met.
enum Failure {
    TimedOut,
    Interrupted,
    WouldDeadlock,
}

/// Waits until the task's handle has resolved. A wait with a limit is never a deadlock.
pub(crate) fn wait_for_task(
    scheduler: &Scheduler,
    id: Option<TaskId>,
    promise: Arc<dyn Promised>,
    limit: TimeLimit,
) -> Result<(), JoinErrorKind> {
    // A task that the pool did not accept is in the user's hands, and no thread of the pool can help.
    let ended = match id {
        Some(id) => wait_on_pool(scheduler, Need::Task(id, promise), limit),
        None => wait_until(promise.latch(), limit, || promise.latch().is_set(RESOLVED)),
    };
    ended.map_err(|failure| match failure {
        Failure::WouldDeadlock => JoinErrorKind::WouldDeadlock,
        Failure::Interrupted | Failure::TimedOut => JoinErrorKind::Interrupted,
    })
}

/// Waits until the blocked task is accepted or refused.
#[expect(clippy::result_large_err, reason = "a refusal carries its task, and this path waits")]
pub(super) fn wait_for_room(
    scheduler: &Scheduler,
    blocked: BlockedSubmit,
    mode: WaitMode,
) -> Result<TaskId, Refusal> {
    let need = Need::Room(blocked.clone());
    let ended = match mode {
        _ if spin_until(SpinFor::Result, || need.is_met()) => Ok(()),
        WaitMode::Until(limit) if limit != TimeLimit::NONE => {
            wait_until(need.latch(), limit, || need.is_met())
        }
        _ => wait_on_pool(scheduler, need, TimeLimit::NONE),
    };
    let refusal = ended.err().and_then(|failure| {
        scheduler.update(|pool| {
            let submitter = pool.state.remove_submitter(blocked.ticket)?;
            let reason = match failure {
                Failure::TimedOut => submitter.reason,
                Failure::Interrupted => RejectReason::Interrupted,
                Failure::WouldDeadlock => RejectReason::WouldDeadlock,
            };
            Some(pool.state.refuse(submitter.job, AppliedPolicy::Abort, reason))
        })
    });
    refusal.map_or_else(|| blocked.reply.take().expect("it left the line with an answer"), Err)
}

/// For a wait that the pool need not know of.
fn wait_until(latch: &Latch, limit: TimeLimit, done: impl Fn() -> bool) -> Result<(), Failure> {
    match block_unless_cancelled(&[latch], limit, done) {
        Ok(true) => Ok(()),
        Ok(false) => Err(Failure::TimedOut),
        Err(_) => Err(Failure::Interrupted),
    }
}

/// Records the wait, so that the pool can lend this thread's turn and can find a deadlock.
fn wait_on_pool(scheduler: &Scheduler, need: Need, limit: TimeLimit) -> Result<(), Failure> {
    if !current::belongs_to_any() {
        return wait_until(need.latch(), limit, || need.is_met());
    }
    let (need, signal) = (Arc::new(need), Arc::new(Latch::default()));
    let (thread, slot, depth) =
        (thread::current().id(), current::slot_in(scheduler.id), current::depth());
    let id = scheduler.update(|pool| {
        let wait = Wait {
            need: need.clone(),
            signal: signal.clone(),
            thread,
            slot,
            depth,
            since: pool.now,
            is_timed: limit != TimeLimit::NONE,
        };
        if !wait.is_timed && waits_for_itself(pool, &wait) {
            return Err(Failure::WouldDeadlock);
        }
        slot.inspect(|&slot| pool.state.slots.begin_wait(slot));
        Ok(pool.state.waits.add(wait))
    })?;

    let is_over = || need.is_met() || signal.is_set(DEADLOCKED);
    let ended = match block_unless_cancelled(&[need.latch(), &signal], limit, is_over) {
        Err(_) => Err(Failure::Interrupted),
        Ok(_) if need.is_met() => Ok(()),
        Ok(true) => Err(Failure::WouldDeadlock),
        Ok(false) => Err(Failure::TimedOut),
    };

    let needs_turn = scheduler.update(|pool| {
        pool.state.waits.remove(id);
        let slot = slot?;
        if ended.is_err() || !pool.state.slots.needs_turn_to_resume(slot) {
            pool.state.slots.end_wait(slot);
            return None;
        }
        pool.state.waits.add_resuming(slot, signal.clone());
        Some(slot)
    });
    if let Some(slot) = needs_turn {
        wait_for_turn(scheduler, slot, &signal, limit);
    }
    ended
}

fn wait_for_turn(scheduler: &Scheduler, slot: SlotIndex, signal: &Latch, limit: TimeLimit) {
    let limit = limit.min(TimeLimit::after(MAX_WAIT_TO_RESUME));
    if block_unless_cancelled(&[signal], limit, || signal.is_set(RESUMED)) != Ok(true) {
        scheduler.update(|pool| {
            if pool.state.waits.remove_resuming(slot) {
                pool.state.slots.end_wait(slot);
            }
        });
    }
}
