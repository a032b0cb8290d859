//! A pool's last two minutes, so that the charts are full as soon as the page opens.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::{Value, json};

use crate::stats::{Durations, Stats};

/// One a second.
const POINTS: usize = 120;

pub(super) struct History {
    latest: Totals,
    points: VecDeque<Point>,
}

/// What only grows, as of `at`.
struct Totals {
    at: Duration,
    /// Completed, failed, rejected and dropped.
    counts: [u64; 4],
    wait: Durations,
    run: Durations,
}

struct Point {
    at: Duration,
    threads: usize,
    active: usize,
    core_threads: usize,
    max_threads: usize,
    queued: usize,
    queue_capacity: Option<usize>,
    /// Of [`Totals::counts`], each per second.
    rates: [f64; 4],
    wait: Option<Latency>,
    run: Option<Latency>,
}

/// In seconds, of the tasks that finished since the point before.
#[derive(Clone, Copy)]
struct Latency {
    mean: f64,
    /// The mean of the bucket that holds the 95th percentile.
    p95: f64,
}

impl Totals {
    fn new(at: Duration, stats: &Stats) -> Self {
        let counts =
            [stats.completed, stats.failed.total(), stats.rejected.total(), stats.dropped.total()];
        Self { at, counts, wait: stats.wait.clone(), run: stats.run.clone() }
    }
}

impl History {
    pub fn new(at: Duration, stats: &Stats) -> Self {
        Self { latest: Totals::new(at, stats), points: VecDeque::new() }
    }

    pub fn push(&mut self, at: Duration, stats: &Stats) {
        let before = std::mem::replace(&mut self.latest, Totals::new(at, stats));
        let (now, seconds) = (&self.latest, (at - before.at).as_secs_f64());
        let Stats { threads, active, core_threads, max_threads, queued, queue_capacity, .. } =
            *stats;
        if self.points.len() == POINTS {
            self.points.pop_front();
        }
        self.points.push_back(Point {
            at,
            threads,
            active,
            core_threads,
            max_threads,
            queued,
            queue_capacity: queue_capacity.limit(),
            rates: std::array::from_fn(|i| {
                now.counts[i].saturating_sub(before.counts[i]) as f64 / seconds
            }),
            wait: Latency::between(&before.wait, &now.wait),
            run: Latency::between(&before.run, &now.run),
        });
    }

    /// The points later than `after` milliseconds, oldest first.
    pub fn to_json(&self, after: Option<u128>) -> Value {
        self.points
            .iter()
            .filter(|point| Some(point.at.as_millis()) > after)
            .map(Point::to_json)
            .collect()
    }
}

impl Point {
    fn to_json(&self) -> Value {
        let [completed, failed, rejected, dropped] = self.rates;
        json!({
            "uptime_ms": self.at.as_millis(),
            "threads": self.threads,
            "active": self.active,
            "core_threads": self.core_threads,
            "max_threads": self.max_threads,
            "queued": self.queued,
            "queue_capacity": self.queue_capacity,
            "completed_per_second": completed,
            "failed_per_second": failed,
            "rejected_per_second": rejected,
            "dropped_per_second": dropped,
            "wait_mean_seconds": self.wait.map(|wait| wait.mean),
            "wait_p95_seconds": self.wait.map(|wait| wait.p95),
            "run_mean_seconds": self.run.map(|run| run.mean),
            "run_p95_seconds": self.run.map(|run| run.p95),
        })
    }
}

impl Latency {
    fn between(before: &Durations, now: &Durations) -> Option<Self> {
        let added = now.since(before);
        Some(Self { mean: added.mean()?.as_secs_f64(), p95: added.quantile(0.95)?.as_secs_f64() })
    }
}
