//! The real primitives.

pub(crate) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
pub(crate) use std::{thread, thread_local};

pub(crate) use parking_lot::{Mutex, MutexGuard};

pub(crate) fn has_finished(thread: &thread::JoinHandle<()>) -> bool {
    thread.is_finished()
}
