//! Every metric: its name, its help text and where its value comes from.
//!
//! Each series also carries `name`, the pool's name.

use super::metric::{Emit, Merge, Metric, Source};
use crate::sizing::LimitReason;
use crate::stats::{
    Activity, Cause, Diagnosis, Dropped, Failed, Histogram, PoolState, Stats, TimeSplit,
};

/// An unbounded queue reads as infinite, so that its fill ratio is 0.
fn capacity(stats: &Stats) -> f64 {
    stats.queue_capacity.limit().map_or(f64::INFINITY, |limit| limit as f64)
}

fn total_millis(histogram: &Histogram) -> u64 {
    (histogram.nanos() / 1_000_000) as u64
}

fn by_cause(failed: Failed, emit: Emit<'_, u64>) {
    emit(&[("cause", "panic")], failed.panicked);
    emit(&[("cause", "error")], failed.errored);
}

fn by_reason(dropped: Dropped, emit: Emit<'_, u64>) {
    emit(&[("reason", "cancelled")], dropped.cancelled);
    emit(&[("reason", "evicted")], dropped.evicted);
    emit(&[("reason", "expired")], dropped.expired);
    emit(&[("reason", "shutdown")], dropped.shutdown);
    emit(&[("reason", "no_worker_state")], dropped.no_worker_state);
}

fn by_activity(diagnosis: &Diagnosis, time: &TimeSplit, emit: Emit<'_, f64>) {
    for &activity in Activity::ALL {
        let threads = time.of(activity).as_secs_f64() / diagnosis.window.as_secs_f64().max(1e-9);
        emit(&[("activity", activity.as_str())], threads);
    }
}

