//! What the sampler reads from a pool and writes to it. It asks the system only between these calls.

use std::cmp::Reverse;
use std::sync::Arc;

use super::events;
use super::inspect::{describe, gather_timings, is_stuck, sample, visible_tasks};
use super::locked::Locked;
use super::shared::Scheduler;
use super::slots::Role;
use crate::diagnosis::{Counts, Present, Queue, Subject, SubjectTask};
use crate::stats::{Diagnosis, Durations, Histogram, PoolState, RejectReason, Timings};

/// The most stuck tasks that a verdict is shown.
const MAX_STUCK: usize = 8;

/// A pool at the start of a look.
pub(crate) struct Look {
    pub at: u64,
    pub active: usize,
    pub queue: Queue,
    pub subjects: Vec<Subject>,
}

/// Chooses up to `limit` threads that have a task or have had one, in turn from the slot `next`.
pub(crate) fn begin_look(scheduler: &Scheduler, next: &mut usize, limit: usize) -> Look {
    let mut pool = scheduler.lock();
    let (at, state) = (pool.now, &mut *pool.state);
    let mut subjects = Vec::new();
    for index in state.slots.indices_from(*next) {
        let Some(slot) = state.slots.occupied(index) else { continue };
        let task = slot.task().map(|task| SubjectTask {
            id: task.id,
            started: task.started,
            label: task.label,
            location: task.location,
        });
        if slot.thread.is_some() && (task.is_some() || slot.record.idle_spells > 0) {
            let is_own = slot.role() != Role::Caller;
            subjects.push(Subject::new(index, slot.record.clone(), task, is_own));
            (slot.record.idle_spells, *next) = (0, index + 1);
        }
        if subjects.len() == limit {
            break;
        }
    }
    let behind_key = state.backlog.held_len();
    let ready = state.queued().saturating_sub(behind_key);
    // A submitter may be blocked because its key's line is full.
    let blocked = if ready == 0 && behind_key > 0 { 0 } else { state.submitters.len() };
    let queue = Queue { ready: ready + blocked, behind_key };
    Look { at, active: state.slots.counts().active, queue, subjects }
}

/// Leaves what was found with each thread that is still there.
pub(crate) fn end_look(scheduler: &Scheduler, subjects: &mut [Subject]) {
    let mut state = scheduler.lock_state();
    for subject in subjects {
        let slot = state.slots.occupied(subject.slot);
        match slot.filter(|slot| slot.record.id == subject.record.id) {
            Some(slot) => slot.record.update(subject),
            None => subject.task = None,
        }
    }
}

/// A pool's totals since it was built.
pub(crate) struct Totals {
    pub at: u64,
    pub busy_nanos: u128,
    pub counts: Counts,
    pub state: PoolState,
}

pub(crate) fn totals(scheduler: &Scheduler) -> Totals {
    let mut pool = scheduler.lock();
    let timings = gather_timings(scheduler, &mut pool).total();
    let busy_nanos = sample(&pool, &timings).busy_nanos;
    Totals { at: pool.now, busy_nanos, counts: counts(&pool, timings), state: pool.state.lifecycle }
}

fn counts(pool: &Locked<'_>, timings: Timings) -> Counts {
    let setbacks = &pool.state.counters.setbacks;
    let (rejected, dropped) = (&setbacks.rejected, &setbacks.dropped);
    let found_full = [RejectReason::Saturated, RejectReason::GroupLimit, RejectReason::SpawnFailed]
        .map(|reason| rejected.because(reason))
        .iter()
        .sum();
    let too_late = rejected.because(RejectReason::ShutDown);
    let turned_away = rejected.refused() - too_late + rejected.discarded();
    Counts {
        offered: pool.inbox.accepted()
            + turned_away
            + rejected.ran_on_caller()
            + rejected.handled(),
        found_full,
        found_key_full: rejected.because(RejectReason::KeyLimit),
        expired: dropped.expired,
        lost: turned_away + dropped.evicted + dropped.expired,
        spawn_failures: pool.state.counters.spawn_failures,
        wait: Durations(timings.wait),
        run: Durations(timings.run),
    }
}

pub(crate) fn present(scheduler: &Scheduler) -> Present {
    let pool = scheduler.lock();
    let (state, mut ages, mut stuck) = (&*pool.state, Histogram::default(), Vec::new());
    for (slot, task) in visible_tasks(&pool) {
        ages.record([pool.now.saturating_sub(task.started)].into_iter());
        stuck.extend(is_stuck(&pool, task).then_some((slot, task)));
    }
    stuck.sort_unstable_by_key(|(_, task)| Reverse(pool.now.saturating_sub(task.started)));
    let oldest = stuck.iter().take(MAX_STUCK);
    Present {
        limit: state.size.current().limit,
        auto_size: state.config.auto_size,
        may_grow: state.size.current().may_grow,
        max_threads: state.config.max_threads,
        workers: state.slots.counts().workers,
        without_state: state.stateless.failing(),
        active: state.slots.counts().active,
        ages,
        stuck: stuck.len(),
        oldest_stuck: oldest.map(|(slot, task)| describe(scheduler, &pool, slot, task)).collect(),
        fair_sharing: state.config.fair_sharing,
        max_running_per_group: state.config.max_running_per_group,
        largest_group: (state.backlog.groups())
            .and_then(|groups| groups.largest(state.backlog.len(), &scheduler.names)),
    }
}

/// Makes this the pool's diagnosis, and logs it if its cause is new. `None` is that of an idle pool.
pub(crate) fn publish(scheduler: &Scheduler, diagnosis: Option<Diagnosis>) {
    let new = diagnosis.map(Arc::new);
    let old = std::mem::replace(&mut scheduler.lock_state().diagnosis, new.clone());
    if let Some((old, new)) = old.zip(new).filter(|(old, new)| old.cause != new.cause) {
        events::diagnosed(scheduler.name(), old.cause, new);
    }
}
