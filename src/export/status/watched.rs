//! The pools that the page follows, and the sample that it takes of them each second.

use std::hash::BuildHasher;
use std::sync::{Arc, Weak};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::history::{History, Moment, Reading};
use crate::scheduler::Scheduler;
use crate::telemetry::live_pools;

const MAX_KEY_BYTES: usize = 64;

pub(super) struct Watcher {
    started: Instant,
    /// Tells the page that the service has restarted.
    pub started_unix_ms: u64,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    pools: Vec<Watched>,
    ever: u64,
}

pub(super) struct Watched {
    /// Names can repeat.
    pub id: u64,
    /// Stands for the pool in a link. It comes from the name, so that the link outlasts a restart.
    pub key: String,
    pub history: History,
    pool: Weak<Scheduler>,
    /// On the pool's own clock.
    read_at: u64,
    is_new: bool,
}

impl Watcher {
    pub fn new() -> Self {
        let started_unix_ms = unix_ms(SystemTime::now());
        Self { started: Instant::now(), started_unix_ms, known: Mutex::default() }
    }

    pub fn now(&self) -> Moment {
        Moment { uptime: self.started.elapsed(), unix_ms: unix_ms(SystemTime::now()) }
    }

    /// Adds a point to each pool's history.
    pub fn sample(&self) {
        self.with_pools(|pools| {
            for (pool, watched) in pools.into_iter().filter(|(_, watched)| !watched.is_new) {
                let reading = self.read(pool, watched.read_at);
                watched.read_at = reading.peaks.until;
                watched.history.push(&reading);
            }
        });
    }

    fn read(&self, pool: &Scheduler, since: u64) -> Reading {
        let cause = pool.diagnosis().cause;
        Reading { at: self.now(), stats: pool.stats(), cause, peaks: pool.peaks_since(since) }
    }

    /// Lends the live pools, by name, and forgets the rest.
    pub fn with_pools<R>(&self, work: impl FnOnce(Vec<(&Scheduler, &mut Watched)>) -> R) -> R {
        // Declared before the guard: the last reference to a pool drops its hooks, which are user code.
        let live: Vec<Arc<Scheduler>>;
        let mut known = self.known.lock();
        live = live_pools();
        let mut before: FxHashMap<_, _> =
            known.pools.drain(..).map(|watched| (watched.pool.as_ptr(), watched)).collect();
        let found = Vec::from_iter(live.iter().map(|pool| before.remove(&Arc::as_ptr(pool))));
        let mut keys = FxHashSet::default();
        if found.iter().any(Option::is_none) {
            keys.extend(found.iter().flatten().map(|watched| watched.key.clone()));
        }
        for (pool, found) in live.iter().zip(found) {
            let watched = match found {
                Some(watched) => Watched { is_new: false, ..watched },
                None => {
                    known.ever += 1;
                    self.start_watching(pool, known.ever, &mut keys)
                }
            };
            known.pools.push(watched);
        }
        work(live.iter().map(|pool| &**pool).zip(&mut known.pools).collect())
    }

    fn start_watching(
        &self,
        pool: &Arc<Scheduler>,
        id: u64,
        keys: &mut FxHashSet<String>,
    ) -> Watched {
        let mut key = key_of(pool.name());
        while !keys.insert(key.clone()) {
            key = format!("{key}.{id}");
        }
        let first = self.read(pool, 0);
        let (history, read_at) = (History::new(&first), first.peaks.until);
        Watched { id, key, history, pool: Arc::downgrade(pool), read_at, is_new: true }
    }
}

/// The name itself if an address can hold it as it is, or else its hash.
fn key_of(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    if name.len() <= MAX_KEY_BYTES && name.bytes().all(is_plain) {
        name.to_owned()
    } else {
        format!("{:x}", FxBuildHasher.hash_one(name))
    }
}

pub(super) fn unix_ms(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
