//! Spins before parking, but only while that has been paying off.
//!
//! Waking a parked thread takes tens of microseconds. Spinning saves that when the wait is short
//! and wastes as much when it is long, so each miss makes the thread skip more of its next spins.

use std::cell::Cell;

use crate::sync::{Mutex, MutexGuard, now, thread, thread_local};

/// Long enough to outlast the other side's wake-up, or two parked partners would stay parked.
const SPIN_NANOS: u64 = 50_000;
/// After this, the thread we wait for probably needs our core.
const YIELD_AFTER_NANOS: u64 = 2_000;
/// Each look for room takes a cache line from the consumer, who writes it for every item.
const ROOM_POLL_NANOS: u64 = 100;
/// Skipping 2^8 spins makes a useless one cost 0.2 µs a wait.
const MOST_MISSES: u8 = 8;
/// Two threads that keep yielding to each other share a core. Parking once lets the kernel wake one
/// of them on an idle core.
const MOST_LATE_HITS: u8 = 16;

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
    /// Spins in a row that succeeded only after yielding.
    late_hits: u8,
}

thread_local! {
    static RECORDS: [Cell<Record>; 3] =
        const { [const { Cell::new(Record { misses: 0, skips_left: 0, late_hits: 0 }) }; 3] };
}

/// Whether this thread's next spin is one that it skips. If so, that one is now spent.
pub(crate) fn skips_spin(purpose: SpinFor) -> bool {
    RECORDS.with(|records| {
        let record = records[purpose as usize].get();
        let Some(skips_left) = record.skips_left.checked_sub(1) else { return false };
        records[purpose as usize].set(Record { skips_left, late_hits: 0, ..record });
        true
    })
}

/// Whether `ready` came true while spinning.
pub(crate) fn spin_until(purpose: SpinFor, mut ready: impl FnMut() -> bool) -> bool {
    if skips_spin(purpose) {
        return false;
    }
    let Record { misses, late_hits, .. } = RECORDS.with(|records| records[purpose as usize].get());
    let took = spin(purpose, &mut ready);
    let record = match took {
        Some(nanos) => {
            // A submitter that parks starts a line, which slows all the others.
            let is_late = nanos >= YIELD_AFTER_NANOS && !matches!(purpose, SpinFor::Room);
            let late_hits = if is_late { late_hits + 1 } else { 0 };
            Record {
                misses: misses / 2,
                skips_left: (late_hits == MOST_LATE_HITS).into(),
                late_hits,
            }
        }
        None => {
            let skips_left = (1 << misses) - 1;
            Record { misses: MOST_MISSES.min(misses + 1), skips_left, late_hits: 0 }
        }
    };
    RECORDS.with(|records| records[purpose as usize].set(record));
    took.is_some()
}

/// Burns time until this reading of the task clock, touching nothing that another core uses.
#[inline]
pub(crate) fn pause_until(instant: u64) {
    while !cfg!(crewpool_model) && instant > 0 && now() < instant {
        std::hint::spin_loop();
    }
}

/// Locks for a short step that this thread may repeat at once.
///
/// Two cores that take a lock in turn spend most of their time passing it. Staying away for a while
/// gives the other a run, and yielding gives this core to the queue's other end.
#[inline]
pub(crate) fn lock_in_runs<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    #[cold]
    fn back_off<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        for nanos in [150, 1_000] {
            pause_until(now() + nanos);
            if let Some(guard) = mutex.try_lock() {
                return guard;
            }
        }
        thread::yield_now();
        mutex.lock()
    }
    mutex.try_lock().unwrap_or_else(|| back_off(mutex))
}

/// About how long `ready` took to come true, if it did.
fn spin(purpose: SpinFor, ready: &mut impl FnMut() -> bool) -> Option<u64> {
    if cfg!(crewpool_model) {
        return ready().then_some(0);
    }
    let (start, mut spun) = (now(), 0);
    while !ready() {
        spun = now().saturating_sub(start);
        match spun {
            ..YIELD_AFTER_NANOS if matches!(purpose, SpinFor::Room) => {
                pause_until(start + spun + ROOM_POLL_NANOS)
            }
            ..YIELD_AFTER_NANOS => std::hint::spin_loop(),
            YIELD_AFTER_NANOS..SPIN_NANOS => thread::yield_now(),
            SPIN_NANOS.. => return None,
        }
    }
    Some(spun)
}
