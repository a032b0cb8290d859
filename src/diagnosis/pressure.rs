//! Whether tasks queue because the pool cannot keep up, or only by chance.
//!
//! At 90% load with random arrivals, a queue is there most of the time, and can last for hundreds
//! of tasks. So a queue counts only if it turns work away, or stands in a way that chance does not explain.

use std::ops::RangeInclusive;

use super::period::{Counts, Period, QueueLength};

/// How many periods a queue must stand.
const STANDING_PERIODS: usize = 5;
/// At 90% load, about one queue in 10,000 lasts for this many tasks.
const UNLIKELY_RUN: u64 = 2_500;
/// At 90% load, a queue is this long for a five-hundredth to a forty-thousandth of the time.
const LONG: RangeInclusive<f64> = 60.0..=100.0;
/// In queued tasks for each that finished.
const QUICK_GROWTH: f64 = 0.15;
/// The share of the offered work that may be turned away without a verdict.
const TOLERATED: f64 = 0.01;

/// Follows one kind of waiting task from period to period.
#[derive(Debug, Default)]
pub(super) struct Streak {
    /// The periods, and the tasks that finished, since there was last none.
    periods: usize,
    completed: u64,
}

impl Streak {
    pub fn note(&mut self, length: QueueLength, completed: u64) {
        *self = match length.was_empty {
            true => Self::default(),
            false => Self { periods: self.periods + 1, completed: self.completed + completed },
        };
    }
}

/// Tasks that wait for a thread, or those that wait for their key.
#[derive(Clone, Copy)]
pub(super) struct Line {
    pub length: fn(&Period) -> QueueLength,
    pub turned_away: fn(&Counts) -> u64,
}

pub(super) const FOR_THREAD: Line =
    Line { length: |period| period.ready, turned_away: |it| it.found_full + it.expired };
pub(super) const FOR_KEY: Line = Line {
    length: |period| period.behind_key,
    turned_away: |it| it.found_key_full + it.found_full + it.expired,
};

impl Line {
    /// If the line is a lasting one, the periods from the first to the last that it was in.
    ///
    /// It takes less to stay one than to become one.
    pub fn pressed<'a>(
        self,
        window: &'a [Period],
        streak: &Streak,
        was_pressed: bool,
    ) -> Option<&'a [Period]> {
        let recent = &window[window.len().saturating_sub(STANDING_PERIODS)..];
        let is_pressed = self.overflows(window, was_pressed)
            || self.stands(window, streak)
            || (was_pressed && self.occupancy(recent) > 0.95);
        self.span(window).filter(|_| is_pressed)
    }

    /// The periods from the first to the last in which tasks waited much or were turned away.
    pub fn span(self, window: &[Period]) -> Option<&[Period]> {
        let is_in = |period: &Period| {
            (self.turned_away)(&period.counts) > 0
                || self.occupancy(std::slice::from_ref(period)) > 0.5
        };
        Some(&window[window.iter().position(is_in)?..=window.iter().rposition(is_in)?])
    }

    /// The share of the time in which a task waited.
    pub fn occupancy(self, periods: &[Period]) -> f64 {
        let occupied: u64 = periods.iter().map(|period| (self.length)(period).occupied).sum();
        occupied as f64
            / periods.iter().map(|period| period.time.elapsed).sum::<u64>().max(1) as f64
    }

    fn overflows(self, window: &[Period], was_pressed: bool) -> bool {
        let turned_away = || window.iter().map(|period| (self.turned_away)(&period.counts));
        let offered: u64 = window.iter().map(|period| period.counts.offered).sum();
        let tolerated = if was_pressed { TOLERATED / 4.0 } else { TOLERATED };
        turned_away().filter(|&count| count > 0).count() >= 2
            && turned_away().sum::<u64>() as f64 > tolerated * offered as f64
    }

    fn stands(self, window: &[Period], streak: &Streak) -> bool {
        if streak.periods < STANDING_PERIODS {
            return false;
        }
        let standing = &window[window.len().saturating_sub(streak.periods)..];
        // Chance takes many tasks to build a queue up, so one that grew quickly counts sooner.
        let long = (QUICK_GROWTH * streak.completed as f64).clamp(*LONG.start(), *LONG.end());
        let is_long =
            |period: &Period| (self.length)(period).area >= long * period.time.elapsed as f64;
        streak.completed >= UNLIKELY_RUN
            || standing.iter().rev().take(3).all(is_long)
            || self.is_steady(standing)
    }

    /// With random arrivals, a queue's change in a period varies by as much as the tasks that come.
    /// One that a fixed number of callers keeps up, or that grows evenly, varies far less.
    fn is_steady(self, periods: &[Period]) -> bool {
        let length = |period| (self.length)(period).last as f64;
        let changes = Vec::from_iter(periods.windows(2).map(|it| length(&it[1]) - length(&it[0])));
        let count = changes.len() as f64;
        let mean = changes.iter().sum::<f64>() / count;
        let variance = changes.iter().map(|change| (change - mean).powi(2)).sum::<f64>() / count;
        let completed: u64 = periods.iter().map(|period| period.time.completed).sum();
        // Few changes can be alike by chance.
        let allowed = if changes.len() < 8 { 0.02 } else { 0.1 };
        variance <= allowed * completed as f64 / periods.len() as f64 + 0.3
    }
}
