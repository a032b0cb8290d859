//! The real primitives.

use std::sync::LazyLock;
pub(crate) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::time::Instant;
pub(crate) use std::{thread, thread_local};

/// One byte, for where size counts more than the speed of unlocking.
pub(crate) use parking_lot::Mutex as SmallMutex;

pub(crate) use super::lock::{Mutex, MutexGuard};

/// Nanoseconds on the cheap clock that times tasks.
#[inline]
pub(crate) fn now() -> u64 {
    // With the nanoseconds in 2^32 ticks, since scaling by a constant shift is cheaper than quanta's.
    static CLOCK: LazyLock<(quanta::Clock, u64)> = LazyLock::new(|| {
        let clock = quanta::Clock::new();
        let scale = clock.delta_as_nanos(0, 1 << 32);
        (clock, scale)
    });
    let (clock, scale) = &*CLOCK;
    ((u128::from(clock.raw()) * u128::from(*scale)) >> 32) as u64
}

/// Nanoseconds on the system's clock, by which a caller's time limit never ends early.
pub(crate) fn steady_now() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    super::nanos(ORIGIN.elapsed())
}

pub(crate) fn has_finished(thread: &thread::JoinHandle<()>) -> bool {
    thread.is_finished()
}
