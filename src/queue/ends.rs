//! A queue's two locks.
//!
//! Producers push onto a lane at the back and consumers pop from a lane at the front, so they
//! share no cache line. When the front runs dry the two lanes swap, which moves a whole batch for
//! one acquisition of the back lock. The batch stays open to every consumer.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;

use crate::sync::{AtomicBool, AtomicU64, Mutex, MutexGuard};
use crate::wait::{SpinFor, lock_in_runs, spin_until};

/// Whoever needs both locks takes the front first.
pub(crate) struct Ends<F, B> {
    front: CachePadded<Mutex<F>>,
    back: CachePadded<Mutex<B>>,
    /// Places ever given up. Producers work out the room from it without the front lock.
    freed: CachePadded<AtomicU64>,
    /// A hint for a spinning consumer, so that it does not poll the producers' lock.
    arrivals: CachePadded<AtomicBool>,
}

impl<F, B> Ends<F, B> {
    pub fn new(front: F, back: B) -> Self {
        Self {
            front: CachePadded::new(Mutex::new(front)),
            back: CachePadded::new(Mutex::new(back)),
            freed: CachePadded::new(AtomicU64::new(0)),
            arrivals: CachePadded::new(AtomicBool::new(false)),
        }
    }

    #[inline]
    pub fn try_front(&self) -> Option<MutexGuard<'_, F>> {
        self.front.try_lock()
    }

    #[inline]
    pub fn front(&self) -> MutexGuard<'_, F> {
        self.front.lock()
    }

    #[inline]
    pub fn front_to_pop(&self) -> MutexGuard<'_, F> {
        lock_in_runs(&self.front)
    }

    #[inline]
    pub fn back(&self) -> MutexGuard<'_, B> {
        self.back.lock()
    }

    #[inline]
    pub fn back_to_push(&self) -> MutexGuard<'_, B> {
        lock_in_runs(&self.back)
    }

    #[inline]
    pub fn freed(&self) -> u64 {
        self.freed.load(Acquire)
    }

    /// For a producer who found all `places` taken after `pushed` items: spins until a quarter are
    /// free, so that it can push a few in a row. Returns whether they were.
    pub fn spin_for_room(&self, pushed: u64, places: u64) -> bool {
        let quarter_free = pushed.saturating_sub(places - places.div_ceil(4));
        spin_until(SpinFor::Room, || self.freed() >= quarter_free)
    }

    /// Call with the front locked, which is why a plain store will do.
    #[inline]
    pub fn free_one(&self) {
        self.freed.store(self.freed.load(Relaxed) + 1, Release);
    }

    #[inline]
    pub fn has_arrivals(&self) -> bool {
        self.arrivals.load(Relaxed)
    }

    #[inline]
    pub fn set_arrivals(&self, arrived: bool) {
        if self.has_arrivals() != arrived {
            self.arrivals.store(arrived, Relaxed);
        }
    }
}
