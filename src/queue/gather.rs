//! Each refill takes the back lock from the producers, so a quick consumer lets a batch gather first.

use crate::sync::now;
use crate::wait::pause_until;

const MOST_NANOS: u64 = 3_000;
/// About the time of a push, so that a small queue does not stand full meanwhile.
const NANOS_PER_PLACE: u64 = 16;
/// Between distant cores a small queue takes up to three times as long to fill. A consumer that has
/// come too early waits a quarter longer, and takes that back over this many refills.
const STEP: u64 = 32;
const MOST_STRETCH: u64 = 8 * STEP;

#[derive(Clone, Copy, Default)]
pub(crate) struct Gather {
    /// When the next refill is due, or 0 if it need not wait.
    due: u64,
    stretch: u64,
    was_half_full: bool,
}

impl Gather {
    /// One item at a time is a producer who waits for each answer, and nothing would gather.
    pub fn note_refill(&mut self, items: usize, places: u64) {
        let is_half_full = items as u64 > places / 2;
        if is_half_full {
            self.stretch = self.stretch.saturating_sub(1);
        } else if self.was_half_full {
            self.stretch = MOST_STRETCH.min(self.stretch + STEP);
        }
        self.was_half_full = is_half_full;
        let nanos = MOST_NANOS.min(places.saturating_mul(NANOS_PER_PLACE));
        let nanos = MOST_NANOS.min(nanos + nanos * self.stretch / (4 * STEP));
        self.due = if items > 1 { now() + nanos } else { 0 };
    }

    pub fn is_on(&self) -> bool {
        self.due > 0
    }

    pub fn wait(&self) {
        pause_until(self.due);
    }
}
