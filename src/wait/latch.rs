//! Flags that are set once, and the wakers that wait for them.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::task::{Poll, Wake, Waker};

use thin_vec::ThinVec;

use super::Limit;
use crate::sync::{AtomicU8, SmallMutex, contain, dispose, thread};

/// Someone has watched, so setting a flag must look at the list. The low bits are the owner's.
const WATCHED: u8 = 1 << 7;
/// A latch has at most one future. Threads are known by their waker's address.
const THE_FUTURE: usize = 0;

/// Small, since every task with a handle has a latch. Awaiting one allocates nothing.
#[derive(Default)]
struct Watchers {
    future: Option<Waker>,
    others: ThinVec<(usize, Waker)>,
}

impl Watchers {
    fn insert(&mut self, watcher: usize, waker: Waker) {
        if watcher == THE_FUTURE && self.future.is_none() {
            self.future = Some(waker);
        } else {
            self.others.push((watcher, waker));
        }
    }

    fn remove(&mut self, watcher: usize) -> Option<Waker> {
        if watcher == THE_FUTURE {
            return self.future.take();
        }
        let at = self.others.iter().position(|(id, _)| *id == watcher)?;
        Some(self.others.swap_remove(at).1)
    }

    fn into_list(self) -> impl Iterator<Item = (usize, Waker)> {
        self.future.map(|waker| (THE_FUTURE, waker)).into_iter().chain(self.others)
    }
}

#[derive(Default)]
pub(crate) struct Latch {
    flags: AtomicU8,
    watchers: SmallMutex<Watchers>,
}

/// Wakers are user code, so they are collected under a lock and woken after it.
#[derive(Default)]
#[must_use]
pub(crate) struct Wakeups(Watchers);

impl Wakeups {
    pub fn add(&mut self, more: Self) {
        if self.is_empty() {
            *self = more
        } else {
            more.0.into_list().for_each(|(watcher, waker)| self.0.insert(watcher, waker))
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.future.is_none() && self.0.others.is_empty()
    }

    #[inline]
    pub fn wake(self) {
        for (_, waker) in self.0.into_list() {
            contain(|| waker.wake());
        }
    }
}

impl Latch {
    #[inline]
    pub fn is_set(&self, flag: u8) -> bool {
        self.flags.load(Acquire) & flag != 0
    }

    /// Sets a flag that nobody waits for.
    pub fn mark(&self, flag: u8) {
        self.flags.fetch_or(flag, AcqRel);
    }

    #[inline]
    pub fn set(&self, flag: u8) -> Wakeups {
        if self.flags.fetch_or(flag, AcqRel) & WATCHED == 0 {
            return Wakeups::default();
        }
        Wakeups(std::mem::take(&mut self.watchers.lock()))
    }

    pub fn poll(&self, flag: u8, waker: &Waker) -> Poll<()> {
        if self.is_set(flag) {
            return Poll::Ready(());
        }
        self.watch(THE_FUTURE, waker);
        if !self.is_set(flag) {
            return Poll::Pending;
        }
        self.forget_future();
        Poll::Ready(())
    }

    /// Lets go of the waker of a future that will not poll again.
    pub fn forget_future(&self) {
        if self.is_set(WATCHED) {
            self.unwatch(THE_FUTURE);
        }
    }

    /// The caller checks its flag again afterwards: `set` either sees `WATCHED` or came before it.
    fn watch(&self, watcher: usize, waker: &Waker) {
        let waker = waker.clone();
        self.unwatch(watcher);
        self.watchers.lock().insert(watcher, waker);
        self.mark(WATCHED);
    }

    fn unwatch(&self, watcher: usize) {
        let old = self.watchers.lock().remove(watcher);
        dispose(old);
    }
}

struct Unpark(thread::Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Parks until `done`, which may depend only on flags of `latches`. False if the limit came first.
pub(crate) fn block_until(
    latches: &[&Latch],
    limit: Limit,
    mut done: impl FnMut() -> bool,
) -> bool {
    if done() {
        return true;
    }
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let watcher = waker.data().addr();
    loop {
        latches.iter().for_each(|latch| latch.watch(watcher, &waker));
        if done() || !limit.park() || done() {
            break;
        }
    }
    latches.iter().for_each(|latch| latch.unwatch(watcher));
    done()
}
