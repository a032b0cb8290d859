//! What a metric is: its kind, and how its value is read from a pool.

use crate::stats::{Diagnosis, Histogram, Setbacks, Stats, TimeSplit, Timings};

/// A label's name and value.
pub(super) type Label = (&'static str, &'static str);

/// Receives one series: its labels and its value.
pub(super) type Emit<'a, V> = &'a mut dyn FnMut(&[Label], V);

pub(crate) struct Metric {
    pub name: &'static str,
    pub help: &'static str,
    pub(super) source: Source,
}

pub(super) enum Source {
    Gauge(Merge, fn(&Stats, Emit<'_, f64>)),
    /// A gauge.
    Diagnosis(Merge, fn(&Diagnosis, Emit<'_, f64>)),
    /// A gauge that has a `task` label, and is given that task's time.
    TaskTime(fn(&Diagnosis, &TimeSplit, Emit<'_, f64>)),
    Counter(fn(&Stats, Emit<'_, u64>)),
    /// Has a `task` label.
    TaskCounter(fn(&Setbacks, Emit<'_, u64>)),
    /// A counter that has a `task` label. It stays exact where a histogram is thinned.
    TaskTotal(fn(&Timings) -> u64),
    /// Has a `task` label.
    Histogram(fn(&Timings) -> &Histogram),
}

/// How live pools that share a name combine their values. With none left, a gauge reads zero.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Merge {
    Sum,
    /// A sum that keeps the last pool's value, so that a closed pool does not look full.
    Size,
    Max,
    /// The mean, weighted by `max_threads`.
    Share,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Counter,
    Gauge,
    Histogram,
}

impl Metric {
    pub fn kind(&self) -> Kind {
        match self.source {
            Source::Gauge(..) | Source::Diagnosis(..) | Source::TaskTime(_) => Kind::Gauge,
            Source::Counter(_) | Source::TaskCounter(_) | Source::TaskTotal(_) => Kind::Counter,
            Source::Histogram(_) => Kind::Histogram,
        }
    }
}
