//! One value, passed to one waiting thread or future.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::latch::{Latch, Wakeups};
use crate::sync::{Mutex, thread};

const FILLED: u8 = 1;

pub(crate) struct Handoff<T> {
    pub latch: Latch,
    value: Mutex<Option<T>>,
}

impl<T> Handoff<T> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { latch: Latch::default(), value: Mutex::new(None) })
    }

    pub fn fill(&self, value: T) -> Wakeups {
        *self.value.lock() = Some(value);
        self.latch.set(FILLED)
    }

    /// For a future that has no need of the value until something else wakes it.
    pub fn fill_without_waking(&self, value: T) {
        *self.value.lock() = Some(value);
        self.latch.set_only(FILLED);
    }

    pub fn is_filled(&self) -> bool {
        self.latch.is_set(FILLED)
    }

    pub fn take(&self) -> Option<T> {
        self.value.lock().take()
    }

    pub fn poll(&self, waker: &Waker) -> Poll<T> {
        self.latch.poll(FILLED, waker).map(|()| self.take().expect("polled after completion"))
    }
}

/// Starts `work` at once on a thread of its own, so that any runtime can await it.
///
/// If no thread can be started, the future does the work itself: late is better than never.
pub(crate) fn off_thread<T, F>(name: &str, work: F) -> impl Future<Output = T> + Send + use<T, F>
where
    T: Send + 'static,
    F: FnOnce() -> T + Send + 'static,
{
    let result = Handoff::new();
    let (filled, work) = (result.clone(), Mutex::new(Some(work)));
    let run = Arc::new(move || {
        let Some(work) = work.lock().take() else { return };
        filled.fill(catch_unwind(AssertUnwindSafe(work))).wake();
    });
    let on_thread = run.clone();
    let started = thread::Builder::new().name(name.to_owned()).spawn(move || on_thread()).is_ok();
    poll_fn(move |context| {
        if !started {
            run();
        }
        result
            .poll(context.waker())
            .map(|result| result.unwrap_or_else(|panic| resume_unwind(panic)))
    })
}
