//! The real primitives.

use std::sync::LazyLock;
pub(crate) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::time::Instant;
pub(crate) use std::{thread, thread_local};

pub(crate) use super::lock::{Mutex, MutexGuard};

/// Nanoseconds on the cheap clock that times tasks.
#[inline]
pub(crate) fn now() -> u64 {
    static CLOCK: LazyLock<quanta::Clock> = LazyLock::new(quanta::Clock::new);
    let clock = &*CLOCK;
    clock.delta_as_nanos(0, clock.raw())
}

/// Nanoseconds on the system's clock, by which a caller's time limit never ends early.
pub(crate) fn steady_now() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    super::nanos(ORIGIN.elapsed())
}

pub(crate) fn has_finished(thread: &thread::JoinHandle<()>) -> bool {
    thread.is_finished()
}
