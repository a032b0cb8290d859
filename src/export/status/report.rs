//! The JSON behind the page. `page.js` declares the same shapes.

use std::sync::{Arc, Weak};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};

use super::history::History;
use crate::scheduler::Scheduler;
use crate::stats::{RunningTask, Saturation, Stats};
use crate::telemetry::live_pools;

/// The most running tasks, and the most call sites, listed for one pool.
const LISTED: usize = 100;
/// In one report. The others are reached with an offset.
const MAX_POOLS: usize = 50;
/// Of a name or a setting.
const MAX_TEXT_BYTES: usize = 200;

pub(super) struct Status {
    started: Instant,
    /// Tells the page that the service has restarted.
    started_unix_ms: u128,
    watched: Mutex<Watched>,
}

#[derive(Default)]
struct Watched {
    pools: Vec<WatchedPool>,
    ever: u64,
}

struct WatchedPool {
    /// Names can repeat.
    id: u64,
    pool: Weak<Scheduler>,
    history: History,
}

impl Status {
    pub fn new() -> Self {
        let started_unix_ms =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        Self { started: Instant::now(), started_unix_ms, watched: Mutex::default() }
    }

    /// Adds a point to each pool's history.
    pub fn sample(&self) {
        self.each_pool(|pool, watched, is_new| {
            if !is_new {
                watched.history.push(self.started.elapsed(), &pool.stats());
            }
        });
    }

    /// The pools from `offset` on, each with the part of its history later than `after` milliseconds.
    pub fn report(&self, offset: usize, after: Option<u128>) -> Value {
        let (mut pools, mut total) = (Vec::new(), 0);
        self.each_pool(|pool, watched, _| {
            total += 1;
            if total <= offset || pools.len() == MAX_POOLS {
                return;
            }
            let config = pool.config();
            let is_stuck = |task: &RunningTask| {
                config.stuck_task_threshold.is_some_and(|limit| task.age >= limit)
            };
            let running = pool.running_tasks();
            let running = running
                .iter()
                .take(LISTED)
                .map(|task| with(task_json(task), "stuck", is_stuck(task)));
            let settings: Map<_, _> = config
                .entries()
                .into_iter()
                .map(|(key, value)| (key.to_owned(), cut(&value).into()))
                .collect();
            pools.push(json!({
                "id": watched.id,
                "name": cut(pool.name()),
                "settings": settings,
                "stats": stats_json(&pool.stats()),
                "running": running.collect::<Value>(),
                "last_saturation": pool.saturations().last().map(saturation_json),
                "history": watched.history.to_json(after),
            }));
        });
        json!({
            "started_unix_ms": self.started_unix_ms,
            "uptime_ms": self.started.elapsed().as_millis(),
            "total_pools": total,
            "pools_per_page": MAX_POOLS,
            "pools": pools,
        })
    }

    /// Visits the live pools, by name, saying which are seen for the first time, and forgets the rest.
    fn each_pool(&self, mut visit: impl FnMut(&Scheduler, &mut WatchedPool, bool)) {
        let mut watched = self.watched.lock();
        let mut known: FxHashMap<_, _> =
            watched.pools.drain(..).map(|watched| (watched.pool.as_ptr(), watched)).collect();
        for pool in live_pools() {
            let found = known.remove(&Arc::as_ptr(&pool));
            let is_new = found.is_none();
            let mut entry = found.unwrap_or_else(|| {
                watched.ever += 1;
                let history = History::new(self.started.elapsed(), &pool.stats());
                WatchedPool { id: watched.ever, pool: Arc::downgrade(&pool), history }
            });
            visit(&pool, &mut entry, is_new);
            watched.pools.push(entry);
        }
    }
}

fn cut(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    if kept.len() < text.len() { format!("{kept}…") } else { kept.to_owned() }
}

fn with(mut object: Value, key: &str, value: impl Into<Value>) -> Value {
    object[key] = value.into();
    object
}

fn stats_json(stats: &Stats) -> Value {
    json!({
        "state": stats.state.as_str(),
        "threads": stats.threads,
        "spare_threads": stats.spare_threads,
        "active": stats.active,
        "core_threads": stats.core_threads,
        "max_threads": stats.max_threads,
        "queued": stats.queued,
        "queue_capacity": stats.queue_capacity.limit(),
        "peak_queued": stats.peak_queued,
        "oldest_queued_seconds": stats.oldest_queued.as_secs_f64(),
        "blocked_submitters": stats.blocked_submitters,
        "stuck": stats.stuck,
        "utilization": stats.utilization(),
        "accepted": stats.accepted,
        "completed": stats.completed,
        "rejected": stats.rejected.total(),
        "dropped": stats.dropped.total(),
        "failed": stats.failed.total(),
    })
}

fn task_json(task: &RunningTask) -> Value {
    json!({
        "name": task.name.as_deref().map(cut),
        "location": task.location.to_string(),
        "age_seconds": task.age.as_secs_f64(),
        "thread": cut(&task.thread),
        "trace_id": task.trace_id,
    })
}

fn saturation_json(saturation: &Saturation) -> Value {
    let sites = saturation.by_call_site().into_iter().take(LISTED);
    json!({
        "seconds_ago": saturation.at.elapsed().unwrap_or_default().as_secs_f64(),
        "threads": saturation.threads,
        "queued": saturation.queued,
        "call_sites": sites.map(|(oldest, tasks)| with(task_json(oldest), "tasks", tasks)).collect::<Value>(),
    })
}
