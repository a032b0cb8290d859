//! Streams of very short tasks, which one worker runs faster than several.
//!
//! Passing a lock between cores takes longer than such a task. So while one worker *sprints*, the
//! others sleep, and one of them, the *watcher*, does so on a short timer: if the sprinter meets a
//! long task, the watcher takes over about as soon as a woken worker would have.

use std::time::Duration;

use super::seat::SeatIndex;
use crate::queue::Gather;

/// A model has only a few tasks.
const LAP_TASKS: u64 = if cfg!(crewpool_model) { 2 } else { 32 };
/// A lap of tasks that run for 200 ns each. Above that, a second worker gains more than it costs.
/// The time between tasks is left out, since waking that second worker is what makes it long.
const BRISK_LAP_NANOS: u64 = 200 * LAP_TASKS;
/// Outlasts the context switch of a watcher that wakes on the sprinter's own core.
const SPRINT_NANOS: u64 = 25_000;
pub(super) const WATCH_EVERY: Duration = Duration::from_micros(50);

/// The pool's note of who has just run a brisk lap. It lapses by itself.
#[derive(Clone, Copy, Default)]
pub(super) struct Sprint {
    seat: SeatIndex,
    until: u64,
}

impl Sprint {
    pub fn is_run_by_other_than(&self, seat: SeatIndex, now: u64) -> bool {
        now < self.until && self.seat != seat
    }

    /// Returns whether the latest sprint was this seat's.
    pub fn end(&mut self, seat: SeatIndex) -> bool {
        self.seat == seat && std::mem::take(&mut self.until) > 0
    }
}

/// One worker's own pace.
#[derive(Default)]
pub(super) struct Pace {
    tasks: u64,
    lap_began: u64,
    /// Time spent in this lap's tasks.
    ran: u64,
    task_began: u64,
    is_brisk: bool,
    pub gather: Gather,
}

impl Pace {
    #[inline(always)]
    pub fn start_task(&mut self, at: u64) {
        self.task_began = at;
    }

    #[inline(always)]
    pub fn end_task(&mut self, at: u64) {
        self.tasks += 1;
        self.ran += at.saturating_sub(self.task_began);
    }

    /// One task ends as the next starts, so the two are timed together.
    #[inline(always)]
    pub fn relay(&mut self) {
        self.tasks += 1;
    }

    /// Whether the running task completes a lap.
    #[inline(always)]
    pub fn is_last_of_lap(&self) -> bool {
        (self.tasks + 1).is_multiple_of(LAP_TASKS)
    }

    /// Whether this worker should give way to a sprinter. It is settled at the end of each lap.
    #[inline]
    pub fn gives_way(&mut self, sprint: &mut Sprint, seat: SeatIndex, now: u64) -> bool {
        if !self.tasks.is_multiple_of(LAP_TASKS) {
            return false;
        }
        self.is_brisk = self.ran < BRISK_LAP_NANOS && now < self.lap_began + SPRINT_NANOS;
        (self.lap_began, self.ran) = (now, 0);
        let gives_way = sprint.is_run_by_other_than(seat, now);
        if self.is_brisk && !gives_way {
            *sprint = Sprint { seat, until: now + SPRINT_NANOS };
        }
        gives_way
    }

    /// Only a sprinter lets tasks gather. Any other worker's refills are rare enough.
    pub fn note_refill(&mut self, tasks: usize, places: u64) {
        self.gather.note_refill(if self.is_brisk { tasks } else { 0 }, places);
    }
}
