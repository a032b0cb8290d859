//! What the panels must show for each pool of the workload, on one instance.

use std::ops::RangeInclusive;

/// A panel's title, a line's legend or a column's heading, a pool, and the value shown.
pub type Reading = (&'static str, &'static str, &'static str, RangeInclusive<f64>);

const fn exactly(value: f64) -> RangeInclusive<f64> {
    value..=value
}

/// Within 10%, for rates measured over a few seconds.
pub const fn about(value: f64) -> RangeInclusive<f64> {
    value * 0.9..=value * 1.1
}

/// Four tasks of 300 ms are ahead. A summary gives that, and a histogram the bucket that holds it.
const OVERLOADED_WAIT: RangeInclusive<f64> = 1.0..=2.5;
const SLOW_RUN: RangeInclusive<f64> = 0.29..=0.5;
const QUICK_RUN: RangeInclusive<f64> = 0.059..=0.1;

/// Each is a stat on the pool's dashboard, and a column of both tables in the overview.
pub const HEADLINES: &[(&str, &str, RangeInclusive<f64>)] = &[
    ("Utilisation", "steady", about(0.5)),
    ("Utilisation", "stuck", about(0.25)),
    // The worker that waits is held too.
    ("Utilisation", "nested", about(0.5)),
    ("Utilisation", "idle", exactly(0.0)),
    // Against its limit, and not its 512 `max_threads`.
    ("Utilisation", "one-lock", 0.5..=1.0),
    ("Throughput", "steady", about(40.0)),
    ("Queue fill", "paused", exactly(0.6)),
    ("p99 wait", "overloaded", OVERLOADED_WAIT),
    ("Work lost", "overloaded", about(20.0 - 1.0 / 0.3)),
    ("Work lost", "discarding", about(8.0)),
    ("Work lost", "evicting", about(8.0)),
    ("Work lost", "expiring", about(8.0)),
    // Five refusals a second. As many tasks are cancelled, which in a paused pool is no loss.
    ("Work lost", "forgotten", about(5.0)),
    ("Work lost", "impatient", about(10.0)),
    ("Work lost", "timing-out", about(5.0)),
    ("Work lost", "caller-runs", exactly(0.0)),
    ("Work lost", "blocking", exactly(0.0)),
    ("Stuck tasks", "stuck", exactly(1.0)),
];

pub const READINGS: &[Reading] = &[
    ("Pools, worst first", "Queued", "paused", exactly(6.0)),
    ("Instances, worst first", "Queued", "paused", exactly(6.0)),
    ("Utilisation", "steady (workload)", "steady", about(0.5)),
    ("p99 wait", "overloaded (workload)", "overloaded", OVERLOADED_WAIT),
    ("Work lost", "evicting (workload)", "evicting", about(8.0)),
    ("Threads", "active", "stuck", exactly(1.0)),
    ("Threads", "alive", "stuck", exactly(3.0)),
    ("Threads", "peak active", "stuck", exactly(2.0)),
    ("Threads", "spare", "nested", exactly(1.0)),
    ("Threads", "core", "queue-first", exactly(1.0)),
    ("Threads", "max", "queue-first", exactly(8.0)),
    ("Queue", "depth", "paused", exactly(6.0)),
    ("Queue", "peak", "paused", exactly(7.0)),
    ("Queue", "capacity", "paused", exactly(10.0)),
    ("Queue", "blocked submitters", "blocking", exactly(1.0)),
    ("Accepted and completed", "accepted", "evicting", about(10.0)),
    ("Accepted and completed", "completed", "evicting", about(2.0)),
    ("Work lost, by cause", "refused: saturated", "overloaded", about(20.0 - 1.0 / 0.3)),
    ("Work lost, by cause", "refused: key_limit", "hot-key", about(8.0)),
    ("Work lost, by cause", "discarded: saturated", "discarding", about(8.0)),
    ("Work lost, by cause", "dropped: evicted", "evicting", about(8.0)),
    ("Work lost, by cause", "dropped: expired", "expiring", about(8.0)),
    ("Work lost, by cause", "given up", "impatient", about(10.0)),
    ("Work lost, by cause", "all lost", "evicting", about(8.0)),
    ("Work slowed, by policy", "caller_runs", "caller-runs", 1.0..=2.2),
    ("Work slowed, by policy", "block", "blocking", about(2.0)),
    ("Work slowed, by policy", "discard_oldest", "evicting", about(8.0)),
    ("Work slowed, by policy", "custom", "handled", about(8.0)),
    ("Failed and cancelled", "panic", "flaky", about(2.0)),
    ("Failed and cancelled", "error", "flaky", about(4.0)),
    ("Failed and cancelled", "cancelled", "forgotten", about(5.0)),
    ("Failed and cancelled", "cancelled while running", "timing-out", about(5.0)),
    ("Turned away and dropped, by task", "turned away: (unnamed)", "discarding", about(8.0)),
    ("Turned away and dropped, by task", "dropped: (unnamed)", "evicting", about(8.0)),
    ("Failures, by task", "parse", "flaky", about(4.0)),
    ("Threads by activity", "sleeping", "steady", 5.0..=6.6),
    ("Threads by activity", "waiting_on_lock", "locked", 2.5..=3.3),
    ("Threads by task and activity", "resize: sleeping", "steady", 3.7..=5.0),
    ("Instances by diagnosis", "contended", "locked", exactly(1.0)),
    ("Cores", "computing", "computing", 0.0001..=1.1),
    ("Cores", "allowed", "idle", 0.1..=1024.0),
    ("CPU throttling", "throttled", "idle", exactly(0.0)),
    // 20 tasks a second of 300 ms need 6 threads, or 8 at 80%.
    ("Threads suggested and allowed", "suggested", "overloaded", 7.0..=9.0),
    ("Threads suggested and allowed", "busy", "steady", about(6.0)),
    ("Threads suggested and allowed", "allowed", "steady", exactly(12.0)),
    ("Suggested max_threads", "", "overloaded", 7.0..=9.0),
    ("Current max_threads", "", "queue-first", exactly(8.0)),
    ("Growth", "", "paused", exactly(1.0)),
    ("Growth", "", "queue-first", exactly(0.0)),
    ("Growth", "", "resting", exactly(2.0)),
    ("Threads suggested and allowed", "allowed", "one-lock", 1.0..=8.0),
    ("Current max_threads", "", "one-lock", exactly(512.0)),
    ("Thread starts", "started", "batch", about(2.0)),
    ("Thread starts", "failed", "threadless", 1.8..=4.4),
    ("Wait time", "p50", "overloaded", OVERLOADED_WAIT),
    ("Wait time", "p90", "overloaded", OVERLOADED_WAIT),
    ("Wait time", "p99", "overloaded", OVERLOADED_WAIT),
    ("Wait time, p99 by task", "(unnamed)", "overloaded", OVERLOADED_WAIT),
    ("Wait time, distribution", "2.5", "overloaded", about(1.0 / 0.3)),
    ("Wait time, distribution", "0.5", "overloaded", exactly(0.0)),
    ("Run time", "p50", "overloaded", SLOW_RUN),
    ("Run time", "p90", "steady", SLOW_RUN),
    ("Run time", "p99", "steady", SLOW_RUN),
    ("Run time, p99 by task", "resize", "steady", SLOW_RUN),
    ("Run time, p99 by task", "thumbnail", "steady", QUICK_RUN),
    ("Run time, distribution", "0.25", "steady", about(25.0)),
    ("Run time, distribution", "0.5", "steady", about(40.0)),
    ("Oldest queued and longest running", "oldest queued", "paused", 30.0..=300.0),
    ("Oldest queued and longest running", "longest running", "stuck", 30.0..=300.0),
    ("Queue by priority", "high", "paused", exactly(1.0)),
    ("Queue by priority", "normal", "paused", exactly(2.0)),
    ("Queue by priority", "low", "paused", exactly(3.0)),
    ("Per-key order", "waiting for their key", "hot-key", 4.0..=5.0),
    ("Per-key order", "keys in use", "hot-key", exactly(1.0)),
    ("Instances by state", "running", "steady", exactly(1.0)),
    ("Instances by state", "paused", "paused", exactly(1.0)),
    ("Instances by state", "draining", "draining", exactly(1.0)),
    ("Instances by state", "stopping", "stopping", exactly(1.0)),
    ("Drain in progress", "{{instance}}", "draining", 700.0..=971.0),
    ("Left at shutdown", "never started", "batch", about(6.0)),
    ("Left at shutdown", "still running", "batch", about(2.0)),
    ("Reconfigured", "tuned on {{instance}}", "tuned", 1.0..=300.0),
    ("Reload failed", "tuned on {{instance}}", "tuned", 1.0..=300.0),
];

/// A panel's title, a legend and a pool for which any number would be nonsense.
pub const BLANKS: &[(&str, &str, &str)] = &[
    ("Queue fill", "", "idle"),
    ("Queue fill", "", "discarding"),
    ("Queue", "capacity", "idle"),
    ("p99 wait", "", "idle"),
    ("p99 wait", "", "hung"),
    ("Suggested max_threads", "", "idle"),
    ("Suggested max_threads", "", "one-lock"),
    ("Growth", "", "finished"),
    ("Suggested max_threads", "", "steady"),
    ("Suggested max_threads", "", "locked"),
    ("Suggested max_threads", "", "computing"),
    ("Threads suggested and allowed", "suggested", "locked"),
    ("Diagnosis", "", "finished"),
    ("Utilisation", "", "finished"),
    ("Threads", "max", "finished"),
    ("Current max_threads", "", "finished"),
    ("Drain in progress", "{{instance}}", "steady"),
    ("Reconfigured", "steady on {{instance}}", "steady"),
];

/// Every pool of the workload with its status, worst first.
pub const STATUSES: &[(&str, &str)] = &[
    ("hung", "Stalled: find what holds the threads"),
    ("computing", "Stalled: find what holds the threads"),
    ("forgotten", "Paused and losing work: resume it"),
    ("threadless", "Cannot start threads: check OS limits"),
    ("one-lock", "Losing work"),
    ("overloaded", "Losing work"),
    ("discarding", "Losing work"),
    ("evicting", "Losing work"),
    ("overflowing", "Losing work"),
    ("expiring", "Tasks expire"),
    ("impatient", "Callers give up: shorten the wait"),
    ("timing-out", "Callers give up: shorten the wait"),
    ("hot-key", "Hot key: raise max_queued_per_key"),
    ("batch", "Lost at shutdown: drain for longer"),
    ("closed", "Closed but in use: close it later"),
    ("stuck", "Stuck task: see the log for its line"),
    ("one-lock-blocking", "Saturated"),
    ("blocking", "Saturated"),
    ("caller-runs", "Saturated"),
    ("handled", "Saturated"),
    ("mixed", "Saturated"),
    ("one-key", "Slow queue"),
    ("one-group", "Slow queue"),
    ("queue-first", "Slow queue"),
    ("bursty", "Slow queue"),
    ("locked", "Held up"),
    ("flaky", "Tasks fail: see the log"),
    ("paused", "Paused"),
    ("draining", "Draining"),
    ("stopping", "Draining"),
    ("steady", "OK"),
    ("nested", "OK"),
    ("uneven", "OK"),
    ("tuned", "OK"),
    ("idle", "OK"),
    ("resting", "OK"),
    ("finished", "Terminated"),
];

/// A pool for each verdict that Linux gives.
pub const DIAGNOSES: &[(&str, &str)] = &[
    ("threadless", "Cannot start threads: check OS limits"),
    ("stuck", "Stuck: see what the tasks wait on"),
    ("locked", "Contended: more threads will not help"),
    ("one-lock", "Contended: more threads will not help"),
    ("computing", "CPU-bound: add cores, not threads"),
    ("mixed", "Long tasks: separate them"),
    ("hot-key", "Hot key: use finer keys"),
    ("one-key", "Hot key: use finer keys"),
    ("one-group", "A group is at its limit: slow it down"),
    ("overloaded", "Too few threads: raise max_threads"),
    ("discarding", "Too few threads: raise max_threads"),
    ("evicting", "Too few threads: raise max_threads"),
    ("expiring", "Too few threads: raise max_threads"),
    ("blocking", "Too few threads: raise max_threads"),
    ("caller-runs", "Too few threads: raise max_threads"),
    ("handled", "Too few threads: raise max_threads"),
    ("queue-first", "Too few threads: raise core_threads"),
    ("overflowing", "Bursts: raise queue_capacity"),
    ("paused", "Paused"),
    ("steady", "Healthy"),
    ("idle", "Healthy"),
];

/// Each alert, with a pool that meets its condition.
pub const ALERTS: &[(&str, &str)] = &[
    ("CrewpoolHeldUp", "locked"),
    ("CrewpoolSaturated", "blocking"),
    ("CrewpoolWorkLost", "expiring"),
    ("CrewpoolCallersGiveUp", "impatient"),
    ("CrewpoolSlowQueue", "bursty"),
    ("CrewpoolStalled", "hung"),
    ("CrewpoolStuckTask", "stuck"),
    ("CrewpoolTasksFailing", "flaky"),
    ("CrewpoolSpawnFailures", "threadless"),
    ("CrewpoolReloadFailed", "tuned"),
    ("CrewpoolAbandonedAtShutdown", "batch"),
    ("CrewpoolLeftPaused", "paused"),
];
