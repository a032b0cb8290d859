//! The recent past, so that a burst between two scrapes still shows.

use std::collections::VecDeque;

const SECOND: u64 = 1_000_000_000;
const PEAK_SPAN: u64 = 60 * SECOND;
const AVERAGE_SPAN: u64 = 15 * SECOND;

/// The peaks since the sample before, and the running total of thread time spent in tasks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sample {
    pub at: u64,
    pub busy_nanos: u128,
    pub peak_queued: usize,
    pub peak_active: usize,
}

/// About a minute of samples, a second apart. Never empty.
#[derive(Debug)]
pub(crate) struct Window(VecDeque<Sample>);

impl Window {
    pub fn starting(at: u64) -> Self {
        Self([Sample { at, ..Sample::default() }].into())
    }

    pub fn is_due(&self, now: u64) -> bool {
        self.0.back().is_none_or(|last| now >= last.at + SECOND)
    }

    pub fn push(&mut self, sample: Sample) {
        self.0.retain(|old| old.at + PEAK_SPAN >= sample.at);
        self.0.push_back(sample);
    }

    /// The peak queue depth and peak active threads, up to and including `current`.
    pub fn peaks(&self, current: &Sample) -> (usize, usize) {
        self.0.iter().fold((current.peak_queued, current.peak_active), |(queued, active), old| {
            (queued.max(old.peak_queued), active.max(old.peak_active))
        })
    }

    /// The mean number of active threads, up to `current`.
    pub fn busy_threads(&self, current: &Sample) -> f64 {
        let old_enough = self.0.iter().rfind(|old| old.at + AVERAGE_SPAN <= current.at);
        let start = old_enough.unwrap_or(&self.0[0]);
        let busy = current.busy_nanos.saturating_sub(start.busy_nanos);
        busy as f64 / current.at.saturating_sub(start.at).max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three threads are busy for the first 30 seconds, and the queue peaks in the fifth.
    fn sample(second: u64) -> Sample {
        Sample {
            at: second * SECOND,
            busy_nanos: (3 * second.min(30) * SECOND).into(),
            peak_queued: if second == 5 { 25 } else { 0 },
            peak_active: if second <= 30 { 3 } else { 0 },
        }
    }

    fn window_before(second: u64) -> Window {
        let mut window = Window::starting(0);
        (1..second).for_each(|second| window.push(sample(second)));
        window
    }

    #[test]
    fn a_peak_shows_for_a_minute() {
        assert_eq!(window_before(65).peaks(&sample(65)), (25, 3));
        assert_eq!(window_before(67).peaks(&sample(67)), (0, 3));
    }

    #[test]
    fn the_average_covers_fifteen_seconds_or_the_life_of_the_pool() {
        for (second, busy) in [(2, 3.0), (30, 3.0), (40, 1.0), (45, 0.0)] {
            assert_eq!(window_before(second).busy_threads(&sample(second)), busy);
        }
    }
}
