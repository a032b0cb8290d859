//! One pool's part of the JSON.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::outcomes::{Outcomes, losses};
use super::watched::{Watched, unix_ms};
use crate::scheduler::Scheduler;
use crate::stats::{
    Activity, Diagnosis, GroupStats, RunOutcome, RunningTask, Saturation, ScheduleStats, Stats,
    TimeSplit,
};

/// The most running tasks, schedules or call sites listed for one pool.
const LISTED: usize = 100;
/// Of a name or a setting.
const MAX_NAME_BYTES: usize = 200;
/// Of an error or an explanation.
const MAX_SENTENCE_BYTES: usize = 1000;

/// What a row of the table needs.
pub(super) fn summary(pool: &Scheduler, watched: &Watched) -> Value {
    summary_with(pool, watched, &pool.diagnosis())
}

fn summary_with(pool: &Scheduler, watched: &Watched, diagnosis: &Diagnosis) -> Value {
    json!({
        "id": watched.id,
        "key": watched.key,
        "name": cut(pool.name()),
        "cause": diagnosis.cause.as_str(),
        "undeclared": pool.reload_state().is_undeclared,
        "stats": stats_json(&pool.stats()),
        "recent": watched.history.recent_json(),
    })
}

/// The summary and all the rest, with the history later than `after` milliseconds.
pub(super) fn detail(pool: &Scheduler, watched: &Watched, after: Option<u128>) -> Value {
    let (config, diagnosis) = (pool.config(), pool.diagnosis());
    let is_stuck =
        |task: &RunningTask| config.stuck_task_threshold.is_some_and(|limit| task.age >= limit);
    let running = pool.running_tasks();
    let listed = running.iter().take(LISTED);
    let settings = config.entries().map(|(key, value)| (key.to_owned(), cut(&value).into()));
    let mut schedules = pool.schedules();
    schedules.sort_by_key(|schedule| !schedule.is_failing);
    let changed = watched.history.settings_changed();
    merge(
        summary_with(pool, watched, &diagnosis),
        json!({
            "diagnosis": diagnosis_json(&diagnosis),
            "groups": Value::from_iter(pool.groups().iter().map(group_json)),
            "settings": Map::from_iter(settings),
            "settings_changed_unix_ms": changed.map(|at| at.unix_ms),
            "total_running": running.len(),
            "running": Value::from_iter(
                listed.map(|task| merge(task_json(task), json!({ "stuck": is_stuck(task) })))
            ),
            "schedules": Value::from_iter(schedules.iter().take(LISTED).map(schedule_json)),
            "last_saturation": pool.saturations().last().map(saturation_json),
            "history": watched.history.to_json(after),
        }),
    )
}

fn cut_to(text: &str, bytes: usize) -> String {
    let kept = &text[..text.floor_char_boundary(bytes)];
    if kept.len() < text.len() { format!("{kept}…") } else { kept.to_owned() }
}

fn cut(name: &str) -> String {
    cut_to(name, MAX_NAME_BYTES)
}

pub(super) fn cut_sentence(text: &str) -> String {
    cut_to(text, MAX_SENTENCE_BYTES)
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
        "limit": stats.auto_size.then_some(stats.limit),
        "limit_reason": stats.auto_size.then(|| stats.limit_reason.as_str()),
        "queued": stats.queued,
        "queue_capacity": stats.queue_capacity.limit(),
        "peak_queued": stats.peak_queued,
        "oldest_queued_seconds": stats.oldest_queued.as_secs_f64(),
        "permits": stats.permits,
        "blocked_submitters": stats.blocked_submitters,
        "delayed": stats.delayed,
        "overdue": stats.overdue,
        "schedules": stats.schedules,
        "failing_schedules": stats.failing_schedules,
        "stuck": stats.stuck,
        "utilization": stats.utilization(),
        "accepted": stats.accepted,
        "shared_items": stats.shared_items,
        "lost_by_cause": Map::from_iter(losses),
        "active_groups": stats.active_groups,
        "threads_without_state": stats.threads_without_state,
        "worker_state_failures": stats.worker_state_failures,
        "retries": stats.retries,
        "panicked": stats.failed.panicked,
        "spawn_failures": stats.spawn_failures,
    });
    merge(levels, Outcomes::of(stats).counts().into())
}

fn diagnosis_json(diagnosis: &Diagnosis) -> Value {
    let Diagnosis { culprit, cpu, time_by_task, .. } = diagnosis;
    let by_task = time_by_task.iter().take(LISTED);
    json!({
        "evidence": cut_sentence(&diagnosis.evidence),
        "advice": diagnosis.advice.as_deref().map(cut_sentence),
        "culprit": culprit.as_ref().map(|culprit| json!({
            "name": culprit.name.as_deref().map(cut),
            "location": culprit.location.to_string(),
        })),
        "group": diagnosis.group.as_deref().map(cut),
        "suggested_max_threads": diagnosis.suggested_max_threads,
        "window_seconds": diagnosis.window.as_secs_f64(),
        "time": time_json(&diagnosis.time),
        "time_by_task": Value::from_iter(
            by_task.map(|(task, time)| json!({ "task": cut(task), "time": time_json(time) }))
        ),
        "cpu": { "cores": cpu.cores, "used": cpu.used, "throttled": cpu.throttled },
    })
}

fn time_json(time: &TimeSplit) -> Value {
    Activity::ALL.iter().map(|&it| (it.as_str(), time.of(it).as_secs_f64())).collect()
}

fn group_json(group: &GroupStats) -> Value {
    json!({
        "name": cut(&group.name),
        "weight": group.weight,
        "running": group.running,
        "queued": group.queued,
        "share": group.share,
    })
}

fn task_json(task: &RunningTask) -> Value {
    json!({
        "name": task.name.as_deref().map(cut),
        "location": task.location.to_string(),
        "age_seconds": task.age.as_secs_f64(),
        "thread": cut(&task.thread),
        "trace_id": task.trace_id,
        "activity": task.activity.as_ref().map(|activity| json!({
            "kind": activity.kind.as_str(),
            "detail": cut(&activity.detail),
            "lasted_seconds": activity.lasted.as_secs_f64(),
        })),
    })
}

fn schedule_json(schedule: &ScheduleStats) -> Value {
    let seconds = |time: Option<Duration>| time.map(|time| time.as_secs_f64());
    let (outcome, ago) = schedule.last_run.unzip();
    json!({
        "name": schedule.name.as_deref().map(cut),
        "location": schedule.location.to_string(),
        "period_seconds": schedule.period.as_secs_f64(),
        "runs": schedule.runs,
        "skipped": schedule.skipped,
        "last_outcome": outcome.map(RunOutcome::as_str),
        "last_run_seconds_ago": seconds(ago),
        "last_success_seconds_ago": seconds(schedule.last_success),
        "next_run_seconds": seconds(schedule.next_run),
        "failing": schedule.is_failing,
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
