//! Tasks that use their worker's state, which now and then cannot be made.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, ThreadId};

use super::{Load, ROUND};

/// One try in this many fails. That is too seldom for the pool to give up on any task.
const FAILS_EVERY: u64 = 200;

static TRIES: AtomicU64 = AtomicU64::new(0);
static DROPPED: AtomicU64 = AtomicU64::new(0);

pub struct Connection {
    thread: ThreadId,
    /// A task that panics leaves this set.
    is_in_use: bool,
}

impl Connection {
    pub fn open() -> Result<Self, &'static str> {
        match (TRIES.fetch_add(1, SeqCst) + 1) % FAILS_EVERY {
            0 => Err("on purpose"),
            _ => Ok(Self { thread: thread::current().id(), is_in_use: false }),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        assert_eq!(self.thread, thread::current().id(), "a state was dropped on another thread");
        DROPPED.fetch_add(1, SeqCst);
    }
}

pub fn failures() -> u64 {
    TRIES.load(SeqCst) / FAILS_EVERY
}

/// The states that have been made and not dropped.
pub fn alive() -> u64 {
    TRIES.load(SeqCst) - failures() - DROPPED.load(SeqCst)
}

pub fn with_state(load: &mut Load) {
    let (context, mut handles) = (load.context, Vec::new());
    let pool = load.pools.get_with_state::<Connection>(context.pool.name()).unwrap();
    for _ in 0..ROUND {
        let (id, task) = load.task();
        let submitted = context.describe(pool.task(), &mut load.random).submit(|state| {
            assert_eq!(state.thread, thread::current().id(), "a state moved to another thread");
            assert!(!state.is_in_use, "a state outlived a panic");
            state.is_in_use = true;
            let id = task();
            state.is_in_use = false;
            id
        });
        handles.extend(context.accepted(submitted).map(|handle| (id, handle)));
    }
    context.join_all(handles);
}
