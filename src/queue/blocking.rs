//! A bounded queue for passing items between threads.
//!
//! One lock guards it. A thread that must wait joins a line, and whoever can complete its call does
//! so and then wakes it. A woken thread therefore never competes for what it was woken for.

use std::collections::VecDeque;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use super::errors::{PutError, TakeError};
use super::sorted::SortedQueue;
use crate::sync::{Mutex, MutexGuard};
use crate::task::{Cancelled, block_unless_cancelled};
use crate::time::TimeLimit;
use crate::wait::{Handoff, SpinFor, Wakeups, lock_with_backoff, pause, spin_until};

/// A buffer for up to this many items is kept when the queue runs empty.
const KEPT_ITEMS: usize = 1024;
/// A spinning thread leaves the lock alone for this long, so that the other side gets a run.
const POLL_NANOS: u64 = 500;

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
    shared: Arc<Mutex<State<T>>>,
    capacity: usize,
}

// Items are only moved, so no panic leaves one half changed.
impl<T> UnwindSafe for BlockingQueue<T> {}
impl<T> RefUnwindSafe for BlockingQueue<T> {}

/// A taker's reply is its item, and a putter's is nothing. A closed queue gives each the opposite.
type Reply<T> = Arc<Handoff<Option<T>>>;

/// Putters wait only while there is no room, and takers only while there is no item or one is waking.
struct State<T> {
    items: VecDeque<T>,
    putters: SortedQueue<u64, (T, Reply<T>)>,
    takers: SortedQueue<u64, Reply<T>>,
    /// Takers that have been handed an item. Each serves the next, so that a putter need not wake them all.
    waking: usize,
    last_ticket: u64,
    is_closed: bool,
}

impl<T> State<T> {
    /// Moves the first waiting putter's item in.
    fn admit_putter(&mut self) -> Option<Wakeups> {
        let (_, (item, putter)) = self.putters.pop()?;
        self.items.push_back(item);
        Some(putter.fill(None))
    }

    /// Hands the oldest item to the first waiting taker.
    fn serve_taker(&mut self) -> Option<Wakeups> {
        self.items.front()?;
        let (_, taker) = self.takers.pop()?;
        self.waking += 1;
        Some(taker.fill(self.items.pop_front()))
    }

    fn next_ticket(&mut self) -> u64 {
        self.last_ticket += 1;
        self.last_ticket
    }
}

impl<T> BlockingQueue<T> {
    /// A queue that holds up to `capacity` items. With 0, each item passes straight to a taker.
    pub fn new(capacity: usize) -> Self {
        let (items, putters, takers) = Default::default();
        let state = State { items, putters, takers, waking: 0, last_ticket: 0, is_closed: false };
        Self { shared: Arc::new(Mutex::new(state)), capacity }
    }

    /// Adds an item, waiting for room.
    ///
    /// # Errors
    /// `Closed` or `Cancelled`.
    pub fn put(&self, item: T) -> Result<(), PutError<T>> {
        self.put_by(item, TimeLimit::NONE)
    }

    /// Adds an item, waiting up to `timeout` for room.
    ///
    /// # Errors
    /// `Full`, `Closed` or `Cancelled`.
    pub fn put_timeout(&self, item: T, timeout: Duration) -> Result<(), PutError<T>> {
        self.put_by(item, TimeLimit::after(timeout))
    }

    /// Adds an item if there is room now.
    ///
    /// # Errors
    /// `Full` or `Closed`.
    pub fn try_put(&self, item: T) -> Result<(), PutError<T>> {
        self.put_by(item, TimeLimit::PASSED)
    }

    /// Takes the oldest item, waiting for one.
    ///
    /// # Errors
    /// `Closed` or `Cancelled`.
    pub fn take(&self) -> Result<T, TakeError> {
        self.take_by(TimeLimit::NONE)
    }

    /// Takes the oldest item, waiting up to `timeout` for one.
    ///
    /// # Errors
    /// `Empty`, `Closed` or `Cancelled`.
    pub fn take_timeout(&self, timeout: Duration) -> Result<T, TakeError> {
        self.take_by(TimeLimit::after(timeout))
    }

    /// Takes the oldest item if there is one now.
    ///
    /// # Errors
    /// `Empty` or `Closed`.
    pub fn try_take(&self) -> Result<T, TakeError> {
        self.take_by(TimeLimit::PASSED)
    }

    /// Takes all the items that the queue holds, oldest first.
    pub fn drain(&self) -> Vec<T> {
        let mut state = self.lock();
        let items = std::mem::take(&mut state.items);
        let admitted: Vec<_> = (0..self.capacity).map_while(|_| state.admit_putter()).collect();
        drop(state);
        admitted.into_iter().for_each(Wakeups::wake);
        items.into()
    }

