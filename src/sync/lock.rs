//! A mutex for steps of a few nanoseconds.
//!
//! Unlocking an ordinary mutex is an atomic exchange, to learn for certain whether anyone is parked.
//! That was a quarter of a task's cost. This one unlocks with a plain store and then glances at the
//! count of parked threads. A thread that parks in that very instant is missed, so it parks on a timer.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use parking_lot::Condvar;
use spin::mutex::{SpinMutex, SpinMutexGuard};

/// About a microsecond in all, in doubling pauses.
const SPIN_ROUNDS: u32 = 6;
const LONGEST_PARK: Duration = Duration::from_millis(1);

#[derive(Default)]
#[repr(C)]
pub(crate) struct Mutex<T> {
    parking: Parking,
    inner: SpinMutex<T>,
}

#[derive(Default)]
struct Parking {
    unlocked: Condvar,
    room: parking_lot::Mutex<()>,
    is_used: AtomicBool,
}

/// Its fields drop in order: unlock, then wake.
pub(crate) struct MutexGuard<'a, T> {
    inner: SpinMutexGuard<'a, T>,
    _wake: WakeOnDrop<'a>,
}

struct WakeOnDrop<'a>(&'a Parking);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self { parking: Parking::default(), inner: SpinMutex::new(value) }
    }

    #[inline(always)]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        Some(MutexGuard { inner: self.inner.try_lock()?, _wake: WakeOnDrop(&self.parking) })
    }

    #[inline(always)]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let inner = self.inner.try_lock().unwrap_or_else(|| self.wait());
        MutexGuard { inner, _wake: WakeOnDrop(&self.parking) }
    }

    #[cold]
    fn wait(&self) -> SpinMutexGuard<'_, T> {
        let spin = || {
            (0..SPIN_ROUNDS).find_map(|round| {
                (0..1 << round).for_each(|_| std::hint::spin_loop());
                if self.inner.is_locked() { None } else { self.inner.try_lock() }
            })
        };
        loop {
            if let Some(guard) = spin() {
                return guard;
            }
            let mut room = self.parking.room.lock();
            self.parking.is_used.store(true, SeqCst);
            if let Some(guard) = self.inner.try_lock() {
                return guard;
            }
            self.parking.unlocked.wait_for(&mut room, LONGEST_PARK);
        }
    }
}

impl Parking {
    #[cold]
    fn wake_one(&self) {
        let _room = self.room.lock();
        if !self.unlocked.notify_one() {
            self.is_used.store(false, Relaxed);
        }
    }
}

impl Drop for WakeOnDrop<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0.is_used.load(Relaxed) {
            self.0.wake_one();
        }
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.inner
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.inner
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, mpsc};
    use std::thread;
    use std::time::Instant;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    #[test]
    fn threads_that_have_parked_all_get_their_turns() {
        let (count, (done, finished)) = (Arc::new(Mutex::new(0)), mpsc::channel());
        let (held, began) = (count.lock(), Instant::now());
        for _ in 0..8 {
            let (count, done) = (count.clone(), done.clone());
            thread::spawn(move || {
                (0..10_000).for_each(|_| *count.lock() += 1);
                done.send(()).unwrap();
            });
        }
        while !count.parking.is_used.load(SeqCst) {
            assert!(began.elapsed() < PATIENCE, "nobody parked");
            thread::yield_now();
        }
        assert!(count.try_lock().is_none() && *held == 0);
        drop(held);
        (0..8).for_each(|_| finished.recv_timeout(PATIENCE).unwrap());
        assert_eq!(*count.lock(), 80_000);
    }
}
