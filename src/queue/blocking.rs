//! The pool's two-lock queue, for any item.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use super::{Ends, Gather, Lane};
use crate::sync::MutexGuard;
use crate::task::{Cancelled, block_unless_cancelled};
use crate::wait::{Handoff, Limit, SpinFor, Wakeups, spin_until};

/// Buffers up to this many items are kept when the queue runs empty.
const KEPT_ITEMS: usize = 1024;

/// A bounded first-in, first-out queue for passing items between threads.
///
/// Clones share one queue. Threads that wait are woken in order, and a task's wait ends when the
/// task is cancelled. Memory follows the number of items, not the capacity.
///
/// ```
/// use crewpool::BlockingQueue;
///
/// let lines = BlockingQueue::new(16);
/// let writer = lines.clone();
/// std::thread::spawn(move || {
///     (1..=100).for_each(|n| writer.put(n).unwrap());
///     writer.close();
/// });
/// assert_eq!(std::iter::from_fn(|| lines.take().ok()).sum::<u32>(), 5050);
/// ```
pub struct BlockingQueue<T> {
    ends: Arc<Ends<Front<T>, Back<T>>>,
    capacity: usize,
}

// Items are only moved, so no panic leaves one half changed.
impl<T> UnwindSafe for BlockingQueue<T> {}
impl<T> RefUnwindSafe for BlockingQueue<T> {}

struct Front<T> {
    lane: Lane<T, ()>,
    /// Mirrors `Back::putters`, so that a taker need not look there.
    putters_wait: bool,
    gather: Gather,
}

#[repr(C)]
struct Back<T> {
    lane: Lane<T, ()>,
    pushed: u64,
    /// `pushed` may reach this before `freed` is read again.
    credit: u64,
    closed: bool,
    /// A putter leaves its item here, and gets it back only if the queue closes.
    putters: Lane<(T, Arc<Handoff<Option<T>>>)>,
    /// A parked taker is handed an item, or none if the queue closes.
    takers: Lane<Arc<Handoff<Option<T>>>>,
    /// Takers that spin or are waking. While there is one, no other is woken: it does that itself
    /// if it leaves an item behind.
    searching: usize,
    waits: u64,
}

impl<T> Back<T> {
    /// A taker is parked, and none that searches would find an item for it.
    #[inline]
    fn must_wake_a_taker(&self) -> bool {
        self.searching == 0 && !self.takers.is_empty()
    }
}

/// Why an item was not put. It holds the item.
#[derive(Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PutError<T> {
    /// There was no room within the time allowed.
    #[error("the queue is full; wait longer or raise its capacity")]
    Full(T),
    /// The queue is closed.
    #[error("the queue is closed")]
    Closed(T),
    /// The current task was asked to stop while it waited.
    #[error("the task was asked to stop while it waited for room")]
    Cancelled(T),
}

impl<T> PutError<T> {
    /// The item.
    pub fn into_inner(self) -> T {
        let (Self::Full(item) | Self::Closed(item) | Self::Cancelled(item)) = self;
        item
    }
}

impl<T> fmt::Debug for PutError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full(_) => "Full(..)",
            Self::Closed(_) => "Closed(..)",
            Self::Cancelled(_) => "Cancelled(..)",
        })
    }
}

/// Why no item was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TakeError {
    /// There was no item within the time allowed.
    #[error("the queue is empty")]
    Empty,
    /// The queue is closed and empty.
    #[error("the queue is closed and empty")]
    Closed,
    /// The current task was asked to stop while it waited.
    #[error("the task was asked to stop while it waited for an item")]
    Cancelled,
}

impl<T> BlockingQueue<T> {
    /// A queue that holds up to `capacity` items. With 0, each item passes straight to a taker.
    pub fn new(capacity: usize) -> Self {
        let front = Front { lane: Lane::default(), putters_wait: false, gather: Gather::default() };
        let (lane, putters, takers) = Default::default();
        let back = Back {
            lane,
            pushed: 0,
            credit: 0,
            closed: false,
            putters,
            takers,
            searching: 0,
            waits: 0,
        };
        Self { ends: Arc::new(Ends::new(front, back)), capacity }
    }

    /// Adds an item, waiting for room.
    ///
    /// # Errors
    /// `Closed` or `Cancelled`.
    pub fn put(&self, item: T) -> Result<(), PutError<T>> {
        self.put_by(item, Limit::NONE)
    }

    /// Adds an item, waiting up to `timeout` for room.
    ///
    /// # Errors
    /// `Full`, `Closed` or `Cancelled`.
    pub fn put_timeout(&self, item: T, timeout: Duration) -> Result<(), PutError<T>> {
        self.put_by(item, Limit::after(timeout))
    }

    /// Adds an item if there is room now.
    ///
    /// # Errors
    /// `Full` or `Closed`.
    pub fn try_put(&self, item: T) -> Result<(), PutError<T>> {
        self.put_by(item, Limit::PASSED)
    }

