//! A batch for a thread.

use std::collections::VecDeque;
use std::fmt;
use std::iter::{Fuse, FusedIterator};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::alarm::Resolver;
use super::task::WaitForRoom;
use super::window::{Caller, Input, MAX_DELAY_NANOS, Window};
use crate::task::{JoinError, JoinErrorKind, RESOLVED, block_unless_cancelled, is_in_task};
use crate::time::TimeLimit;
use crate::wait::Latch;

/// The results of [`map`](crate::TaskBuilder::map) or [`map_unordered`](crate::TaskBuilder::map_unordered).
///
/// Each item gives one result, and its panic is its own error. If the pool shuts down, the items already
/// drawn give theirs and the batch ends. Dropping it cancels the items that have not started, asks the
/// running ones to stop, and does not wait.
///
/// Items that take under 50 µs may share a task, which the pool's numbers count once. See
/// [`max_items_per_task`](Self::max_items_per_task).
///
/// ```
/// let pool = crewpool::ThreadPoolExecutor::builder("math").build()?;
/// let squares: Result<Vec<u32>, _> = pool.map(1..=4, |n| n * n).collect();
/// assert_eq!(squares?, [1, 4, 9, 16]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing runs until the batch is iterated, and dropping it cancels its items"]
pub struct Batch<I: Iterator, T> {
    input: Source<I>,
    window: Window<I::Item, T>,
}

struct Source<I> {
    items: Fuse<I>,
    /// The user has said that it is safe to draw several at once.
    never_blocks: bool,
}

impl<I: Iterator> Source<I> {
    /// An input that promises no more may be a channel, and an item must not wait for its next message.
    fn can_draw_at_once(&self) -> usize {
        if self.never_blocks { usize::MAX } else { self.items.size_hint().0 }
    }
}

impl<I: Iterator> Input<I::Item> for Source<I> {
    fn draw(&mut self, more: usize) -> Poll<Option<(I::Item, VecDeque<I::Item>)>> {
        let Some(first) = self.items.next() else { return Poll::Ready(None) };
        let more = more.min(self.can_draw_at_once());
        let mut rest = Vec::with_capacity(more);
        rest.extend(self.items.by_ref().take(more));
        Poll::Ready(Some((first, rest.into())))
    }
}

impl<I: Iterator, T> Batch<I, T> {
    pub(in crate::executor) fn new(
        items: impl IntoIterator<IntoIter = I>,
        window: Window<I::Item, T>,
    ) -> Self {
        Self { input: Source { items: items.into_iter().fuse(), never_blocks: false }, window }
    }

    /// Sets how many items may have been drawn whose results you are yet to get. 0 counts as 1.
    ///
    /// Lower it if items or results are large. By default a batch has 16 tasks under way for each of the
    /// pool's threads, or more if they are quick, and leaves half of the queue to other submitters.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("math").build()?;
    /// let mut drawn = 0;
    /// let mut squares = pool.map((1..).inspect(|_| drawn += 1), |n: u64| n * n).window(2);
    /// assert_eq!(squares.next().transpose()?, Some(1));
    /// drop(squares);
    /// assert!(drawn <= 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn window(mut self, items: usize) -> Self {
        self.window.limits.window = Some(items.max(1));
        self
    }

    /// Sets how many quick items may share a task. 0 counts as 1.
    ///
    /// With 1, each item has its own span, `around_task` call and place in the pool's numbers.
    ///
    /// The default is 2,048 if the input knows its length, by the lower bound of its `size_hint`. For any
    /// other it is 1, since an item would wait to be submitted while the input blocked for the next.
    pub fn max_items_per_task(mut self, items: usize) -> Self {
        self.window.limits.max_items_per_task = Some(items.max(1));
        self.input.never_blocks = true;
        self
    }

    #[inline(never)]
    fn next_from_window(&mut self) -> Option<Result<T, JoinError>> {
        // A worker lends its turn only in a wait for a task, and sharing needs a wait for a time.
        let is_outside = !self.window.scheduler.is_own_thread();
        let caller = Caller {
            waits_for_room: if is_in_task() {
                WaitForRoom::OnThisThread
            } else {
                WaitForRoom::InFuture
            },
            may_share: is_outside && self.input.can_draw_at_once() > 0,
        };
        let mut may_gather = is_outside;
        loop {
            if let Poll::Ready(result) = self.window.advance(&mut self.input, caller) {
                return result;
            }
            if std::mem::take(&mut may_gather) && self.window.limits.are_tasks_quick() {
                self.let_results_gather();
            } else if let Err(kind) = self.wait_for_change() {
                self.window.cancel();
                return Some(Err(JoinError::new(kind)));
            }
        }
    }

    /// Waking for each quick task would take a good part of a core from the workers.
    fn let_results_gather(&self) {
        self.window.middle_task().map(|it| it.wait_timeout(Duration::from_nanos(MAX_DELAY_NANOS)));
    }

    fn wait_for_change(&mut self) -> Result<(), JoinErrorKind> {
        let change = Arc::<Latch>::default();
        if self.window.poll_change(&Arc::new(Resolver(change.clone())).into()).is_ready() {
            return Ok(());
        }
        match (self.window.next_review(), self.window.oldest_task()) {
            (TimeLimit::NONE, Some(oldest)) => oldest.wait_as_joiner(change),
            (limit, _) => {
                let latch = &*change;
                let ended = block_unless_cancelled(&[latch], limit, || latch.is_set(RESOLVED));
                ended.map(drop).map_err(|_| JoinErrorKind::Interrupted)
            }
        }
    }
}

impl<I: Iterator, T> Iterator for Batch<I, T> {
    type Item = Result<T, JoinError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.window.next_ready().map(Ok).or_else(|| self.next_from_window())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.window.size_hint(self.input.items.size_hint().1)
    }
}

impl<I: Iterator, T> FusedIterator for Batch<I, T> {}

impl<I: Iterator, T> fmt::Debug for Batch<I, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("pool", self.window.scheduler.name()).finish_non_exhaustive()
    }
}
