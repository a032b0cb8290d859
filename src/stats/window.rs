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
    /// The limit in force, multiplied by time.
    pub allowed_nanos: u128,
    pub peak_queued: usize,
    pub peak_active: usize,
}

/// The most tasks queued and the most threads active, in a time that ends at `until`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Peaks {
    pub until: u64,
    pub queued: usize,
    pub active: usize,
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

    /// The peaks of `current` and of the samples taken from `since` on.
    pub fn peaks(&self, since: u64, current: &Sample) -> Peaks {
        let samples = || self.0.iter().filter(|old| old.at >= since).chain([current]);
        Peaks {
            until: current.at,
            queued: samples().fold(0, |peak, sample| peak.max(sample.peak_queued)),
            active: samples().fold(0, |peak, sample| peak.max(sample.peak_active)),
        }
    }

    /// The mean number of active threads, up to `current`.
    pub fn busy_threads(&self, current: &Sample) -> f64 {
        self.average(current, |sample| sample.busy_nanos)
    }

    /// The mean limit over the same time.
    pub fn mean_limit(&self, current: &Sample) -> f64 {
        self.average(current, |sample| sample.allowed_nanos)
    }

    fn average(&self, current: &Sample, total: fn(&Sample) -> u128) -> f64 {
        let old_enough = self.0.iter().rfind(|old| old.at + AVERAGE_SPAN <= current.at);
        let start = old_enough.unwrap_or(&self.0[0]);
        let added = total(current).saturating_sub(total(start));
        added as f64 / current.at.saturating_sub(start.at).max(1) as f64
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
            allowed_nanos: (4 * second * SECOND).into(),
            peak_queued: if second == 5 { 25 } else { 0 },
            peak_active: if second <= 30 { 3 } else { 0 },
        }
    }

    fn window_before(second: u64) -> Window {
        let mut window = Window::starting(0);
        (1..second).for_each(|second| window.push(sample(second)));
        window
    }

    fn peaks(since: u64, second: u64) -> (usize, usize) {
        let peaks = window_before(second).peaks(since * SECOND, &sample(second));
        (peaks.queued, peaks.active)
    }

    #[test]
    fn a_peak_shows_for_a_minute() {
        assert_eq!(peaks(0, 65), (25, 3));
        assert_eq!(peaks(0, 67), (0, 3));
    }

    #[test]
    fn a_reader_sees_only_the_peaks_since_its_last_look() {
        assert_eq!([peaks(4, 5), peaks(5, 6), peaks(6, 7)], [(25, 3), (25, 3), (0, 3)]);
    }

    #[test]
    fn the_average_covers_fifteen_seconds_or_the_life_of_the_pool() {
        for (second, busy) in [(2, 3.0), (30, 3.0), (40, 1.0), (45, 0.0)] {
            assert_eq!(window_before(second).busy_threads(&sample(second)), busy);
            assert_eq!(window_before(second).mean_limit(&sample(second)), 4.0);
        }
    }
}
