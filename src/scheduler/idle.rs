//! The workers that have no task, and which of them to wake.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::AtomicBool;
use crate::sync::thread::{self, Thread};
use crate::time::TimeLimit;

/// How one thread sleeps until another has work for it.
pub(super) struct Sleeper {
    thread: Thread,
    is_woken: AtomicBool,
}

impl Sleeper {
    pub fn current() -> Arc<Self> {
        Arc::new(Self { thread: thread::current(), is_woken: AtomicBool::new(false) })
    }

    /// The flag tells a real wake-up from a stray unpark, which any library may send.
    pub fn sleep(&self, limit: TimeLimit) {
        while !self.is_woken.load(Acquire) && !limit.has_passed() {
            limit.park();
        }
    }

    /// Call under a lock, and unpark the thread after it.
    #[must_use]
    pub fn wake(&self) -> Thread {
        self.is_woken.store(true, Release);
        self.thread.clone()
    }

    /// Call under the same lock. Returns whether it had been woken.
    pub fn reset(&self) -> bool {
        self.is_woken.swap(false, Relaxed)
    }
}

#[derive(Default)]
pub(super) struct IdleWorkers {
    /// Workers that will look for a task again before they sleep: those spinning and those waking.
    searching: usize,
    /// A stack: waking the latest first lets the others reach their keep-alive.
    sleeping: Vec<Arc<Sleeper>>,
}

impl IdleWorkers {
    #[inline]
    pub fn searching(&self) -> usize {
        self.searching
    }

    pub fn has_sleeper(&self) -> bool {
        !self.sleeping.is_empty()
    }

    pub fn begin_search(&mut self) {
        self.searching += 1;
    }

    pub fn end_search(&mut self) {
        self.searching -= 1;
    }

    pub fn begin_sleep(&mut self, sleeper: &Arc<Sleeper>) {
        self.sleeping.push(sleeper.clone());
    }

    /// The worker is back, whether it was woken or its time ran out.
    pub fn end_sleep(&mut self, sleeper: &Arc<Sleeper>) {
        if sleeper.reset() {
            self.end_search();
        } else if let Some(at) = self.sleeping.iter().rposition(|one| Arc::ptr_eq(one, sleeper)) {
            self.sleeping.remove(at);
        }
    }

    /// The latest sleeper, to unpark. It counts as searching from now on.
    #[inline]
    pub fn wake_one(&mut self) -> Option<Thread> {
        let sleeper = self.sleeping.pop()?;
        self.begin_search();
        Some(sleeper.wake())
    }
}
