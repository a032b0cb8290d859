//! Sets that are installed for one test each, and which of them a thread belongs to.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, ThreadId};

use parking_lot::RwLock;

use super::handle::Pools;
use crate::task::Runtime;

static ENTRIES: RwLock<Vec<Entry>> = RwLock::new(Vec::new());
/// 0 in a program that installs no such set, which then never takes the lock.
static LAST_ID: AtomicU64 = AtomicU64::new(0);

struct Entry {
    id: u64,
    pools: Pools,
    /// `None` once its guard is dropped. The set's own tasks see it until it has drained.
    test: Option<(ThreadId, Option<Runtime>)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Installation {
    id: u64,
    /// No other thread has installed this set before.
    pub is_first: bool,
}

impl Installation {
    pub fn add(pools: &Pools) -> Self {
        let (id, mut entries) = (LAST_ID.fetch_add(1, Relaxed) + 1, ENTRIES.write());
        let is_first = !entries.iter().any(|entry| Arc::ptr_eq(&entry.pools.set, &pools.set));
        let test = Some((thread::current().id(), Runtime::current()));
        entries.push(Entry { id, pools: pools.clone(), test });
        Self { id, is_first }
    }

    pub fn end_test(self) {
        ENTRIES
            .write()
            .iter_mut()
            .filter(|entry| entry.id == self.id)
            .for_each(|entry| entry.test = None);
    }

    /// The caller holds the set, so this does not drop its last handle under the lock.
    pub fn remove(self) {
        ENTRIES.write().retain(|entry| entry.id != self.id);
    }
}

/// The latest set that this thread installed, or else the one that it works for, or else its runtime's.
#[inline]
pub(super) fn of_this_thread() -> Option<Pools> {
    (LAST_ID.load(Relaxed) > 0).then(find)?
}

fn find() -> Option<Pools> {
    let (entries, this_thread) = (ENTRIES.read(), thread::current().id());
    let by_thread =
        |entry: &&Entry| entry.test.as_ref().is_some_and(|(thread, _)| *thread == this_thread);
    let by_work = |entry: &&Entry| entry.pools.set.roster.read().includes_this_thread();
    let by_runtime = || {
        let runtime = Runtime::current()?;
        let mut found = entries
            .iter()
            .filter(|entry| matches!(&entry.test, Some((_, Some(own))) if own.is(&runtime)));
        // Tests that share a runtime cannot be told apart by it.
        let first = found.next()?;
        found.all(|other| Arc::ptr_eq(&other.pools.set, &first.pools.set)).then_some(first)
    };
    let entry = entries
        .iter()
        .rfind(by_thread)
        .or_else(|| entries.iter().find(by_work))
        .or_else(by_runtime);
    entry.map(|entry| entry.pools.clone())
}
