//! Spins before parking, but only while that has been paying off.
//!
//! Waking a parked thread takes tens of microseconds. Spinning saves that when the wait is short
//! and wastes as much when it is long, so each miss makes the thread skip more of its next spins.
//! A spin for work or a result never yields: on a busy core that gives away a whole time slice.

use std::cell::Cell;

use crate::sync::{Mutex, MutexGuard, thread_local};
use crate::time::now;

/// Long enough to outlast the other side's wake-up, or two parked partners would stay parked.
const SPIN_NANOS: u64 = 50_000;
/// A spin that took this long lost its core for a time slice, and counts as a miss.
const LOST_CORE_NANOS: u64 = 500_000;
/// A submitter that has no room after this long may be keeping the worker from its core.
const YIELD_AFTER_NANOS: u64 = 2_000;
/// Where spinning never helps, one wait in 2^10 still tries it, which is too few to show in a p99.
const MAX_MISSES: u8 = 10;

/// Each kind of wait has its own record.
#[derive(Clone, Copy)]
pub(crate) enum SpinFor {
    Work,
    Result,
    Room,
}

#[derive(Clone, Copy)]
struct Record {
    misses: u8,
    skips_left: u16,
}

thread_local! {
    static RECORDS: [Cell<Record>; 3] =
        const { [const { Cell::new(Record { misses: 0, skips_left: 0 }) }; 3] };
}

/// Whether this thread skips its next spin. If so, that skip is now used up.
pub(crate) fn skips_spin(purpose: SpinFor) -> bool {
    RECORDS.with(|records| {
        let record = records[purpose as usize].get();
        let Some(skips_left) = record.skips_left.checked_sub(1) else { return false };
        records[purpose as usize].set(Record { skips_left, ..record });
        true
    })
}

/// Whether `ready` came true while spinning.
pub(crate) fn spin_until(purpose: SpinFor, ready: impl Fn() -> bool) -> bool {
    if skips_spin(purpose) {
        return false;
    }
    let is_hit = spin(purpose, ready);
    RECORDS.with(|records| {
        records[purpose as usize].update(|Record { misses, .. }| match is_hit {
            true => Record { misses: misses / 2, skips_left: 0 },
            false => Record { misses: MAX_MISSES.min(misses + 1), skips_left: (1 << misses) - 1 },
        });
    });
    is_hit
}

fn spin(purpose: SpinFor, ready: impl Fn() -> bool) -> bool {
    if cfg!(crewpool_model) {
        return ready();
    }
    let began = now();
    loop {
        let (is_ready, spun) = (ready(), now() - began);
        if is_ready || spun > SPIN_NANOS {
            return is_ready && spun < LOST_CORE_NANOS;
        } else if matches!(purpose, SpinFor::Room) && spun > YIELD_AFTER_NANOS {
            std::thread::yield_now();
        }
        std::hint::spin_loop();
    }
}

/// Burns time, and touches nothing that another core uses.
pub(crate) fn pause(nanos: u64) {
    let end = now() + nanos;
    while !cfg!(crewpool_model) && now() < end {
        std::hint::spin_loop();
    }
}

/// Locks for a short step.
///
/// `parking_lot` yields after a few tries, which is costly on a busy core. Staying away for a moment
/// also lets the holder take several turns while the lock's data is in its cache.
#[inline]
pub(crate) fn lock_with_backoff<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    #[cold]
    fn back_off<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        let retry = |nanos| {
            pause(nanos);
            mutex.try_lock()
        };
        [200, 1_000].into_iter().find_map(retry).unwrap_or_else(|| {
            std::thread::yield_now();
            mutex.lock()
        })
    }
    if cfg!(crewpool_model) {
        return mutex.lock();
    }
    mutex.try_lock().unwrap_or_else(|| back_off(mutex))
}
