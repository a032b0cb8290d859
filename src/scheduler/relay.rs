//! The shortest way from one task to the next, for *bare* tasks: no handle, and no option but a name.
//!
//! A relay does what `Front::finish` and `Front::start` do, less the steps that undo each other. The
//! thread stays active, its frame is used again, and only the closure leaves the lane. At anything
//! else it stops, with nothing changed, and the worker's own loop goes on from there.

use super::seat::{Frame, SeatIndex};
use super::sprint::Pace;
use super::state::{Front, Scheduler};
use crate::sync::{MutexGuard, now};
use crate::task::{Closure, Fault};

/// The front lock if it was free, and when the task ended.
pub(super) type TaskEnd<'a> = (Option<MutexGuard<'a, Front>>, u64);

impl Scheduler {
    /// With the lock free, one reading of the clock ends a task and starts the next.
    #[inline(always)]
    pub(super) fn end_task(&self) -> TaskEnd<'_> {
        (self.ends.try_front(), now())
    }

    /// Call it after a bare task. Runs those that follow, and leaves the last one to be finished.
    #[inline(never)]
    pub(super) fn relay(&self, seat: SeatIndex, pace: &mut Pace) -> TaskEnd<'_> {
        let mut closure = Closure::spent();
        loop {
            let (at_once, ended) = self.end_task();
            let Some(mut front) = at_once else { return (None, ended) };
            if pace.is_last_of_lap()
                || front.is_unusual(self)
                || front.pass_frame(self, seat, ended, &mut closure).is_none()
            {
                return (Some(front), ended);
            }
            drop(front);
            pace.end_task(ended);
            pace.start_task(ended);
            if let Some(fault) = closure.call() {
                self.note_relayed_fault(seat, &fault);
            }
        }
    }

    #[cold]
    fn note_relayed_fault(&self, seat: SeatIndex, fault: &Fault) {
        let Frame { label, location, .. } = self.ends.front().seats[seat].frames.innermost;
        self.note_fault(fault, || self.describe(label, None, location));
    }
}

impl Front {
    /// Gives the seat's frame to the lane's first task, if that is bare, and `next` its closure.
    #[inline(always)]
    fn pass_frame(
        &mut self,
        pool: &Scheduler,
        seat: SeatIndex,
        now: u64,
        next: &mut Closure,
    ) -> Option<()> {
        let seat = &mut self.seats[seat];
        self.lane.pop_in_place(|id, job| {
            next.take_from(job.bare_closure()?);
            seat.record(now);
            pool.ends.free_one();
            seat.frames.innermost.begin(id, job, now);
            Some(())
        })
    }
}
