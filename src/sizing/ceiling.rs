//! Remembers how much a pool finishes at its bottleneck, and keeps the limit near the size that takes.
//!
//! The search compares one short measurement with the next. If the first caught a hiccup, more
//! threads seem to help, although the pool finishes no more than it has all along.

use super::measurement::Measurement;
use super::noise::Noise;

/// The ceiling, as a multiple of the usual number of tasks.
const HEADROOM: f64 = 2.1;
/// What is usual rests on about this many seconds, and on at least `MEMORY_TASKS` tasks.
const MEMORY: f64 = 2.0;
const MEMORY_TASKS: f64 = 100.0;
/// With fewer seconds than this, the pool may only have hesitated on its way up.
const MIN_MEMORY: f64 = 0.5;
/// Throughputs whose logarithms differ by this much, beyond their error, are of different work.
const OTHER_WORK: f64 = 0.4;
/// A difference or an error below this does not matter.
const SLIGHT: f64 = 0.15;

pub(super) enum Verdict {
    /// The limit may stay at the ceiling, which may have moved.
    Stay,
    /// The pool finishes no more at the ceiling than with this many tasks.
    NoGain(f64),
    /// The work has changed, so the ceiling is gone.
    Lifted,
}

#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    span: f64,
    count: f64,
    /// Tasks in progress, multiplied by time.
    busy: f64,
}

impl Sums {
    /// `kept` is the weight of what was there before.
    fn add(&mut self, recent: &Measurement, kept: f64) {
        self.span = kept * self.span + recent.span;
        self.count = kept * self.count + recent.count;
        self.busy = kept * self.busy + recent.tasks * recent.span;
    }

    fn rate(&self) -> f64 {
        self.count / self.span
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Ceiling {
    /// Measurements below the ceiling, in which work waited and the pool was not growing.
    usual: Sums,
    /// Those since the limit reached the ceiling.
    trial: Sums,
}

impl Ceiling {
    /// The pool has met no bottleneck.
    pub fn is_empty(&self) -> bool {
        self.usual.span == 0.0
    }

    /// `None` until the pool has stayed at a bottleneck for a while.
    pub fn value(&self) -> Option<f64> {
        (self.usual.span > MIN_MEMORY).then(|| (HEADROOM * self.usual_tasks()).floor())
    }

    pub fn is_reached_by(&self, recent: &Measurement) -> bool {
        self.value().is_some() && recent.tasks >= 0.75 * HEADROOM * self.usual_tasks()
    }

    /// The pool finishes clearly less than usual.
    pub fn is_missed_by(&self, recent: &Measurement, noise: &Noise) -> bool {
        (self.usual.rate() / recent.rate()).ln() > SLIGHT + 2.0 * noise.error(recent.count)
    }

    fn usual_tasks(&self) -> f64 {
        (self.usual.busy / self.usual.span).max(2.0)
    }

    /// Takes a measurement from below the ceiling.
    pub fn add(&mut self, recent: &Measurement) {
        // A limit that was far too high is soon forgotten.
        let kept = if recent.tasks < 0.5 * self.usual_tasks() {
            0.5
        } else {
            (-(recent.span / MEMORY).min(recent.count / MEMORY_TASKS)).exp()
        };
        self.usual.add(recent, kept);
        self.trial = Sums::default();
    }

    /// Takes a measurement at the ceiling. They add up until they can be told from noise.
    pub fn judge(&mut self, recent: &Measurement, noise: &Noise) -> Verdict {
        self.trial.add(recent, 1.0);
        let gain = (self.trial.rate() / self.usual.rate()).ln();
        let error = 1.5 * noise.error(self.trial.count).hypot(noise.error(self.usual.count));
        if gain.abs() > OTHER_WORK + error {
            *self = Self::default();
            return Verdict::Lifted;
        }
        if error < SLIGHT {
            let trial = std::mem::take(&mut self.trial);
            if gain < SLIGHT {
                return Verdict::NoGain(self.usual_tasks());
            }
            self.usual = trial;
        }
        Verdict::Stay
    }
}