    /// Refuses new items and releases all who wait. Items already in the queue can still be taken.
    pub fn close(&self) {
        let (mut state, mut wakeups) = (self.lock(), Wakeups::default());
        state.is_closed = true;
        while let Some((_, (item, putter))) = state.putters.pop() {
            wakeups.add(putter.fill(Some(item)));
        }
        while let Some(served) = state.serve_taker() {
            wakeups.add(served);
        }
        while let Some((_, taker)) = state.takers.pop() {
            wakeups.add(taker.fill(None));
        }
        drop(state);
        wakeups.wake();
    }

    /// Whether [`close`](Self::close) has been called.
    pub fn is_closed(&self) -> bool {
        self.lock().is_closed
    }

    /// How many items the queue holds.
    pub fn len(&self) -> usize {
        self.lock().items.len()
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
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        lock_with_backoff(&self.shared)
    }

    /// Locks once `is_ready` holds, or after a short spin. Joining a line costs both sides more.
    #[inline]
    fn lock_when(
        &self,
        purpose: SpinFor,
        limit: TimeLimit,
        is_ready: impl Fn(&State<T>) -> bool,
    ) -> MutexGuard<'_, State<T>> {
        let state = self.lock();
        if is_ready(&state) || self.capacity == 0 || limit.has_passed() {
            return state;
        }
        drop(state);
        spin_until(purpose, || {
            pause(POLL_NANOS);
            is_ready(&self.lock())
        });
        self.lock()
    }

    #[inline]
    fn put_by(&self, item: T, limit: TimeLimit) -> Result<(), PutError<T>> {
        let has_room = |state: &State<T>| state.items.len() < self.capacity;
        let mut state = self.lock_when(SpinFor::Room, limit, has_room);
        if state.is_closed {
            return Err(PutError::Closed(item));
        } else if has_room(&state) || !state.takers.is_empty() {
            let must_serve = state.waking == 0 || !has_room(&state);
            state.items.push_back(item);
            let served = must_serve.then(|| state.serve_taker()).flatten();
            drop(state);
            served.into_iter().for_each(Wakeups::wake);
            return Ok(());
        } else if limit.has_passed() {
            return Err(PutError::Full(item));
        }
        let (ticket, reply) = (state.next_ticket(), Handoff::new());
        state.putters.push(ticket, (item, reply.clone()));
        drop(state);
        match wait(&reply, limit, || self.lock().putters.remove(ticket)) {
            Waited::Answered(None) => Ok(()),
            Waited::Answered(Some(item)) => Err(PutError::Closed(item)),
            Waited::TimedOut((item, _)) => Err(PutError::Full(item)),
            Waited::Cancelled((item, _)) => Err(PutError::Cancelled(item)),
        }
    }

    #[inline]
    fn take_by(&self, limit: TimeLimit) -> Result<T, TakeError> {
        let is_ready = |state: &State<T>| !state.items.is_empty() || state.is_closed;
        let mut state = self.lock_when(SpinFor::Work, limit, is_ready);
        let admitted = state.admit_putter();
        if let Some(item) = state.items.pop_front() {
            if state.items.is_empty() {
                state.items.shrink_to(KEPT_ITEMS);
            }
            drop(state);
            admitted.into_iter().for_each(Wakeups::wake);
            return Ok(item);
        } else if state.is_closed {
            return Err(TakeError::Closed);
        } else if limit.has_passed() {
            return Err(TakeError::Empty);
        }
        let (ticket, reply) = (state.next_ticket(), Handoff::new());
        state.takers.push(ticket, reply.clone());
        drop(state);
        match wait(&reply, limit, || self.lock().takers.remove(ticket)) {
            Waited::Answered(None) => Err(TakeError::Closed),
            Waited::Answered(Some(item)) => {
                let mut state = self.lock();
                state.waking -= 1;
                let next = state.serve_taker();
                drop(state);
                next.into_iter().for_each(Wakeups::wake);
                Ok(item)
            }
            Waited::TimedOut(_) => Err(TakeError::Empty),
            Waited::Cancelled(_) => Err(TakeError::Cancelled),
        }
    }
}

/// The end of a wait. One that got no answer has the entry that it took back out of the line.
enum Waited<T, Entry> {
    Answered(Option<T>),
    TimedOut(Entry),
    Cancelled(Entry),
}

fn wait<T, Entry>(
    reply: &Reply<T>,
    limit: TimeLimit,
    leave_line: impl FnOnce() -> Option<Entry>,
) -> Waited<T, Entry> {
    let is_answered = || reply.is_filled();
    spin_until(SpinFor::Result, is_answered);
    let unanswered = match block_unless_cancelled(&[&reply.latch], limit, is_answered) {
        Ok(true) => None,
        Ok(false) => leave_line().map(Waited::TimedOut),
        Err(Cancelled) => leave_line().map(Waited::Cancelled),
    };
    unanswered.unwrap_or_else(|| Waited::Answered(reply.take().flatten()))
}

impl<T> Clone for BlockingQueue<T> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), capacity: self.capacity }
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
