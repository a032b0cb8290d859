//! Everything that a pool logs. A subscriber is user code, so none of this runs under a lock.

use std::fmt;
use std::io::{self, Write};
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use tracing::field::display;
use tracing::{Level, debug, error, info, warn};

use crate::config::PoolConfig;
use crate::diagnosis::look_closer;
use crate::log::emit;
use crate::stats::{Cause, Diagnosis, PoolState, Rejections, RunningTask, Saturation, Stats};
use crate::sync::contain;
use crate::task::{FailureCause, Job, TaskFailure, TaskInfo, has_subscriber};

const TARGET: &str = "crewpool";
const MAX_CALL_SITES: usize = 5;

fn to_stderr(message: fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "crewpool: {message}");
}

/// Logs an event about a pool from the background thread, which also evaluates its fields.
macro_rules! log {
    ($level:ident, $pool:expr, $($fields:tt)*) => {{
        let pool = $pool.clone();
        emit(move || $level!(target: TARGET, pool = &*pool, $($fields)*));
    }};
}

pub(super) fn state_changed(
    pool: &Arc<str>,
    from: PoolState,
    to: PoolState,
    queued: usize,
    active: usize,
) {
    log!(info, pool, %from, %to, queued, active, "pool changed state");
}

pub(super) fn reconfigured(pool: &Arc<str>, old: &PoolConfig, new: &PoolConfig) {
    for ((setting, old), (_, new)) in old.entries().into_iter().zip(new.entries()) {
        if old != new {
            log!(info, pool, setting, %old, %new, "pool reconfigured");
        }
    }
}

fn cause_label(cause: FailureCause) -> &'static str {
    if cause == FailureCause::Panic { "panic" } else { "error" }
}

/// The panic hook prints a panic. With no subscriber, an `Err` has nothing else to show it.
fn needs_stderr(cause: FailureCause) -> bool {
    cause == FailureCause::Error && !has_subscriber()
}

/// Logged on the calling thread, so that the line is inside the task's span.
pub(super) fn failed(failure: &TaskFailure) {
    let TaskFailure { task, cause, message, .. } = failure;
    let (pool, location) = (&*task.pool, task.location);
    contain(|| {
        error!(target: TARGET, pool, task = task.name.as_deref(), %location, cause = cause_label(*cause), error = message, "task failed");
    });
    if needs_stderr(*cause) {
        to_stderr(format_args!("{task} failed: {message:?}"));
    }
}

/// Also logged on the calling thread.
pub(super) fn attempt_failed(task: &TaskInfo, error: &str) {
    let (pool, location) = (&*task.pool, task.location);
    contain(
        || debug!(target: TARGET, pool, task = task.name.as_deref(), %location, error, "attempt failed"),
    );
}

pub(super) fn more_failed(count: u64, latest: TaskFailure) {
    emit(move || {
        let TaskFailure { task, cause, message, .. } = latest;
        let (pool, location) = (&*task.pool, task.location);
        error!(target: TARGET, pool, count, task = task.name.as_deref(), %location, cause = cause_label(cause), latest_error = message, "more tasks failed");
        if needs_stderr(cause) {
            to_stderr(format_args!(
                "{count} more tasks failed; the latest was {task}: {message:?}"
            ));
        }
    });
}

pub(super) fn spawn_failed(pool: &Arc<str>, error: &io::Error) {
    let error = error.to_string();
    log!(error, pool, %error, "could not start a thread");
}

pub(super) fn state_failed(pool: &Arc<str>, error: String, dropped_tasks: usize) {
    let dropped_tasks = (dropped_tasks > 0).then_some(dropped_tasks);
    log!(error, pool, error, dropped_tasks, "could not make a worker's state");
}

pub(super) fn saturated(pool: &Arc<str>, saturation: Saturation, diagnosis: Diagnosis) {
    let Saturation { threads, queued, .. } = saturation;
    log!(warn, pool, threads, queued, held_by = %call_sites(&saturation), cause = diagnosis.cause.as_str(), evidence = diagnosis.evidence, advice = diagnosis.advice, "pool saturated");
}

pub(super) fn diagnosed(pool: &Arc<str>, was: Cause, diagnosis: Arc<Diagnosis>) {
    if diagnosis.cause == Cause::Healthy {
        return log!(info, pool, was = was.as_str(), "pool is healthy again");
    }
    log!(
        warn,
        pool,
        cause = diagnosis.cause.as_str(),
        evidence = diagnosis.evidence,
        task = diagnosis.culprit.as_ref().and_then(|it| it.name.as_deref()),
        location = diagnosis.culprit.as_ref().map(|it| display(it.location)),
        advice = diagnosis.advice,
        "pool is slow"
    );
}

