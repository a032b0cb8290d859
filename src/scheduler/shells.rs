//! Takes the empty boxes of large closures back to the submitters.
//!
//! Freed on a worker, a box passes through the allocator's shared lists, which costs both sides more
//! than the rest of the task. Freed by a submitter, it is that thread's next allocation.

use super::state::{Back, Front, Scheduler};
use crate::task::{Closure, Shell};

/// With `LARGEST_BYTES`, each end of a pool keeps half a megabyte at most, for about a second.
const MOST_SHELLS: usize = 256;
const LARGEST_BYTES: usize = 2048;
/// What another core has in its cache is asked for this many tasks early.
const AHEAD: usize = 4;

impl Scheduler {
    /// Leaves a closure that has been called spent. A box that is not kept is freed, after the lock.
    #[inline(never)]
    pub(super) fn return_shell(&self, closure: &mut Closure) {
        let shell = closure.take_shell();
        let Some(mut front) = self.ends.try_front() else { return };
        front.claim_work_ahead();
        if front.shells.len() < MOST_SHELLS && shell.size() <= LARGEST_BYTES {
            front.shells.push((), shell);
        }
    }
}

impl Front {
    /// Prefetches a coming task's promise or boxed closure.
    #[inline]
    pub fn claim_work_ahead(&self) {
        self.lane.peek(AHEAD).inspect(|job| job.work.claim());
    }
}

impl Back {
    #[inline]
    pub fn take_shell(&mut self) -> Option<Shell> {
        self.shells.peek(AHEAD).inspect(|shell| shell.claim());
        Some(self.shells.pop()?.1)
    }
}
