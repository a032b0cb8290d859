//! Takes, uses and gives back the place that a permit holds.

use super::admission::{Room, WaitMode};
use super::events;
use super::invariants::serve_waiting;
use super::resizing;
use super::shared::Scheduler;
use super::sharing;
use super::submit::{Admission, note_saturation, submit, try_push_using};
use super::submitters::{BlockedSubmit, Refusal};
use crate::groups::GroupId;
use crate::permits::Place;
use crate::stats::AppliedPolicy;
use crate::task::Job;

pub(crate) enum Reserved {
    Held(Place),
    /// In line. The place is held once the reply is `Ok`.
    Blocked(BlockedSubmit, Place),
    Refused(Refusal),
}

/// The fast path, for a permit with no key or group.
#[inline]
pub(crate) fn reserve_quickly(scheduler: &Scheduler) -> Option<Place> {
    scheduler.lock_inbox().reserve(&scheduler.signals).then(Place::default)
}

/// Finds room as for `stand_in`, an empty task with the options of the one to come.
pub(crate) fn reserve(scheduler: &Scheduler, mut stand_in: Job, may_wait: bool) -> Reserved {
    let (reserved, saturation) = scheduler.update(|pool| {
        serve_waiting(pool);
        sharing::enter_group(&mut pool.state, &mut stand_in, pool.now);
        let group = GroupId::of(&stand_in, pool.state.config.fair_sharing);
        let place = Place { key: stand_in.key, group: pool.state.backlog.groups().map(|_| group) };
        let room = pool.state.find_room(&stand_in, false);
        // Also for one who may wait, since `load_shed` turns that wait into a refusal.
        let room = resizing::grow_for(&mut pool.state, &mut stand_in, room, pool.now);
        let Room::None(reason) = room else {
            pool.state.permits.add(place);
            return (Reserved::Held(place), None);
        };
        let reserved = if may_wait && !pool.state.is_hopeless(reason) {
            let blocked = pool.state.submitters.add(stand_in, reason, Some(place));
            blocked.reply.latch.set_prompt();
            Reserved::Blocked(blocked, place)
        } else {
            Reserved::Refused(pool.state.refuse(stand_in, AppliedPolicy::Abort, reason))
        };
        (reserved, note_saturation(scheduler, pool, reason))
    });
    if let Some(saturation) = saturation {
        events::saturated(scheduler.name(), saturation, scheduler.diagnosis());
    }
    reserved
}

/// Puts the task in the place. Nobody else can get between the two.
pub(crate) fn submit_reserved(scheduler: &Scheduler, job: Job, place: Place) -> Admission {
    let pushed =
        if place == Place::default() { try_push_using::<1>(scheduler, job) } else { Err(job) };
    pushed.map_or_else(|job| submit(scheduler, job, WaitMode::Reserved(place)), Admission::Accepted)
}

pub(crate) fn release(scheduler: &Scheduler, place: Place) {
    scheduler.update(|pool| pool.state.release_permit(place));
}

/// Leaves the line. That counts as a refusal, since it is how `load_shed` and a time-out turn work away.
pub(crate) fn stop_reserving(scheduler: &Scheduler, blocked: &BlockedSubmit, place: Place) {
    blocked.reply.latch.forget_future();
    scheduler.update(|pool| match pool.state.remove_submitter(blocked.ticket) {
        Some(waiter) => pool.state.counters.count_rejected(
            waiter.job.label,
            AppliedPolicy::Abort,
            waiter.reason,
        ),
        None if blocked.reply.take().is_some_and(|answer| answer.is_ok()) => {
            pool.state.release_permit(place)
        }
        None => {}
    });
}
