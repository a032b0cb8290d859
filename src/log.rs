//! Writes the crate's own log lines on a background thread, so that a stalled log holds up no pool.

use std::cell::Cell;
use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, dispatcher};

use crate::sync::{contain, dispose};

/// Lines past this many are dropped, and counted in a line of their own.
const MAX_PENDING: usize = 4096;
/// A log that has taken this long over one line is stalled, and nobody waits for it.
const STALLED_AFTER: Duration = Duration::from_millis(250);
const MAX_FLUSH: Duration = Duration::from_secs(2);

static LOG: Mutex<Log> = Mutex::new(Log {
    pending: VecDeque::new(),
    queued: 0,
    written: 0,
    lost: 0,
    writing_since: None,
    has_thread: false,
});
static CHANGED: Condvar = Condvar::new();

thread_local! {
    static IS_WRITER: Cell<bool> = const { Cell::new(false) };
}

struct Log {
    pending: VecDeque<Line>,
    queued: u64,
    written: u64,
    lost: u64,
    writing_since: Option<Instant>,
    has_thread: bool,
}

struct Line {
    /// The subscriber of the thread that had something to say.
    dispatch: Option<Dispatch>,
    write: Box<dyn FnOnce() + Send>,
}

/// Has `write` log its events soon, to this thread's subscriber. It never waits.
pub(crate) fn emit(write: impl FnOnce() + Send + 'static) {
    let dispatch = dispatcher::get_default(|current| {
        // Setting a default where there is none would turn off the fallback to the `log` crate.
        (!current.is::<NoSubscriber>()).then(|| current.clone())
    });
    let line = Line { dispatch, write: Box::new(write) };
    if cfg!(crewpool_model) {
        return line.write(0);
    }
    let mut log = LOG.lock();
    if log.pending.len() == MAX_PENDING {
        log.lost += 1;
        return drop(log);
    }
    log.pending.push_back(line);
    log.queued += 1;
    start_thread(&mut log);
    CHANGED.notify_all();
}

/// Waits until the lines emitted so far are written, unless the log is stalled.
pub(crate) fn flush() {
    if cfg!(crewpool_model) || IS_WRITER.get() {
        return;
    }
    let (mut log, began) = (LOG.lock(), Instant::now());
    let last = log.queued;
    let is_stalled = |log: &Log| log.writing_since.is_some_and(|at| at.elapsed() > STALLED_AFTER);
    while log.written < last && log.has_thread && !is_stalled(&log) && began.elapsed() < MAX_FLUSH {
        CHANGED.wait_for(&mut log, STALLED_AFTER / 10);
    }
}

/// Starts the thread ahead of need: the line that says that no thread could be started needs it.
pub(crate) fn prepare() {
    if !cfg!(crewpool_model) {
        start_thread(&mut LOG.lock());
    }
}

fn start_thread(log: &mut Log) {
    let spawn = || thread::Builder::new().name("crewpool-log".into()).spawn(write_lines).is_ok();
    log.has_thread = log.has_thread || spawn();
}

fn write_lines() {
    IS_WRITER.set(true);
    let mut log = LOG.lock();
    loop {
        let Some(line) = log.pending.pop_front() else {
            CHANGED.wait(&mut log);
            continue;
        };
        log.writing_since = Some(Instant::now());
        let lost = std::mem::take(&mut log.lost);
        MutexGuard::unlocked(&mut log, || line.write(lost));
        log.writing_since = None;
        log.written += 1;
        CHANGED.notify_all();
    }
}

impl Line {
    fn write(self, lost: u64) {
        contain(|| {
            let _default = self.dispatch.as_ref().map(dispatcher::set_default);
            if lost > 0 {
                tracing::warn!(target: "crewpool", lost, "log lines were dropped while the log was stalled");
            }
            (self.write)();
        });
        dispose(self.dispatch);
    }
}
