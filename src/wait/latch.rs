//! Flags that are set once, and the threads and future that wait for them.

use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::task::{Poll, Waker};

use smallvec::SmallVec;

use crate::sync::thread::{self, Thread};
use crate::sync::{AtomicU8, Mutex, contain, dispose};
use crate::time::TimeLimit;

/// Someone has waited, so setting a flag must look for waiters. The low bits are the owner's.
const WATCHED: u8 = 1 << 7;
/// The future's waker is taken not to block, so a thread that others count on may call it.
const PROMPT: u8 = 1 << 6;

#[derive(Default)]
pub(crate) struct Latch {
    flags: AtomicU8,
    waiters: Mutex<Waiters>,
}

#[derive(Default)]
struct Waiters {
    future: Option<Waker>,
    threads: SmallVec<[Thread; 1]>,
}

/// Those to wake. They are collected under a lock and woken after it.
#[derive(Default)]
#[must_use]
pub(crate) struct Wakeups {
    futures: SmallVec<[Waker; 1]>,
    threads: SmallVec<[Thread; 1]>,
    may_block: bool,
}

impl Wakeups {
    pub fn add(&mut self, more: Self) {
        self.futures.extend(more.futures);
        self.threads.extend(more.threads);
        self.may_block |= more.may_block;
    }

    pub fn add_thread(&mut self, thread: Thread) {
        self.threads.push(thread);
    }

    /// A future's waker is user code, unless it is prompt. Unparking a thread is not.
    #[inline]
    pub fn runs_user_code(&self) -> bool {
        self.may_block
    }

    pub fn wake(self) {
        self.wake_around(|| {});
    }

    /// Unparks the threads, calls `between`, and then calls the wakers.
    #[inline]
    pub fn wake_around(self, between: impl FnOnce()) {
        self.threads.iter().for_each(Thread::unpark);
        between();
        for waker in self.futures {
            contain(|| waker.wake());
        }
    }
}

impl Latch {
    #[inline]
    pub fn is_set(&self, flag: u8) -> bool {
        self.flags.load(Acquire) & flag != 0
    }

    #[inline]
    pub fn set_prompt(&self) {
        self.set_only(PROMPT);
    }

    #[inline]
    pub fn is_prompt(&self) -> bool {
        self.is_set(PROMPT)
    }

    /// Returns those to wake.
    pub fn set(&self, flag: u8) -> Wakeups {
        if self.set_only(flag) { self.take_waiters() } else { Wakeups::default() }
    }

    /// Returns whether anyone has waited. If so, the caller must follow it with `set`.
    #[inline]
    pub fn set_only(&self, flag: u8) -> bool {
        self.flags.fetch_or(flag, AcqRel) & WATCHED != 0
    }

    fn take_waiters(&self) -> Wakeups {
        let Waiters { future, threads } = std::mem::take(&mut *self.waiters.lock());
        let may_block = future.is_some() && !self.is_prompt();
        Wakeups { may_block, futures: future.into_iter().collect(), threads }
    }

    pub fn poll(&self, flag: u8, waker: &Waker) -> Poll<()> {
        if self.is_set(flag) {
            return Poll::Ready(());
        }
        let waker = waker.clone();
        dispose(self.watch(|waiters| waiters.future.replace(waker)));
        if !self.is_set(flag) {
            return Poll::Pending;
        }
        self.forget_future();
        Poll::Ready(())
    }

    /// Lets go of the waker of a future that will not poll again.
    pub fn forget_future(&self) {
        if self.is_set(WATCHED) {
            let waker = self.waiters.lock().future.take();
            dispose(waker);
        }
    }

    /// The caller checks its flag again afterwards: `set` either sees `WATCHED` or came before it.
    fn watch<R>(&self, add: impl FnOnce(&mut Waiters) -> R) -> R {
        let replaced = add(&mut self.waiters.lock());
        self.flags.fetch_or(WATCHED, AcqRel);
        replaced
    }
}

/// Parks until `done`, which may depend only on flags of `latches`. False if the limit came first.
pub(crate) fn block_until(latches: &[&Latch], limit: TimeLimit, done: impl Fn() -> bool) -> bool {
    let me = thread::current();
    while !done() && !limit.has_passed() {
        for latch in latches {
            latch.watch(|waiters| waiters.threads.push(me.clone()));
        }
        if !done() {
            limit.park();
        }
        for latch in latches {
            latch.waiters.lock().threads.retain(|thread| thread.id() != me.id());
        }
    }
    done()
}
