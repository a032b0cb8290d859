//! The shortest way from one task to the next, for *bare* tasks, which own only their closure.
//!
//! A relay does what `Front::finish` and `Front::start` do, less the steps that undo each other. The
//! thread stays active, its frame is used again, and only the closure leaves the lane. At anything
//! else it stops, with nothing changed, and the worker's own loop goes on from there.

use super::seat::{Frame, SeatIndex, Unresolved};
use super::sprint::Pace;
use super::state::{Front, Scheduler};
use crate::sync::{MutexGuard, now};
use crate::task::{Closure, Fault};

/// A task that has run, and is yet to be counted.
pub(super) struct TaskEnd<'a> {
    /// The front lock, if it was free. One reading of the clock then also starts the next task.
    pub at_once: Option<MutexGuard<'a, Front>>,
    pub ended: u64,
    pub promise: Unresolved,
}

impl Scheduler {
    #[inline(always)]
    pub(super) fn end_task(&self, promise: Unresolved) -> TaskEnd<'_> {
        TaskEnd { at_once: self.ends.try_front(), ended: now(), promise }
    }

    /// Runs the closure of the seat's task, which is bare, and then those that follow.
    #[inline(never)]
    pub(super) fn relay(
        &self,
        seat: SeatIndex,
        pace: &mut Pace,
        closure: &mut Closure,
    ) -> TaskEnd<'_> {
        loop {
            if let Some(fault) = closure.call() {
                self.note_relayed_fault(seat, &fault);
            }
            if closure.is_boxed() {
                self.return_shell(closure);
            }
            // Not `end_task`: a `TaskEnd` would be built in memory for every task.
            let (at_once, ended) = (self.ends.try_front(), now());
            let Some(mut front) = at_once else { return TaskEnd { at_once, ended, promise: None } };
            if pace.is_last_of_lap()
                || front.is_unusual(self)
                || front.pass_frame(self, seat, ended, closure).is_none()
            {
                return TaskEnd { at_once: Some(front), ended, promise: None };
            }
            pace.relay();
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