    /// Takes the oldest item, waiting for one.
    ///
    /// # Errors
    /// `Closed` or `Cancelled`.
    pub fn take(&self) -> Result<T, TakeError> {
        self.take_by(Limit::NONE)
    }

    /// Takes the oldest item, waiting up to `timeout` for one.
    ///
    /// # Errors
    /// `Empty`, `Closed` or `Cancelled`.
    pub fn take_timeout(&self, timeout: Duration) -> Result<T, TakeError> {
        self.take_by(Limit::after(timeout))
    }

    /// Takes the oldest item if there is one now.
    ///
    /// # Errors
    /// `Empty` or `Closed`.
    pub fn try_take(&self) -> Result<T, TakeError> {
        self.take_by(Limit::PASSED)
    }

    /// Takes all the items that the queue holds, oldest first.
    pub fn drain(&self) -> Vec<T> {
        let (mut front, mut back) = (self.ends.front(), self.ends.back());
        let items: Vec<T> =
            front.lane.drain().chain(back.lane.drain()).map(|(_, item)| item).collect();
        items.iter().for_each(|_| self.ends.free_one());
        self.settle(front, back);
        items
    }

    /// Refuses new items and releases all who wait. Items already in the queue can still be taken.
    pub fn close(&self) {
        let mut wakeups = Wakeups::default();
        let mut back = self.ends.back();
        back.closed = true;
        back.putters.drain().for_each(|(_, (item, putter))| wakeups.add(putter.fill(Some(item))));
        back.takers.drain().for_each(|(_, taker)| wakeups.add(taker.fill(None)));
        drop(back);
        wakeups.wake();
    }

    /// Whether [`close`](Self::close) has been called.
    pub fn is_closed(&self) -> bool {
        self.ends.back().closed
    }

    /// How many items the queue holds.
    pub fn len(&self) -> usize {
        let back = self.ends.back();
        (back.pushed - self.ends.freed()) as usize
    }

    /// Whether the queue holds no item.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many items the queue can hold.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline]
    fn has_room(&self, back: &mut Back<T>) -> bool {
        if back.pushed >= back.credit {
            back.credit = self.ends.freed().saturating_add(self.capacity as u64);
        }
        back.pushed < back.credit
    }

    #[inline]
    fn push(&self, back: &mut Back<T>, item: T) {
        back.lane.push((), item);
        back.pushed += 1;
        self.ends.set_arrivals(true);
    }

    #[inline]
    fn put_by(&self, item: T, limit: Limit) -> Result<(), PutError<T>> {
        let mut back = self.ends.back_to_push();
        let wakes_nobody = !back.must_wake_a_taker();
        if wakes_nobody && !back.closed && back.putters.is_empty() && self.has_room(&mut back) {
            self.push(&mut back, item);
            return Ok(());
        }
        self.put_slowly(item, limit, back)
    }