pub(crate) static METRICS: &[Metric] = &[
    Metric {
        name: "executor_active_threads",
        help: "Threads running a task.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.active as f64)),
    },
    Metric {
        name: "executor_pool_size_threads",
        help: "Threads alive, spare ones included.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.threads as f64)),
    },
    Metric {
        name: "executor_spare_threads",
        help: "Threads alive that stand in for workers that wait on the pool.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.spare_threads as f64)),
    },
    Metric {
        name: "executor_without_state_threads",
        help: "Threads that have failed to make their worker state, and take no task until they do.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.threads_without_state as f64)),
    },
    Metric {
        name: "executor_pool_core_threads",
        help: "The core_threads setting.",
        source: Source::Gauge(Merge::Size, |s, emit| emit(&[], s.core_threads as f64)),
    },
    Metric {
        name: "executor_pool_max_threads",
        help: "The max_threads setting.",
        source: Source::Gauge(Merge::Size, |s, emit| emit(&[], s.max_threads as f64)),
    },
    Metric {
        name: "executor_pool_limit_threads",
        help: "How many tasks may run at once: max_threads, or what auto_size has chosen.",
        source: Source::Gauge(Merge::Size, |s, emit| emit(&[], s.limit as f64)),
    },
    Metric {
        name: "executor_pool_limit_reason",
        help: "1 for the reason why auto_size last changed the limit; all 0 without auto_size.",
        source: Source::Gauge(Merge::Max, |s, emit| {
            for reason in LimitReason::ALL {
                let is_latest = s.auto_size && s.limit_reason == reason;
                emit(&[("reason", reason.as_str())], f64::from(is_latest));
            }
        }),
    },
    Metric {
        name: "executor_queued_tasks",
        help: "Tasks waiting for a worker or for their key.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.queued as f64)),
    },
    Metric {
        name: "executor_queue_remaining_tasks",
        help: "Queue slots that no task or permit holds; infinite for an unbounded queue.",
        source: Source::Gauge(Merge::Size, |s, emit| {
            emit(&[], s.queue_remaining.map_or(f64::INFINITY, |places| places as f64))
        }),
    },
    Metric {
        name: "executor_queue_capacity_tasks",
        help: "The queue_capacity setting; infinite for an unbounded queue.",
        source: Source::Gauge(Merge::Size, |s, emit| emit(&[], capacity(s))),
    },
    Metric {
        name: "executor_queue_oldest_seconds",
        help: "How long the oldest queued task has waited.",
        source: Source::Gauge(Merge::Max, |s, emit| emit(&[], s.oldest_queued.as_secs_f64())),
    },
    Metric {
        name: "executor_longest_running_seconds",
        help: "How long the oldest running task has run.",
        source: Source::Gauge(Merge::Max, |s, emit| emit(&[], s.longest_running.as_secs_f64())),
    },
    Metric {
        name: "executor_queue_peak_tasks",
        help: "The most tasks queued in the last minute.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.peak_queued as f64)),
    },
    Metric {
        name: "executor_active_peak_threads",
        help: "The most threads active in the last minute.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.peak_active as f64)),
    },
    Metric {
        name: "executor_busy_threads",
        help: "Active threads averaged over the last 15 seconds, counting tasks that still run.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.busy_threads)),
    },
    Metric {
        name: "executor_utilization_ratio",
        help: "Busy threads as a share of the limit, over the last 15 seconds.",
        source: Source::Gauge(Merge::Share, |s, emit| emit(&[], s.utilization())),
    },
    Metric {
        name: "executor_blocked_submitters",
        help: "Threads and futures waiting for room.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.blocked_submitters as f64)),
    },
    Metric {
        name: "executor_held_permits",
        help: "Places that permits hold for tasks that are yet to be submitted.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.permits as f64)),
    },
    Metric {
        name: "executor_delayed_tasks",
        help: "Tasks that wait for their time to come, or then for room in the queue.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.delayed as f64)),
    },
    Metric {
        name: "executor_overdue_tasks",
        help: "Delayed tasks that are due, and wait for room in the queue.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.overdue as f64)),
    },
    Metric {
        name: "executor_schedules",
        help: "Periodic tasks that have not ended.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.schedules as f64)),
    },
    Metric {
        name: "executor_failing_schedules",
        help: "Periodic tasks whose latest run did not succeed, or is long overdue.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.failing_schedules as f64)),
    },
    Metric {
        name: "executor_stuck_tasks",
        help: "Tasks still running past stuck_task_threshold.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.stuck as f64)),
    },
    Metric {
        name: "executor_state",
        help: "Pools of this name in each state; all 0 once terminated.",
        source: Source::Gauge(Merge::Sum, |s, emit| {
            for state in
                [PoolState::Running, PoolState::Paused, PoolState::Draining, PoolState::Stopping]
            {
                emit(&[("state", state.as_str())], f64::from(s.state == state));
            }
        }),
    },
    Metric {
        name: "executor_eager_growth",
        help: "1 if the pool grows to its limit before it queues.",
        source: Source::Gauge(Merge::Max, |s, emit| {
            emit(&[], f64::from(s.eager_growth || s.auto_size))
        }),
    },
    Metric {
        name: "executor_priority_queued_tasks",
        help: "Queued tasks by priority.",
        source: Source::Gauge(Merge::Sum, |s, emit| {
            emit(&[("priority", "high")], s.queued_high as f64);
            emit(&[("priority", "normal")], (s.queued - s.queued_high - s.queued_low) as f64);
            emit(&[("priority", "low")], s.queued_low as f64);
        }),
    },
    Metric {
        name: "executor_key_queued_tasks",
        help: "Queued tasks that wait behind another of the same key.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.queued_behind_key as f64)),
    },
    Metric {
        name: "executor_active_groups",
        help: "Groups with a task queued or running.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.active_groups as f64)),
    },
    Metric {
        name: "executor_active_keys",
        help: "Keys that have a task queued or running.",
        source: Source::Gauge(Merge::Sum, |s, emit| emit(&[], s.active_keys as f64)),
    },
    Metric {
        name: "executor_diagnosis",
        help: "1 for what holds the pool's tasks up, and 0 for the other causes.",
        source: Source::Diagnosis(Merge::Max, |d, emit| {
            for &cause in Cause::ALL {
                emit(&[("cause", cause.as_str())], f64::from(d.cause == cause));
            }
        }),
    },
    Metric {
        name: "executor_suggested_max_threads",
        help: "A max_threads that would keep up; 0 unless raising it would help.",
        source: Source::Diagnosis(Merge::Max, |d, emit| {
            emit(&[], d.suggested_max_threads.unwrap_or(0) as f64)
        }),
    },
    Metric {
        name: "executor_activity_threads",
        help: "Threads in tasks, by what they were doing, averaged over the last 10 seconds.",
        source: Source::Diagnosis(Merge::Sum, |d, emit| by_activity(d, &d.time, emit)),
    },
    Metric {
        name: "executor_task_activity_threads",
        help: "Threads in tasks, by task name and what they were doing, over the last 10 seconds.",
        source: Source::TaskTime(by_activity),
    },
    Metric {
        name: "executor_cpu_cores",
        help: "The CPUs that the process may run on, or its cgroup's quota if that is less.",
        source: Source::Diagnosis(Merge::Max, |d, emit| emit(&[], d.cpu.cores)),
    },
    Metric {
        name: "executor_cpu_throttled_ratio",
        help: "The share of the cgroup's periods in which its quota ran out, while the pool had work.",
        source: Source::Diagnosis(Merge::Max, |d, emit| emit(&[], d.cpu.throttled.unwrap_or(0.0))),
    },
    Metric {
        name: "executor_completed_tasks_total",
        help: "Tasks that a worker ran, failed ones included.",
        source: Source::Counter(|s, emit| emit(&[], s.completed)),
    },
    Metric {
        name: "executor_shared_items_total",
        help: "Items of batches that shared a task with another, and so are not counted as completed.",
        source: Source::Counter(|s, emit| emit(&[], s.shared_items)),
    },
    Metric {
        name: "executor_accepted_tasks_total",
        help: "Tasks accepted.",
        source: Source::Counter(|s, emit| emit(&[], s.accepted)),
    },
    Metric {
        // `policy` is what was done, so every submit that returned an error is under `abort`.
        name: "executor_rejected_tasks_total",
        help: "Submissions that met a full or closed pool, by what was done with them and why.",
        source: Source::Counter(|s, emit| {
            for (policy, reason, count) in s.rejected.by_label() {
                emit(&[("policy", policy), ("reason", reason)], count);
            }
        }),
    },
    Metric {
        name: "executor_failed_tasks_total",
        help: "Tasks that panicked or returned a reported error, wherever they ran.",
        source: Source::Counter(|s, emit| by_cause(s.failed, emit)),
    },
    Metric {
        name: "executor_dropped_tasks_total",
        help: "Tasks that were accepted and never ran.",
        source: Source::Counter(|s, emit| by_reason(s.dropped, emit)),
    },
    Metric {
        name: "executor_task_rejections_total",
        help: "Submissions that met a full or closed pool, by task name.",
        source: Source::TaskCounter(|task, emit| {
            task.rejected.by_policy().for_each(|(policy, n)| emit(&[("policy", policy)], n));
        }),
    },
    Metric {
        name: "executor_task_failures_total",
        help: "Tasks that panicked or returned a reported error, by task name.",
        source: Source::TaskCounter(|task, emit| by_cause(task.failed, emit)),
    },
    Metric {
        name: "executor_task_drops_total",
        help: "Tasks that were accepted and never ran, by task name.",
        source: Source::TaskCounter(|task, emit| by_reason(task.dropped, emit)),
    },
    Metric {
        name: "executor_task_completions_total",
        help: "Tasks that a worker ran, by task name.",
        source: Source::TaskTotal(|task| task.run.count()),
    },
    Metric {
        name: "executor_task_wait_millis_total",
        help: "Milliseconds that completed tasks waited to start, by task name.",
        source: Source::TaskTotal(|task| total_millis(&task.wait)),
    },
    Metric {
        name: "executor_task_run_millis_total",
        help: "Milliseconds that completed tasks ran, by task name.",
        source: Source::TaskTotal(|task| total_millis(&task.run)),
    },
    Metric {
        name: "executor_task_retries_total",
        help: "Failed attempts after which another was planned, by task name.",
        source: Source::TaskCounter(|task, emit| emit(&[], task.retries)),
    },
    Metric {
        name: "executor_task_skipped_runs_total",
        help: "Runs that periodic tasks left out after a stall, by task name.",
        source: Source::TaskCounter(|task, emit| emit(&[], task.skipped_runs)),
    },
    Metric {
        name: "executor_cancelled_running_tasks_total",
        help: "Tasks that were cancelled while they ran.",
        source: Source::Counter(|s, emit| emit(&[], s.cancelled_running)),
    },
    Metric {
        name: "executor_abandoned_tasks_total",
        help: "Tasks still running when close ran out of time.",
        source: Source::Counter(|s, emit| emit(&[], s.abandoned)),
    },
    Metric {
        name: "executor_started_threads_total",
        help: "Threads started.",
        source: Source::Counter(|s, emit| emit(&[], s.threads_started)),
    },
    Metric {
        name: "executor_spawn_failures_total",
        help: "Threads that could not be started.",
        source: Source::Counter(|s, emit| emit(&[], s.spawn_failures)),
    },
    Metric {
        name: "executor_worker_state_failures_total",
        help: "Tries to make a worker's state that failed.",
        source: Source::Counter(|s, emit| emit(&[], s.worker_state_failures)),
    },
    Metric {
        name: "executor_reconfigurations_total",
        help: "Changes of the pool's settings.",
        source: Source::Counter(|s, emit| emit(&[], s.reconfigurations)),
    },
    Metric {
        name: "executor_config_reloads_total",
        help: "Reloads of the file that configures the pool.",
        source: Source::Counter(|s, emit| {
            emit(&[("result", "success")], s.reloads_applied);
            emit(&[("result", "failure")], s.reloads_failed);
        }),
    },
    Metric {
        name: "executor_queue_wait_seconds",
        help: "Time from acceptance to start, for every task.",
        source: Source::Histogram(|task| &task.wait),
    },
    Metric {
        name: "executor_run_seconds",
        help: "Time from start to finish, for every task.",
        source: Source::Histogram(|task| &task.run),
    },
];
