//! Spins before parking, but only while that has been paying off.
//!
//! Waking a parked thread takes tens of microseconds. Spinning saves that when the wait is short. It
//! wastes as much when the wait is long, and delays the other thread if that needs this core.

use std::cell::Cell;

use crate::sync::{Mutex, MutexGuard, thread, thread_local};
use crate::time::now;

/// Long enough to outlast the other side's wake-up, or two parked partners would stay parked.
const SPIN_NANOS: u64 = 50_000;
/// A spin that took this long lost its core for a time slice, and counts as a miss.
const LOST_CORE_NANOS: u64 = 500_000;
/// A submitter that has no room after this long may be keeping the worker from its core. No other
/// spin yields, since on a busy core that gives away a whole time slice.
const YIELD_AFTER_NANOS: u64 = 2_000;
/// Each wait pays off one unit of a thread's debt, and a spin that succeeds pays off a few more. A miss
/// adds so much that misses stay too few to show in a 99th percentile.
const HIT_CREDIT: i32 = 8;
const MISS_DEBT: i32 = 2_048;
/// The core is shared, so every spin on it hastens the next lost time slice.
const LOST_CORE_DEBT: i32 = 4 * MISS_DEBT;
/// A thread spins only while its debt is no more than this.
const MAX_DEBT: i32 = 2 * MISS_DEBT;

/// Collisions on a lock that are less than this apart are in a row.
const COLLISION_GAP_NANOS: u64 = 3_000;
const MAX_COLLISIONS: u32 = 2;

/// Each kind of wait has its own debt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SpinFor {
    Work,
    Result,
    Room,
}

thread_local! {
    static DEBTS: [Cell<i32>; 3] = const { [const { Cell::new(0) }; 3] };
    /// When this thread last found a lock taken, and how many times in a row it had.
    static COLLISIONS: Cell<(u64, u32)> = const { Cell::new((0, 0)) };
}

/// Counts a wait, and says whether this thread may spin in it.
pub(crate) fn may_spin(purpose: SpinFor) -> bool {
    add_debt(purpose, -1) <= MAX_DEBT
}

fn add_debt(purpose: SpinFor, amount: i32) -> i32 {
    DEBTS.with(|debts| {
        debts[purpose as usize].update(|debt| (debt + amount).max(0));
        debts[purpose as usize].get()
    })
}

/// Whether `ready` came true while spinning.
pub(crate) fn spin_until(purpose: SpinFor, ready: impl Fn() -> bool) -> bool {
    if cfg!(crewpool_model) || !may_spin(purpose) {
        return ready();
    }
    let began = now();
    loop {
        let (is_ready, spun) = (ready(), now() - began);
        if is_ready || spun > SPIN_NANOS {
            let cost = match (purpose, spun > LOST_CORE_NANOS) {
                (_, false) if is_ready => -HIT_CREDIT,
                // It is waiting behind a full queue, so a miss adds little to its latency.
                (SpinFor::Room, false) => HIT_CREDIT,
                (SpinFor::Room, true) => MISS_DEBT / 4,
                (_, false) => MISS_DEBT,
                (_, true) => LOST_CORE_DEBT,
            };
            add_debt(purpose, cost);
            return is_ready;
        } else if purpose == SpinFor::Room && spun > YIELD_AFTER_NANOS {
            thread::yield_now();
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
/// `parking_lot` yields after a few tries, which is costly on a busy core, so this tries for longer.
/// A thread that keeps meeting another does yield: two cores that take a lock in turn spend most of
/// their time passing it, and the queue's other end can use this one.
#[inline]
pub(crate) fn lock_with_backoff<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    #[cold]
    fn back_off<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        let (last, in_a_row) = COLLISIONS.with(Cell::get);
        let in_a_row = if now() < last + COLLISION_GAP_NANOS { in_a_row + 1 } else { 0 };
        if in_a_row == MAX_COLLISIONS {
            thread::yield_now();
        }
        let retry = |nanos| {
            pause(nanos);
            mutex.try_lock()
        };
        let guard = [200, 500, 1_000, 2_000, 4_000].into_iter().find_map(retry);
        COLLISIONS.with(|collisions| collisions.set((now(), in_a_row % MAX_COLLISIONS)));
        guard.unwrap_or_else(|| mutex.lock())
    }
    if cfg!(crewpool_model) {
        return mutex.lock();
    }
    mutex.try_lock().unwrap_or_else(|| back_off(mutex))
}
