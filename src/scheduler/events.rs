//! Everything that a pool logs. A subscriber is user code, so none of this runs under a lock.

use std::io::{self, Write};

use tracing::{error, info, warn};

use super::lifecycle::Closed;
use crate::config::PoolConfig;
use crate::stats::{PoolState, Rejections, RunningTask, Saturation, Stats};
use crate::sync::contain;
use crate::task::{FailureCause, TaskFailure, Trace};

const TARGET: &str = "crewpool";
const MOST_CALL_SITES: usize = 5;

pub(super) fn state_changed(
    pool: &str,
    from: PoolState,
    to: PoolState,
    queued: usize,
    active: usize,
) {
    contain(|| info!(target: TARGET, pool, %from, %to, queued, active, "pool changed state"));
}

pub(super) fn reconfigured(pool: &str, old: &PoolConfig, new: &PoolConfig) {
    for ((setting, old), (_, new)) in old.entries().into_iter().zip(new.entries()) {
        if old != new {
            contain(|| info!(target: TARGET, pool, setting, %old, %new, "pool reconfigured"));
        }
    }
}

pub(super) fn failed(failure: &TaskFailure) {
    let TaskFailure { task, cause, message, .. } = failure;
    let (pool, location) = (&*task.pool, task.location);
    let cause_label = if *cause == FailureCause::Panic { "panic" } else { "error" };
    contain(|| {
        error!(target: TARGET, pool, task = task.name.as_deref(), %location, cause = cause_label, error = message, "task failed");
    });
    // The panic hook prints a panic. An `Err` has nothing else to show it.
    if *cause == FailureCause::Error && !Trace::is_wanted() {
        let _ = writeln!(io::stderr(), "crewpool: {task} failed: {message:?}");
    }
}

pub(super) fn spawn_failed(pool: &str, error: &io::Error) {
    contain(|| error!(target: TARGET, pool, %error, "could not start a thread"));
}

pub(super) fn saturated(pool: &str, saturation: &Saturation) {
    let Saturation { threads, queued, .. } = saturation;
    contain(
        || warn!(target: TARGET, pool, threads, queued, held_by = %call_sites(saturation), "pool saturated"),
    );
}

fn call_sites(saturation: &Saturation) -> String {
    let sites = saturation.by_call_site().into_iter().take(MOST_CALL_SITES);
    let sites = sites.map(|(oldest, count)| {
        let name = oldest.name.as_ref().map(|name| format!(" {name:?}")).unwrap_or_default();
        format!("{count} x{name} from {} (oldest {:.1?})", oldest.location, oldest.age)
    });
    sites.collect::<Vec<_>>().join("; ")
}

pub(super) fn rejections(pool: &str, before: &Rejections, total: &Rejections) {
    let since =
        |count: fn(&Rejections) -> u64| Some(count(total) - count(before)).filter(|&n| n > 0);
    contain(|| {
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

fn about_running(pool: &str, running: &RunningTask, message: &str) {
    let RunningTask { name, location, age, thread, trace_id, .. } = running;
    let (task, thread) = (name.as_deref(), &**thread);
    contain(|| warn!(target: TARGET, pool, task, %location, ?age, thread, trace_id, "{message}"));
}

pub(super) fn stuck(pool: &str, task: &RunningTask) {
    about_running(pool, task, "task is still running past stuck_task_threshold");
}

pub(super) fn abandoned(pool: &str, task: &RunningTask) {
    about_running(pool, task, "task abandoned at await_termination_timeout");
}

pub(super) fn handed_back(pool: &str, tasks: usize) {
    contain(|| warn!(target: TARGET, pool, tasks, "queued tasks handed back without running"));
}

pub(super) fn still_draining(pool: &str, stats: &Stats, running: &[RunningTask]) {
    let (queued, active) = (stats.queued, stats.active);
    let oldest = running.first().map(tracing::field::display);
    contain(
        || info!(target: TARGET, pool, queued, active, oldest, "waiting for the pool to drain"),
    );
}

pub(super) fn closed(pool: &str, closed: &Closed) {
    let Closed { terminated, waited, completed, drained, .. } = closed;
    let (unstarted, still_running) = (closed.unstarted.len(), closed.still_running.len());
    contain(|| {
        info!(target: TARGET, pool, terminated, ?waited, completed, drained, unstarted, still_running, "pool closed");
    });
}
