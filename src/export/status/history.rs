//! A pool's last two minutes, so that the charts are full as soon as the page opens.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::{Value, json};

use super::concern::Concern;
use super::outcomes::Outcomes;
use crate::stats::{Cause, Durations, Peaks, Stats};

/// One a second.
const POINTS: usize = 120;
/// A pool keeps its place in the table for this long after its trouble, so that the order is steady.
const MINUTE: Duration = Duration::from_secs(60);
/// The table's rates are means over this time.
const RATE_SPAN: Duration = Duration::from_secs(5);

/// A moment by both clocks: one that cannot step back, and the one that people read.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub uptime: Duration,
    pub unix_ms: u64,
}

/// What is read from a pool each second.
pub(super) struct Reading {
    pub at: Moment,
    pub stats: Stats,
    pub cause: Cause,
    /// Since the reading before.
    pub peaks: Peaks,
}

pub(super) struct History {
    latest: Totals,
    points: VecDeque<Point>,
    /// Stands in until there is a point.
    first_concern: Concern,
    settings_changed: Option<Moment>,
}

/// What only grows, as of `at`.
struct Totals {
    at: Duration,
    outcomes: Outcomes,
    reconfigurations: u64,
    wait: Durations,
    run: Durations,
}

struct Point {
    at: Moment,
    /// Since the point before.
    seconds: f64,
    concern: Concern,
    threads: usize,
    active: usize,
    peak_active: usize,
    core_threads: usize,
    max_threads: usize,
    /// Only with `auto_size`.
    limit: Option<usize>,
    queued: usize,
    peak_queued: usize,
    queue_capacity: Option<usize>,
    outcomes: Outcomes,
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
    fn new(Reading { at, stats, .. }: &Reading) -> Self {
        Self {
            at: at.uptime,
            outcomes: Outcomes::of(stats),
            reconfigurations: stats.reconfigurations,
            wait: stats.wait.clone(),
            run: stats.run.clone(),
        }
    }
}

impl History {
    pub fn new(first: &Reading) -> Self {
        Self {
            latest: Totals::new(first),
            points: VecDeque::new(),
            first_concern: Concern::of(&first.stats, first.cause, &Outcomes::default()),
            settings_changed: None,
        }
    }

    pub fn push(&mut self, reading: &Reading) {
        let before = std::mem::replace(&mut self.latest, Totals::new(reading));
        let (now, Reading { at, stats, cause, peaks }) = (&self.latest, reading);
        if now.reconfigurations != before.reconfigurations {
            self.settings_changed = Some(*at);
        }
        if self.points.len() == POINTS {
            self.points.pop_front();
        }
        let outcomes = now.outcomes.since(&before.outcomes);
        self.points.push_back(Point {
            at: *at,
            seconds: (now.at - before.at).as_secs_f64(),
            concern: Concern::of(stats, *cause, &outcomes),
            threads: stats.threads,
            active: stats.active,
            peak_active: peaks.active.max(stats.active),
            core_threads: stats.core_threads,
            max_threads: stats.max_threads,
            limit: stats.auto_size.then_some(stats.limit),
            queued: stats.queued,
            peak_queued: peaks.queued.max(stats.queued),
            queue_capacity: stats.queue_capacity.limit(),
            outcomes,
            wait: Latency::between(&before.wait, &now.wait),
            run: Latency::between(&before.run, &now.run),
        });
    }

    /// Newest first.
    fn within(&self, span: Duration) -> impl Iterator<Item = &Point> {
        self.points.iter().rev().take_while(move |point| point.at.uptime + span > self.latest.at)
    }

    fn sum(&self, span: Duration) -> (Outcomes, f64) {
        self.within(span).fold(Default::default(), |(sum, seconds), point| {
            (sum.plus(&point.outcomes), seconds + point.seconds)
        })
    }

    /// The worst of the last minute, and how long ago it last held.
    pub fn concern(&self) -> (Concern, Duration) {
        let worst = self.within(MINUTE).map(|point| (point.concern, point.at.uptime)).max();
        let (concern, at) = worst.unwrap_or((self.first_concern, self.latest.at));
        (concern, self.latest.at - at)
    }

    pub fn settings_changed(&self) -> Option<Moment> {
        self.settings_changed
    }

    /// The figures of a row in the table.
    pub fn recent_json(&self) -> Value {
        let (lately, seconds) = self.sum(RATE_SPAN);
        let (concern, ago) = self.concern();
        let waits = self.within(RATE_SPAN).filter_map(|point| point.wait);
        json!({
            "concern": concern.as_str(),
            "concern_seconds_ago": ago.as_secs_f64(),
            "rates": lately.rates(seconds),
            "last_minute": self.sum(MINUTE).0.counts(),
            "wait_p95_seconds": waits.map(|wait| wait.p95).reduce(f64::max),
        })
    }

    /// The points later than `after` milliseconds, oldest first.
    pub fn to_json(&self, after: Option<u128>) -> Value {
        self.points
            .iter()
            .filter(|point| Some(point.at.uptime.as_millis()) > after)
            .map(Point::to_json)
            .collect()
    }
}

impl Point {
    fn to_json(&self) -> Value {
        let mut point = json!({
            "uptime_ms": self.at.uptime.as_millis(),
            "unix_ms": self.at.unix_ms,
            "threads": self.threads,
            "active": self.active,
            "peak_active": self.peak_active,
            "core_threads": self.core_threads,
            "max_threads": self.max_threads,
            "limit": self.limit,
            "queued": self.queued,
            "peak_queued": self.peak_queued,
            "queue_capacity": self.queue_capacity,
            "wait_mean_seconds": self.wait.map(|wait| wait.mean),
            "wait_p95_seconds": self.wait.map(|wait| wait.p95),
            "run_mean_seconds": self.run.map(|run| run.mean),
            "run_p95_seconds": self.run.map(|run| run.p95),
        });
        for (name, rate) in self.outcomes.rates(self.seconds) {
            point[name] = rate;
        }
        point
    }
}

impl Latency {
    fn between(before: &Durations, now: &Durations) -> Option<Self> {
        let added = now.since(before);
        Some(Self { mean: added.mean()?.as_secs_f64(), p95: added.quantile(0.95)?.as_secs_f64() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ThreadPoolExecutor;

    #[test]
    fn a_pool_keeps_its_place_for_a_minute_after_its_trouble() {
        let quiet = ThreadPoolExecutor::builder("history").build().unwrap().stats();
        let reading = |second| {
            let mut stats = quiet.clone();
            stats.dropped.expired = if second >= 10 { 7 } else { 0 };
            let at = Moment { uptime: Duration::from_secs(second), unix_ms: 0 };
            Reading { at, stats, cause: Cause::Healthy, peaks: Peaks::default() }
        };
        let mut history = History::new(&reading(0));
        for second in 1..100 {
            history.push(&reading(second));
            let (concern, lost) = match second {
                10..70 => ((Concern::LosingWork, Duration::from_secs(second - 10)), 7),
                _ => ((Concern::Idle, Duration::ZERO), 0),
            };
            assert_eq!(history.concern(), concern);
            let recent = history.recent_json();
            assert_eq!(recent["last_minute"]["lost"], lost);
            let rate = if (10..15).contains(&second) { 1.4 } else { 0.0 };
            assert_eq!(recent["rates"]["lost_per_second"], rate);
        }
    }
}
