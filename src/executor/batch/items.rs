//! The items of one task, and the worker's loop over them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::limits::{MAX_SHARED_NANOS, Tally};
use crate::scheduler::Scheduler;
use crate::sync::Mutex;
use crate::task::cancel_token;
use crate::time::timestamp;

/// Reading the clock costs more than an empty item, so a task of many does it once in this many.
const MAX_ITEMS_PER_READING: usize = 16;

pub(super) struct Items<A, T> {
    pub first: A,
    pub rest: Option<Arc<Shared<A, T>>>,
    pub tally: Arc<Tally>,
}

/// What a task of several items shares with its batch.
///
/// In the order of the input come the `results`, the one item whose outcome the task's handle will give,
/// and the `unstarted`. That holds before, while and after the task runs, and however it ends.
pub(super) struct Shared<A, T>(Mutex<Progress<A, T>>);

pub(super) struct Progress<A, T> {
    pub results: Vec<T>,
    pub unstarted: VecDeque<A>,
}

impl<A, T> Shared<A, T> {
    pub fn new(unstarted: VecDeque<A>) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Progress {
            results: Vec::with_capacity(unstarted.len()),
            unstarted,
        })))
    }

    /// Leaves the task with one item. The pool counts that as the task, and is told here of the others that ran.
    pub fn take_back(&self, pool: &Scheduler) -> Progress<A, T> {
        let empty = Progress { results: Vec::new(), unstarted: VecDeque::new() };
        let progress = std::mem::replace(&mut *self.0.lock(), empty);
        pool.shared_items.fetch_add(progress.results.len() as u64, Relaxed);
        progress
    }
}

impl<A, T> Items<A, T> {
    /// Returns the result of the last item that it ran.
    ///
    /// An item that fails or panics ends the task, so the pool counts and reports it as it would any other.
    pub fn run(self, call: impl Fn(A) -> T, has_failed: impl Fn(&T) -> bool) -> T {
        let (began, mut count) = (timestamp(), 1);
        let mut result = call(self.first);
        if let Some(shared) = self.rest {
            let stop = cancel_token();
            let stride = (shared.0.lock().unstarted.len() / 32)
                .next_power_of_two()
                .min(MAX_ITEMS_PER_READING);
            let is_late =
                |count| count & (stride - 1) == 0 && timestamp() > began + MAX_SHARED_NANOS;
            while !has_failed(&result) && !stop.is_cancelled() && !is_late(count) {
                let mut progress = shared.0.lock();
                let Some(item) = progress.unstarted.pop_front() else { break };
                progress.results.push(result);
                drop(progress);
                (result, count) = (call(item), count + 1);
            }
        }
        self.tally.add(count, timestamp().saturating_sub(began));
        result
    }
}
