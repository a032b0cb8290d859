//! The process's pools, grouped by name. No user code runs under these locks.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::pool::{Borrowed, Pool};
use super::reading::{Reading, Totals};
use crate::scheduler::Scheduler;

/// How many names keep their counts, for a late scrape or recorder, once their pools are gone.
const MAX_CLOSED_NAMES: usize = 64;
/// How long other threads leave a finished pool for its own thread's local recorder to read.
const LOCAL_GRACE: Duration = Duration::from_secs(1);

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { names: BTreeMap::new(), closed: VecDeque::new(), pools_built: 0 });

struct Registry {
    names: BTreeMap<Arc<str>, Group>,
    /// The names whose last pool has gone, oldest first. Some may have a new pool.
    closed: VecDeque<Arc<str>>,
    pools_built: u64,
}

/// The pools of one name.
#[derive(Clone)]
pub(super) struct Group(Arc<Mutex<Members>>);

struct Members {
    /// Oldest first.
    pools: Vec<Member>,
    totals: Totals,
}

struct Member {
    id: u64,
    pool: Pool,
    /// The thread that built it, if that thread had a local recorder.
    local_to: Option<ThreadId>,
    seen_finished: Option<Instant>,
}

impl Member {
    fn is_visible(&self) -> bool {
        self.local_to.is_none_or(|thread| thread == thread::current().id())
    }

    fn can_retire(&mut self) -> bool {
        self.pool.is_gone()
            && (self.is_visible()
                || self.seen_finished.get_or_insert_with(Instant::now).elapsed() > LOCAL_GRACE)
    }
}

pub(super) fn add(pool: &Arc<Scheduler>, local_to: Option<ThreadId>) {
    let mut registry = REGISTRY.lock();
    registry.pools_built += 1;
    let (id, name) = (registry.pools_built, pool.name());
    let group = registry.names.entry(name.clone()).or_insert_with(|| {
        let totals = Totals::new(id, name.clone());
        Group(Arc::new(Mutex::new(Members { pools: Vec::new(), totals })))
    });
    group.0.lock().pools.push(Member { id, pool: Pool::new(pool), local_to, seen_finished: None });
}

pub(super) fn group(name: &str) -> Option<Group> {
    REGISTRY.lock().names.get(name).cloned()
}

/// By name.
pub(super) fn groups() -> Vec<Group> {
    REGISTRY.lock().names.values().cloned().collect()
}

pub(super) fn read_all() -> Vec<Reading> {
    groups().iter().map(Group::read).collect()
}

/// Each pool on its own, leaving out those that belong to another thread's local recorder.
pub(super) fn read_for_this_thread() -> Vec<Reading> {
    let mut readings = Vec::new();
    for group in groups() {
        group.locked(|Members { pools, totals }, borrowed| {
            for member in pools.iter_mut().filter(|member| member.is_visible()) {
                let mut own = Totals::new(member.id, totals.name().clone());
                readings.push(own.read(&[member.pool.snapshot(borrowed)]));
            }
        });
    }
    readings
}

/// By name, then by age. A terminated pool is listed for as long as anyone holds it.
#[cfg(feature = "tower")]
pub(crate) fn live_pools() -> Vec<Arc<Scheduler>> {
    let mut pools = Vec::new();
    for group in groups() {
        pools.extend(group.0.lock().pools.iter().filter_map(|member| member.pool.upgrade()));
    }
    pools
}

impl Group {
    pub fn len(&self) -> usize {
        self.0.lock().pools.len()
    }

    fn locked<R>(&self, work: impl FnOnce(&mut Members, &mut Borrowed) -> R) -> R {
        let mut borrowed = Borrowed::new();
        let mut members = self.0.lock();
        let result = work(&mut members, &mut borrowed);
        drop(members);
        result
    }

    pub fn read(&self) -> Reading {
        self.locked(|Members { pools, totals }, borrowed| {
            totals.read(&Vec::from_iter(
                pools.iter_mut().map(|member| member.pool.snapshot(borrowed)),
            ))
        })
    }

    pub fn note_final_counts(&self, of: &Arc<Scheduler>) {
        self.locked(|Members { pools, .. }, borrowed| {
            if let Some(member) = pools.iter_mut().rfind(|member| member.pool.is(of)) {
                member.pool.release_if_terminated(borrowed);
            }
        });
    }

    /// Lets go of the terminated pools, and keeps only the counts of those that are then gone.
    pub fn retire_finished(&self) {
        self.locked(|Members { pools, .. }, borrowed| {
            pools.iter_mut().for_each(|member| member.pool.release_if_terminated(borrowed));
        });
        let closed = self.locked(|Members { pools, totals }, borrowed| {
            let had_pools = !pools.is_empty();
            for mut member in pools.extract_if(.., Member::can_retire) {
                totals.retire(member.pool.snapshot(borrowed));
            }
            (had_pools && pools.is_empty()).then(|| totals.name().clone())
        });
        if let Some(name) = closed {
            REGISTRY.lock().note_closed(&name);
        }
    }
}

impl Registry {
    fn note_closed(&mut self, name: &Arc<str>) {
        self.closed.retain(|closed| closed != name);
        self.closed.push_back(name.clone());
        if self.closed.len() > MAX_CLOSED_NAMES
            && let Some(oldest) = self.closed.pop_front()
            && self.names.get(&oldest).is_some_and(|group| group.len() == 0)
        {
            self.names.remove(&oldest);
        }
    }
}
