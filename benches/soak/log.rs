//! A log whose writer can be stalled, as a full pipe stalls it.

use std::io::{self, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::{RwLock, RwLockWriteGuard};
use tracing::Dispatch;

static PIPE: RwLock<()> = RwLock::new(());
static STALLED_WRITES: AtomicU64 = AtomicU64::new(0);

struct Writer;

impl Write for Writer {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        STALLED_WRITES.fetch_add(PIPE.is_locked_exclusive().into(), Relaxed);
        // The thread that has a failure writes that line itself, so it does wait for the log.
        match String::from_utf8_lossy(line).contains("task failed") {
            true => drop(PIPE.try_read_for(Duration::from_millis(200))),
            false => drop(PIPE.read()),
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Logs events only. A subscriber never frees the memory of its spans, which would look like a leak.
pub fn install() {
    let filter = "info,crewpool::task=off";
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(|| Writer).init();
}

/// A subscriber that keeps spans too. Its memory is freed only if every span has been closed.
pub fn with_spans() -> Dispatch {
    tracing_subscriber::fmt().with_writer(|| Writer).into()
}

/// No line is written until the guard is dropped.
pub fn stall() -> RwLockWriteGuard<'static, ()> {
    PIPE.write()
}

pub fn stalled_writes() -> u64 {
    STALLED_WRITES.load(Relaxed)
}