fn call_sites(saturation: &Saturation) -> String {
    let sites = saturation.by_call_site().into_iter().take(MAX_CALL_SITES);
    let sites = sites.map(|(oldest, count)| {
        let name = oldest.name.as_ref().map(|name| format!(" {name:?}")).unwrap_or_default();
        format!("{count} x{name} from {} (oldest {:.1?})", oldest.location, oldest.age)
    });
    sites.collect::<Vec<_>>().join("; ")
}

pub(super) fn rejections(pool: &Arc<str>, before: Rejections, total: Rejections) {
    let since = move |count: fn(&Rejections) -> u64| {
        Some(count(&total) - count(&before)).filter(|&n| n > 0)
    };
    log!(
        warn,
        pool,
        refused = since(Rejections::refused),
        discarded = since(Rejections::discarded),
        displaced_another = since(Rejections::displaced_another),
        ran_on_caller = since(Rejections::ran_on_caller),
        waited = since(Rejections::waited),
        handled = since(Rejections::handled),
        "submissions found no room"
    );
}

fn about_running(pool: &Arc<str>, running: RunningTask, message: &'static str) {
    let RunningTask { name, location, age, thread, trace_id, activity, .. } = running;
    let activity = activity.map(|activity| activity.to_string());
    log!(warn, pool, task = name.as_deref(), %location, ?age, thread = &*thread, activity, trace_id, "{message}");
}

pub(super) fn stuck(pool: &Arc<str>, mut tasks: Vec<RunningTask>) {
    look_closer(&mut tasks);
    for task in tasks {
        about_running(pool, task, "task is still running past stuck_task_threshold");
    }
}

pub(super) fn abandoned(pool: &Arc<str>, task: RunningTask, has_timeout: bool) {
    let message = match has_timeout {
        true => "task abandoned at await_termination_timeout",
        false => "task abandoned, since the pool had stopped making progress",
    };
    about_running(pool, task, message);
}

/// At exit, or in a drop during a panic, nobody reads a report. If no log shows it, stderr must.
pub(super) fn left_unfinished(pool: &Arc<str>, running: Vec<RunningTask>, unstarted: usize) {
    let pool = pool.clone();
    emit(move || {
        if !tracing::enabled!(target: TARGET, Level::WARN) {
            running
                .iter()
                .for_each(|task| to_stderr(format_args!("pool {pool:?} abandoned {task}")));
            if unstarted > 0 {
                to_stderr(format_args!("pool {pool:?} never started {unstarted} queued tasks"));
            }
        }
    });
}

pub(super) fn handed_back(pool: &Arc<str>, tasks: usize) {
    log!(warn, pool, tasks, "queued tasks handed back without running");
}

pub(super) fn not_due(pool: &Arc<str>, tasks: usize, first: &'static Location<'static>) {
    log!(warn, pool, tasks, %first, "delayed tasks will not run, since they were not yet due");
}

/// Like `left_unfinished`.
pub(super) fn left_not_due(pool: &Arc<str>, tasks: usize) {
    let pool = pool.clone();
    emit(move || {
        if !tracing::enabled!(target: TARGET, Level::WARN) {
            to_stderr(format_args!("pool {pool:?} dropped {tasks} tasks that were not yet due"));
        }
    });
}

pub(super) fn still_draining(pool: &Arc<str>, stats: &Stats, oldest: Option<RunningTask>) {
    let (queued, active, oldest) = (stats.queued, stats.active, oldest.map(display));
    log!(info, pool, queued, active, oldest, "waiting for the pool to drain");
}

/// What `close` found, for its log line and its report.
pub(crate) struct Closed {
    pub terminated: bool,
    pub waited: Duration,
    pub completed: u64,
    pub drained: u64,
    pub unstarted: Vec<Job>,
    pub still_running: Vec<RunningTask>,
}

pub(super) fn closed(pool: &Arc<str>, closed: &Closed) {
    let Closed { terminated, waited, completed, drained, .. } = *closed;
    let (unstarted, still_running) = (closed.unstarted.len(), closed.still_running.len());
    log!(
        info,
        pool,
        terminated,
        ?waited,
        completed,
        drained,
        unstarted,
        still_running,
        "pool closed"
    );
}
