//! Everything that a pool logs. A subscriber is user code, so none of this runs under a lock.

use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use tracing::{Level, error, info, warn};

use crate::config::PoolConfig;
use crate::log::emit;
use crate::stats::{PoolState, Rejections, RunningTask, Saturation};
use crate::sync::contain;
use crate::task::{FailureCause, TaskFailure, has_subscriber};

const TARGET: &str = "crewpool";
const MAX_CALL_SITES: usize = 5;

fn to_stderr(message: fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "crewpool: {message}");
}

/// Logs from the background thread, and lends `write` the pool's name.
fn about(pool: &Arc<str>, write: impl FnOnce(&str) + Send + 'static) {
    let pool = pool.clone();
    emit(move || write(&pool));
}

pub(super) fn state_changed(
    pool: &Arc<str>,
    from: PoolState,
    to: PoolState,
    queued: usize,
    active: usize,
) {
    about(
        pool,
        move |pool| info!(target: TARGET, pool, %from, %to, queued, active, "pool changed state"),
    );
}

pub(super) fn reconfigured(pool: &Arc<str>, old: &PoolConfig, new: &PoolConfig) {
    for ((setting, old), (_, new)) in old.entries().into_iter().zip(new.entries()) {
        if old != new {
            about(
                pool,
                move |pool| info!(target: TARGET, pool, setting, %old, %new, "pool reconfigured"),
            );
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
    about(pool, move |pool| error!(target: TARGET, pool, %error, "could not start a thread"));
}

pub(super) fn saturated(pool: &Arc<str>, saturation: Saturation) {
    about(pool, move |pool| {
        let Saturation { threads, queued, .. } = saturation;
        warn!(target: TARGET, pool, threads, queued, held_by = %call_sites(&saturation), "pool saturated");
    });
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
    about(pool, move |pool| {
        let since =
            |count: fn(&Rejections) -> u64| Some(count(&total) - count(&before)).filter(|&n| n > 0);
        warn!(
            target: TARGET,
            pool,
            refused = since(Rejections::refused),
            discarded = since(Rejections::discarded),
            displaced_another = since(Rejections::displaced_another),
            ran_on_caller = since(Rejections::ran_on_caller),
            waited = since(Rejections::waited),
            handled = since(Rejections::handled),
            "submissions found no room"
        );
    });
}

fn about_running(pool: &Arc<str>, running: RunningTask, message: &'static str) {
    about(pool, move |pool| {
        let RunningTask { name, location, age, thread, trace_id, .. } = running;
        let (task, thread) = (name.as_deref(), &*thread);
        warn!(target: TARGET, pool, task, %location, ?age, thread, trace_id, "{message}");
    });
}

pub(super) fn stuck(pool: &Arc<str>, task: RunningTask) {
    about_running(pool, task, "task is still running past stuck_task_threshold");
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
    about(pool, move |pool| {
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
    about(
        pool,
        move |pool| warn!(target: TARGET, pool, tasks, "queued tasks handed back without running"),
    );
}

pub(super) fn still_draining(
    pool: &Arc<str>,
    queued: usize,
    active: usize,
    oldest: Option<RunningTask>,
) {
    about(pool, move |pool| {
        let oldest = oldest.map(tracing::field::display);
        info!(target: TARGET, pool, queued, active, oldest, "waiting for the pool to drain");
    });
}

pub(super) struct CloseSummary {
    pub terminated: bool,
    pub waited: Duration,
    pub completed: u64,
    pub drained: u64,
    pub unstarted: usize,
    pub still_running: usize,
}

pub(super) fn closed(pool: &Arc<str>, summary: CloseSummary) {
    about(pool, move |pool| {
        let CloseSummary { terminated, waited, completed, drained, unstarted, still_running } =
            summary;
        info!(target: TARGET, pool, terminated, ?waited, completed, drained, unstarted, still_running, "pool closed");
    });
}
