//! A batch for async code.

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};

use super::task::WaitForRoom;
use super::window::{Caller, Input, Window};
use crate::task::{JoinError, hold_clock_until_woken};

/// A stream has no timer that every runtime knows, so its items never share a task.
const CALLER: Caller = Caller { waits_for_room: WaitForRoom::InFuture, may_share: false };

/// Results may always be ready, and the runtime's other tasks and timers must still get a turn.
const MAX_RESULTS_IN_A_ROW: u32 = 128;

/// The results of [`map_async`](crate::TaskBuilder::map_async) or
/// [`map_unordered_async`](crate::TaskBuilder::map_unordered_async), for any runtime.
///
/// It has the rules of a [`Batch`](crate::Batch), but never blocks its thread. Each item is a task.
///
/// ```
/// use futures_lite::{StreamExt, stream};
///
/// # futures_lite::future::block_on(async {
/// let pool = crewpool::ThreadPoolExecutor::builder("math").build()?;
/// let squares: Vec<u32> = pool.map_async(stream::iter(1..=4), |n| n * n).try_collect().await?;
/// assert_eq!(squares, [1, 4, 9, 16]);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[must_use = "nothing runs until the stream is polled, and dropping it cancels its items"]
pub struct BatchStream<S: Stream, T> {
    input: Pin<Box<S>>,
    window: Window<S::Item, T>,
    results_in_a_row: u32,
    has_ended: bool,
}

// Items and results are moved about, and never pinned.
impl<S: Stream, T> Unpin for BatchStream<S, T> {}

struct Source<'a, 'b, S>(Pin<&'a mut S>, &'a mut Context<'b>);

impl<S: Stream> Input<S::Item> for Source<'_, '_, S> {
    fn draw(&mut self, _more: usize) -> Poll<Option<(S::Item, VecDeque<S::Item>)>> {
        self.0.as_mut().poll_next(self.1).map(|item| Some((item?, VecDeque::new())))
    }
}

impl<S: Stream, T> BatchStream<S, T> {
    pub(in crate::executor) fn new(items: S, window: Window<S::Item, T>) -> Self {
        Self { input: Box::pin(items), window, results_in_a_row: 0, has_ended: false }
    }

    /// Sets how many items may be under way, as [`Batch::window`](crate::Batch::window) does.
    pub fn window(mut self, items: usize) -> Self {
        self.window.limits.window = Some(items.max(1));
        self
    }
}

impl<S: Stream, T> Stream for BatchStream<S, T> {
    type Item = Result<T, JoinError>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { input, window, results_in_a_row, has_ended } = self.get_mut();
        let before = std::mem::take(results_in_a_row);
        if before == MAX_RESULTS_IN_A_ROW {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        window.stop_waiting();
        loop {
            let next = window.advance(&mut Source(input.as_mut(), context), CALLER);
            if next.is_ready() {
                *results_in_a_row = before + 1;
                *has_ended = matches!(next, Poll::Ready(None));
                return next;
            }
            let will_finish = || window.oldest_task().is_some() && window.scheduler.starts_tasks();
            let holding = hold_clock_until_woken(context.waker(), will_finish);
            ready!(window.poll_change(holding.as_ref().unwrap_or(context.waker())));
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.window.size_hint(self.input.size_hint().1)
    }
}

impl<S: Stream, T> FusedStream for BatchStream<S, T> {
    fn is_terminated(&self) -> bool {
        self.has_ended
    }
}

impl<S: Stream, T> fmt::Debug for BatchStream<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pool = self.window.scheduler.name();
        f.debug_struct("BatchStream").field("pool", pool).finish_non_exhaustive()
    }
}
