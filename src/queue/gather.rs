//! Each refill takes the back lock from the producers, so a quick consumer lets a batch gather first.

use crate::sync::now;
use crate::wait::pause_until;

const MOST_NANOS: u64 = 3_000;
/// About the time of a push, so that a small queue does not stand full meanwhile.
const NANOS_PER_PLACE: u64 = 16;

/// When the next refill is due, if it should wait at all.
#[derive(Clone, Copy, Default)]
pub(crate) struct Gather(u64);

impl Gather {
    /// After a refill of this many items. One at a time is a producer who waits for each answer,
    /// and nothing would gather.
    pub fn after(items: usize, places: u64) -> Self {
        let nanos = MOST_NANOS.min(places.saturating_mul(NANOS_PER_PLACE));
        Self(if items > 1 { now() + nanos } else { 0 })
    }

    pub fn is_on(self) -> bool {
        self.0 > 0
    }

    pub fn wait(self) {
        pause_until(self.0);
    }
}
