//! Every metric: its name, its help text and where its value comes from.
//!
//! Each series also carries `name`, the pool's name.

use crate::stats::{Histogram, PoolState, Stats, Timings};

/// Receives one series: its labels and its value.
pub(super) type Emit<'a, V> = &'a mut dyn FnMut(&[(&'static str, &'static str)], V);

pub(super) struct CounterSpec {
    pub name: &'static str,
    pub help: &'static str,
    pub read: fn(&Stats, Emit<'_, u64>),
}

pub(super) struct GaugeSpec {
    pub name: &'static str,
    pub help: &'static str,
    pub merge: Merge,
    pub read: fn(&Stats, Emit<'_, f64>),
}

/// Carries a `task` label.
pub(super) struct HistogramSpec {
    pub name: &'static str,
    pub help: &'static str,
    pub read: fn(&Timings) -> &Histogram,
    pub write: fn(&mut Timings) -> &mut Histogram,
}

/// How live pools that share a name combine their values.
#[derive(Clone, Copy)]
pub(super) enum Merge {
    Sum,
    Max,
    /// The mean, weighted by `max_threads`.
    Share,
}

/// An unbounded queue reads as infinite, so that its fill ratio is 0.
fn capacity(stats: &Stats) -> f64 {
    stats.queue_capacity.limit().map_or(f64::INFINITY, |limit| limit as f64)
}

pub(super) const GAUGES: &[GaugeSpec] = &[
    GaugeSpec {
        name: "executor_active_threads",
        help: "Threads running a task.",
        merge: Merge::Sum,
        read: |s, emit| emit(&[], s.active as f64),
    },
    GaugeSpec {
        name: "executor_pool_size_threads",
        help: "Threads alive.",
        merge: Merge::Sum,
        read: |s, emit| emit(&[], s.threads as f64),
    },
    GaugeSpec {
        name: "executor_pool_core_threads",
        help: "The core_threads setting.",
        merge: Merge::Sum,
        read: |s, emit| emit(&[], s.core_threads as f64),
    },
    GaugeSpec {
        name: "executor_pool_max_threads",
        help: "The max_threads setting.",
        merge: Merge::Sum,
        read: |s, emit| emit(&[], s.max_threads as f64),
    },
    GaugeSpec {
        name: "executor_queued_tasks",
        help: "Tasks waiting for a worker or for their key.",
        merge: Merge::Sum,
        read: |s, emit| emit(&[], s.queued as f64),
    },
    GaugeSpec {
        name: "executor_queue_remaining_tasks",
        help: "Free queue slots; infinite for an unbounded queue.",
        merge: Merge::Sum,
        read: |s, emit| emit(&[], (capacity(s) - s.queued as f64).max(0.0)),
    },
    GaugeSpec {
        name: "executor_queue_capacity_tasks",
        help: "The queue_capacity setting; infinite for an unbounded queue.",
        merge: Merge::Sum,
        read: |s, emit| emit(&[], capacity(s)),
    },
    GaugeSpec {
        name: "executor_queue_oldest_seconds",
        help: "How long the oldest queued task has waited.",
        merge: Merge::Max,
        read: |s, emit| emit(&[], s.oldest_queued.as_secs_f64()),
    },
    GaugeSpec {
        name: "executor_longest_running_seconds",
        help: "How long the oldest running task has run.",
        merge: Merge::Max,
        read: |s, emit| emit(&[], s.longest_running.as_secs_f64()),
    },
    GaugeSpec {
        name: "executor_queue_peak_tasks",
        help: "The most tasks queued in the last minute.",
        merge: Merge::Sum,
        read: |s, emit| emit(&[], s.peak_queued as f64),
    },
    GaugeSpec {
        name: "executor_active_peak_threads",
        help: "The most threads active in the last minute.",
        merge: Merge::Sum,
        read: |s, emit| emit(&[], s.peak_active as f64),
    },
    GaugeSpec {
        name: "executor_busy_threads",
        help: "Active threads averaged over the last 15 seconds, counting tasks that still run.",
        merge: Merge::Sum,
        read: |s, emit| emit(&[], s.busy_threads),
    },
    GaugeSpec {
        name: "executor_utilization_ratio",
        help: "Busy threads as a share of max_threads, over the last 15 seconds.",
        merge: Merge::Share,
        read: |s, emit| emit(&[], s.utilization()),
    },
    GaugeSpec {
        name: "executor_blocked_submitters",
        help: "Threads and futures waiting for room.",
        merge: Merge::Sum,
        read: |s, emit| emit(&[], s.blocked_submitters as f64),
    },
    GaugeSpec {
        name: "executor_stuck_tasks",
        help: "Tasks still running past stuck_task_threshold.",
        merge: Merge::Sum,
        read: |s, emit| emit(&[], s.stuck as f64),
    },
    GaugeSpec {
        name: "executor_state",
        help: "Pools of this name in each state; all 0 once terminated.",
        merge: Merge::Sum,
        read: |s, emit| {
            for state in
                [PoolState::Running, PoolState::Paused, PoolState::Draining, PoolState::Stopping]
            {
                emit(&[("state", state.as_str())], f64::from(s.state == state));
            }
        },
    },
    GaugeSpec {
        name: "executor_eager_growth",
        help: "1 if the pool grows to max_threads before it queues.",
        merge: Merge::Max,
        read: |s, emit| emit(&[], f64::from(s.eager_growth)),
    },
    GaugeSpec {
        name: "executor_priority_queued_tasks",
        help: "Queued tasks by priority.",
        merge: Merge::Sum,
        read: |s, emit| {
            emit(&[("priority", "high")], s.queued_high as f64);
            emit(&[("priority", "normal")], (s.queued - s.queued_high - s.queued_low) as f64);
            emit(&[("priority", "low")], s.queued_low as f64);
        },
    },
    GaugeSpec {
        name: "executor_key_queued_tasks",
        help: "Queued tasks that wait behind another of the same key.",
        merge: Merge::Sum,
        read: |s, emit| emit(&[], s.queued_behind_key as f64),
    },
    GaugeSpec {
        name: "executor_active_keys",
        help: "Keys that have a task queued or running.",
        merge: Merge::Sum,
        read: |s, emit| emit(&[], s.active_keys as f64),
    },
];

pub(super) const COUNTERS: &[CounterSpec] = &[
    CounterSpec {
        name: "executor_completed_tasks_total",
        help: "Tasks that a worker ran, failed ones included.",
        read: |s, emit| emit(&[], s.completed),
    },
    CounterSpec {
        name: "executor_accepted_tasks_total",
        help: "Tasks accepted.",
        read: |s, emit| emit(&[], s.accepted),
    },
    CounterSpec {
        // `policy` is what was done, so every submit that returned an error is under `abort`.
        name: "executor_rejected_tasks_total",
        help: "Submissions that met a full or closed pool, by what was done with them and why.",
        read: |s, emit| {
            for (policy, reason, count) in s.rejected.by_label() {
                emit(&[("policy", policy), ("reason", reason)], count);
            }
        },
    },
    CounterSpec {
        name: "executor_failed_tasks_total",
        help: "Tasks that panicked or returned a reported error, wherever they ran.",
        read: |s, emit| {
            emit(&[("cause", "panic")], s.failed.panicked);
            emit(&[("cause", "error")], s.failed.errored);
        },
    },
    CounterSpec {
        name: "executor_dropped_tasks_total",
        help: "Tasks that were accepted and never ran.",
        read: |s, emit| {
            emit(&[("reason", "cancelled")], s.dropped.cancelled);
            emit(&[("reason", "evicted")], s.dropped.evicted);
            emit(&[("reason", "expired")], s.dropped.expired);
            emit(&[("reason", "shutdown")], s.dropped.shutdown);
        },
    },
    CounterSpec {
        name: "executor_abandoned_tasks_total",
        help: "Tasks still running when close ran out of time.",
        read: |s, emit| emit(&[], s.abandoned),
    },
    CounterSpec {
        name: "executor_started_threads_total",
        help: "Threads started.",
        read: |s, emit| emit(&[], s.threads_started),
    },
    CounterSpec {
        name: "executor_spawn_failures_total",
        help: "Threads that could not be started.",
        read: |s, emit| emit(&[], s.spawn_failures),
    },
    CounterSpec {
        name: "executor_reconfigurations_total",
        help: "Changes of the pool's settings.",
        read: |s, emit| emit(&[], s.reconfigurations),
    },
    CounterSpec {
        name: "executor_config_reloads_total",
        help: "Reloads of the file that configures the pool.",
        read: |s, emit| {
            emit(&[("result", "success")], s.reloads_applied);
            emit(&[("result", "failure")], s.reloads_failed);
        },
    },
];

pub(super) const HISTOGRAMS: &[HistogramSpec] = &[
    HistogramSpec {
        name: "executor_queue_wait_seconds",
        help: "Time from acceptance to start, for every task.",
        read: |timings| &timings.wait,
        write: |timings| &mut timings.wait,
    },
    HistogramSpec {
        name: "executor_run_seconds",
        help: "Time from start to finish, for every task.",
        read: |timings| &timings.run,
        write: |timings| &mut timings.run,
    },
];

#[cfg(feature = "prometheus")]
pub(crate) fn histogram_names() -> impl Iterator<Item = &'static str> {
    HISTOGRAMS.iter().map(|spec| spec.name)
}

/// In seconds.
#[cfg(feature = "prometheus")]
pub(crate) fn bucket_bounds() -> Vec<f64> {
    crate::stats::BUCKET_BOUNDS.map(|nanos| nanos as f64 / 1e9).into()
}

#[cfg(feature = "prometheus")]
pub(crate) fn metric_names() -> impl Iterator<Item = &'static str> {
    let (gauges, counters) =
        (GAUGES.iter().map(|spec| spec.name), COUNTERS.iter().map(|spec| spec.name));
    gauges.chain(counters).chain(histogram_names())
}
