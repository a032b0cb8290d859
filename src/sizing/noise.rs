//! How far a measurement can be trusted.

use super::measurement::Measurement;

/// Follows the variance of one task's run time, relative to the square of the mean.
#[derive(Debug)]
pub(super) struct Noise {
    /// From one sample to the next, in the times of the finished tasks. This follows a change of work quickly.
    by_timing: f64,
    /// The same in how many finish. This is smaller where an unfair lock lets a few tasks wait for all the rest.
    by_counting: f64,
    /// From one measurement to the next. This is larger where tasks wait in one line, and so vary together.
    by_measurement: f64,
    last_sample: Option<Measurement>,
}

impl Default for Noise {
    fn default() -> Self {
        Self { by_timing: 0.25, by_counting: 0.25, by_measurement: 0.0, last_sample: None }
    }
}

impl Noise {
    /// `next` spans the time since the last sample in which a task finished.
    pub fn add_sample(&mut self, next: Measurement) {
        if let Some(last) = self.last_sample.replace(next) {
            // With few tasks a sample, the difference of two means understates the variance.
            blend(&mut self.by_timing, 1.5 * variance(&last, &next, |it| it.timed));
            blend(&mut self.by_counting, 1.5 * variance(&last, &next, |it| it.span / it.count));
        }
    }

    pub fn add_measurement(&mut self, last: &Measurement, next: &Measurement) {
        let is_within = |ratio: f64, bound: f64| ratio.ln().abs() < bound;
        if is_within(last.tasks / next.tasks, 0.15) && is_within(last.run_time / next.run_time, 1.0)
        {
            blend(&mut self.by_measurement, variance(last, next, |it| it.run_time));
        }
    }

    /// The relative error in the mean run time of this many tasks.
    pub fn error(&self, count: f64) -> f64 {
        (self.by_timing.min(1.5 * self.by_counting).max(self.by_measurement) / count)
            .sqrt()
            .hypot(0.015)
    }

    /// The part of a ratio, measured on this many tasks, that noise does not explain.
    pub fn discount(&self, ratio: f64, count: f64) -> f64 {
        let (signal, noise) = (ratio.ln().powi(2), (2.3 * self.error(count)).powi(2));
        ratio.powf(signal / (signal + noise))
    }
}

/// What the difference between two neighbouring means says of the variance.
fn variance(first: &Measurement, second: &Measurement, mean: fn(&Measurement) -> f64) -> f64 {
    let difference = 2.0 * (mean(second) - mean(first)) / (mean(second) + mean(first));
    difference.powi(2) / (1.0 / first.count + 1.0 / second.count)
}

/// One large value is more likely a change of work than noise, so it counts for little.
fn blend(estimate: &mut f64, value: f64) {
    *estimate += 0.1 * (value.min(4.0 * *estimate + 0.5).min(5.0) - *estimate);
}
