//! A pool's last two minutes, so that the charts are full as soon as the page opens.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::{Value, json};

use crate::stats::{Histogram, Snapshot, Stats, Timings};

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
    timings: Timings,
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
#[derive(Clone, Copy, Debug, PartialEq)]
struct Latency {
    mean: f64,
    /// The mean of the bucket that holds the 95th percentile.
    p95: f64,
}

impl Totals {
    fn new(at: Duration, Snapshot { stats, timings: by_task }: &Snapshot) -> Self {
        let mut timings = Timings::default();
        by_task.iter().for_each(|(_, task)| timings.add(task));
        let counts =
            [stats.completed, stats.failed.total(), stats.rejected.total(), stats.dropped.total()];
        Self { at, counts, timings }
    }
}

impl History {
    pub fn new(at: Duration, snapshot: &Snapshot) -> Self {
        Self { latest: Totals::new(at, snapshot), points: VecDeque::new() }
    }

    pub fn push(&mut self, at: Duration, snapshot: &Snapshot) {
        let before = std::mem::replace(&mut self.latest, Totals::new(at, snapshot));
        let (now, seconds) = (&self.latest, (at - before.at).as_secs_f64());
        let Stats { threads, active, core_threads, max_threads, queued, queue_capacity, .. } =
            snapshot.stats;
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
            wait: Latency::between(&before.timings.wait, &now.timings.wait),
            run: Latency::between(&before.timings.run, &now.timings.run),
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
    fn between(before: &Histogram, now: &Histogram) -> Option<Self> {
        let added = now.buckets.iter().zip(&before.buckets).map(|(now, before)| {
            (
                now.count.saturating_sub(before.count),
                now.nanos.saturating_sub(before.nanos) as f64 / 1e9,
            )
        });
        let (count, seconds) =
            added.clone().fold((0, 0.0), |sum, bucket| (sum.0 + bucket.0, sum.1 + bucket.1));
        let mut slower = 0;
        let (p95_count, p95_seconds) = added.rev().find(|bucket| {
            slower += bucket.0;
            slower > count / 20
        })?;
        Some(Self { mean: seconds / count as f64, p95: p95_seconds / p95_count as f64 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latency_covers_only_the_tasks_since_the_point_before() {
        let mut before = Histogram::default();
        before.record(100_000_000_000);
        assert_eq!(Latency::between(&before, &before), None);

        let mut now = before.clone();
        for (count, seconds) in [(90, 1), (5, 4), (5, 20)] {
            (0..count).for_each(|_| now.record(seconds * 1_000_000_000));
        }
        assert_eq!(Latency::between(&before, &now), Some(Latency { mean: 2.1, p95: 4.0 }));
    }
}