    #[inline(never)]
    fn put_slowly<'a>(
        &'a self,
        item: T,
        limit: Limit,
        mut back: MutexGuard<'a, Back<T>>,
    ) -> Result<(), PutError<T>> {
        let mut front = None;
        loop {
            if back.closed {
                return Err(PutError::Closed(item));
            } else if (back.searching == 0 || self.capacity == 0)
                && let Some((_, taker)) = back.takers.pop()
            {
                back.searching += 1;
                let wakeups = taker.fill(Some(item));
                drop((back, front));
                wakeups.wake();
                return Ok(());
            } else if back.putters.is_empty() && self.has_room(&mut back) {
                self.push(&mut back, item);
                return Ok(());
            } else if limit.has_passed() {
                return Err(PutError::Full(item));
            } else if let Some(front) = front {
                return self.wait_to_put(item, limit, front, back);
            }
            let pushed = back.pushed;
            let is_first = back.putters.is_empty() && self.capacity > 0;
            drop(back);
            if !(is_first && self.ends.spin_for_room(pushed, self.capacity as u64)) {
                // With the front locked too, no taker can make room unseen.
                front = Some(self.ends.front());
            }
            back = self.ends.back();
        }
    }

    fn wait_to_put(
        &self,
        item: T,
        limit: Limit,
        mut front: MutexGuard<'_, Front<T>>,
        mut back: MutexGuard<'_, Back<T>>,
    ) -> Result<(), PutError<T>> {
        let (id, reply) = (back.waits, Handoff::new());
        back.waits += 1;
        back.putters.push(id, (item, reply.clone()));
        front.putters_wait = true;
        drop((back, front));
        match (wait(&reply, limit, || self.ends.back().putters.remove(id)), reply.take().flatten())
        {
            (Some(((item, _), Ok(()))), _) => Err(PutError::Full(item)),
            (Some(((item, _), Err(Cancelled))), _) => Err(PutError::Cancelled(item)),
            (None, returned) => returned.map_or(Ok(()), |item| Err(PutError::Closed(item))),
        }
    }

    #[inline]
    fn take_by(&self, limit: Limit) -> Result<T, TakeError> {
        let mut front = self.ends.front_to_pop();
        if !front.putters_wait
            && let Some(item) = self.pop(&mut front)
        {
            return Ok(item);
        }
        self.take_slowly(limit, front)
    }

    #[inline(never)]
    fn take_slowly<'a>(
        &'a self,
        limit: Limit,
        mut front: MutexGuard<'a, Front<T>>,
    ) -> Result<T, TakeError> {
        if !front.putters_wait && limit != Limit::PASSED {
            front.gather.wait();
        }
        let (mut back, mut may_spin) = (self.ends.back(), self.capacity > 0);
        loop {
            front.lane.refill_from(&mut back.lane);
            let items = front.lane.len();
            front.gather.note_refill(items, self.capacity as u64);
            if let Some(item) = self.pop(&mut front) {
                self.settle(front, back);
                return Ok(item);
            }
            front.lane.trim(KEPT_ITEMS);
            back.lane.trim(KEPT_ITEMS);
            drop(front);
            if let Some((_, (item, putter))) = back.putters.pop() {
                let wakeups = putter.fill(None);
                drop(back);
                wakeups.wake();
                return Ok(item);
            } else if back.closed {
                return Err(TakeError::Closed);
            } else if limit.has_passed() {
                return Err(TakeError::Empty);
            } else if may_spin {
                back.searching += 1;
                self.ends.set_arrivals(false);
                drop(back);
                may_spin = spin_until(SpinFor::Work, || self.ends.has_arrivals());
                (front, back) = (self.ends.front(), self.ends.back());
                back.searching -= 1;
            } else if let Some(item) = self.wait_to_take(limit, back)? {
                let (front, mut back) = (self.ends.front(), self.ends.back());
                back.searching -= 1;
                self.settle(front, back);
                return Ok(item);
            } else {
                (front, back) = (self.ends.front(), self.ends.back());
            }
        }
    }

    #[inline]
    fn pop(&self, front: &mut Front<T>) -> Option<T> {
        let (_, item) = front.lane.pop()?;
        self.ends.free_one();
        Some(item)
    }

    /// `None` if the queue closed, perhaps with items still in it.
    fn wait_to_take(
        &self,
        limit: Limit,
        mut back: MutexGuard<'_, Back<T>>,
    ) -> Result<Option<T>, TakeError> {
        let (id, reply) = (back.waits, Handoff::new());
        back.waits += 1;
        back.takers.push(id, reply.clone());
        drop(back);
        match wait(&reply, limit, || self.ends.back().takers.remove(id)) {
            Some((_, Ok(()))) => Err(TakeError::Empty),
            Some((_, Err(Cancelled))) => Err(TakeError::Cancelled),
            None => Ok(reply.take().flatten()),
        }
    }

    /// Hands an item to a parked taker if nobody is searching, and any room to parked putters.
    fn settle(&self, mut front: MutexGuard<'_, Front<T>>, mut back: MutexGuard<'_, Back<T>>) {
        if back.putters.is_empty() && !back.must_wake_a_taker() {
            front.putters_wait = false;
            return drop((back, front));
        }
        let mut wakeups = self.admit_putters(&mut back);
        if back.must_wake_a_taker() {
            front.lane.refill_from(&mut back.lane);
            if let Some(item) = self.pop(&mut front)
                && let Some((_, taker)) = back.takers.pop()
            {
                back.searching += 1;
                wakeups.add(taker.fill(Some(item)));
                wakeups.add(self.admit_putters(&mut back));
            }
        }
        front.putters_wait = !back.putters.is_empty();
        drop((back, front));
        wakeups.wake();
    }

    fn admit_putters(&self, back: &mut Back<T>) -> Wakeups {
        let mut wakeups = Wakeups::default();
        while !back.putters.is_empty()
            && self.has_room(back)
            && let Some((_, (item, putter))) = back.putters.pop()
        {
            self.push(back, item);
            wakeups.add(putter.fill(None));
        }
        wakeups
    }
}

/// Waits for the reply. Returns what `withdraw` took from the line, and why, if none came.
fn wait<T, W>(
    reply: &Handoff<T>,
    limit: Limit,
    withdraw: impl FnOnce() -> Option<W>,
) -> Option<(W, Result<(), Cancelled>)> {
    match block_unless_cancelled(Some(&reply.latch), limit, || reply.is_filled()) {
        Ok(true) => None,
        ended => Some((withdraw()?, ended.map(drop))),
    }
}

impl<T> Clone for BlockingQueue<T> {
    fn clone(&self) -> Self {
        Self { ends: self.ends.clone(), capacity: self.capacity }
    }
}

impl<T> fmt::Debug for BlockingQueue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockingQueue")
            .field("len", &self.len())
            .field("capacity", &self.capacity)
            .field("closed", &self.is_closed())
            .finish()
    }
}
