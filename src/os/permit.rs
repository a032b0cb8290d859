//! Keeps the threads of all pools together below what `tracing` can serve.

use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The registry of `tracing-subscriber` serves 4,096 threads, or 128 on a 32-bit system, and after one
/// more it panics in any thread. The rest are left for the program's other threads.
const MAX_THREADS: usize = if usize::BITS == 64 { 3_840 } else { 96 };

static THREADS: AtomicUsize = AtomicUsize::new(0);

/// Counts one thread until it is dropped.
pub(crate) struct ThreadPermit(());

impl ThreadPermit {
    pub fn new(has_subscriber: bool) -> io::Result<Self> {
        let (others, permit) = (THREADS.fetch_add(1, Relaxed), Self(()));
        if has_subscriber && others >= MAX_THREADS {
            return Err(io::Error::other(format!(
                "the process's pools have {MAX_THREADS} threads, and a tracing subscriber cannot serve more"
            )));
        }
        Ok(permit)
    }
}

impl Drop for ThreadPermit {
    fn drop(&mut self) {
        THREADS.fetch_sub(1, Relaxed);
    }
}
