//! Shuttle's primitives, for the models in `tests/model`.

use std::sync::PoisonError;

pub(crate) use shuttle::sync::MutexGuard;
pub(crate) use shuttle::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
pub(crate) use shuttle::thread_local;

pub(crate) mod thread {
    pub(crate) use shuttle::thread::*;

    pub(crate) use super::clock::park_timeout;
}

/// Time stands still until a model moves it, so no time-out can cover for a lost wake-up.
/// Only a brief park, which is part of the protocol and not a setting, ends by itself.
pub mod clock {
    use std::cell::{Cell, RefCell};
    use std::time::{Duration, Instant};

    use shuttle::thread::{self, Thread};

    const BRIEF: Duration = Duration::from_millis(1);

    // Shuttle runs all of a model's threads on one real thread, so they share these.
    std::thread_local! {
        static NOW: Cell<u64> = const { Cell::new(0) };
        static ALARMS: RefCell<Vec<(u64, Thread)>> = const { RefCell::new(Vec::new()) };
    }

    /// Begins a new execution.
    pub fn restart() {
        // A real clock never reads 0, which stands for a limit that has always passed.
        NOW.set(1);
        ALARMS.take();
    }

    /// Moves time on, and ends the timed parks that have run out.
    pub fn advance(by: Duration) {
        // Under shuttle this only lets other threads go first.
        thread::sleep(by);
        NOW.set(now() + by.as_nanos() as u64);
        let due: Vec<_> = ALARMS
            .with_borrow_mut(|alarms| alarms.extract_if(.., |(at, _)| *at <= now()).collect());
        due.iter().for_each(|(_, thread)| thread.unpark());
    }

    pub(crate) fn now() -> u64 {
        NOW.get()
    }

    pub(crate) fn moment_of(instant: Instant) -> u64 {
        now() + instant.saturating_duration_since(Instant::now()).as_nanos() as u64
    }

    pub(crate) fn park_timeout(timeout: Duration) {
        if timeout < BRIEF {
            return advance(timeout);
        }
        let (me, at) = (thread::current(), now().saturating_add(timeout.as_nanos() as u64));
        ALARMS.with_borrow_mut(|alarms| alarms.push((at, me.clone())));
        thread::park();
        ALARMS.with_borrow_mut(|alarms| alarms.retain(|(_, other)| other.id() != me.id()));
    }
}

/// Shuttle's mutex with `parking_lot`'s methods.
#[derive(Default)]
pub(crate) struct Mutex<T>(shuttle::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(shuttle::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }
}

/// Shuttle cannot tell, so every handle is kept until the pool terminates.
pub(crate) fn has_finished(_: &thread::JoinHandle<()>) -> bool {
    false
}
