//! One pool's part of the JSON.

use serde_json::{Map, Value, json};

use super::outcomes::{Outcomes, losses};
use super::watched::{Watched, unix_ms};
use crate::scheduler::Scheduler;
use crate::stats::{RunningTask, Saturation, Stats};

/// The most running tasks, and the most call sites, listed for one pool.
const LISTED: usize = 100;
/// Of a name or a setting.
const MAX_NAME_BYTES: usize = 200;

/// What a row of the table needs.
pub(super) fn summary(pool: &Scheduler, watched: &Watched) -> Value {
    json!({
        "id": watched.id,
        "key": watched.key,
        "name": cut(pool.name()),
        "undeclared": pool.reload_state().is_undeclared,
        "stats": stats_json(&pool.stats()),
        "recent": watched.history.recent_json(),
    })
}

/// The summary and all the rest, with the history later than `after` milliseconds.
pub(super) fn detail(pool: &Scheduler, watched: &Watched, after: Option<u128>) -> Value {
    let config = pool.config();
    let is_stuck =
        |task: &RunningTask| config.stuck_task_threshold.is_some_and(|limit| task.age >= limit);
    let running = pool.running_tasks();
    let listed = running.iter().take(LISTED);
    let settings = config.entries().map(|(key, value)| (key.to_owned(), cut(&value).into()));
    let changed = watched.history.settings_changed();
    merge(
        summary(pool, watched),
        json!({
            "settings": Map::from_iter(settings),
            "settings_changed_unix_ms": changed.map(|at| at.unix_ms),
            "total_running": running.len(),
            "running": Value::from_iter(
                listed.map(|task| merge(task_json(task), json!({ "stuck": is_stuck(task) })))
            ),
            "last_saturation": pool.saturations().last().map(saturation_json),
            "history": watched.history.to_json(after),
        }),
    )
}

pub(super) fn cut_to(text: &str, bytes: usize) -> String {
    let kept = &text[..text.floor_char_boundary(bytes)];
    if kept.len() < text.len() { format!("{kept}…") } else { kept.to_owned() }
}

fn cut(name: &str) -> String {
    cut_to(name, MAX_NAME_BYTES)
}

fn merge(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}

fn stats_json(stats: &Stats) -> Value {
    let losses = losses(stats).map(|(cause, count)| (cause.to_owned(), count.into()));
    let levels = json!({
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
        "lost_by_cause": Map::from_iter(losses),
        "panicked": stats.failed.panicked,
        "spawn_failures": stats.spawn_failures,
    });
    merge(levels, Outcomes::of(stats).counts().into())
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
    let sites = sites.map(|(oldest, tasks)| merge(task_json(oldest), json!({ "tasks": tasks })));
    json!({
        "unix_ms": unix_ms(saturation.at),
        "seconds_ago": saturation.at.elapsed().unwrap_or_default().as_secs_f64(),
        "threads": saturation.threads,
        "queued": saturation.queued,
        "call_sites": Value::from_iter(sites),
    })
}
