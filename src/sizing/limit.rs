//! The limit, kept within its bounds.

use super::reason::LimitReason;

/// What the settings allow. `floor <= initial <= max`, and all are at least 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bounds {
    pub floor: usize,
    pub initial: usize,
    pub max: usize,
}

impl Bounds {
    pub fn new(core_threads: usize, max: usize, parallelism: usize) -> Self {
        let floor = core_threads.max(1);
        Self { floor, initial: parallelism.clamp(floor, max), max }
    }
}

/// How many tasks may be in progress. Hung tasks are allowed on top of the value that is set.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limit {
    pub bounds: Bounds,
    pub hung: usize,
    /// Fractional, so that small corrections add up.
    value: f64,
    reason: LimitReason,
}

impl Limit {
    pub fn new(bounds: Bounds, value: usize, reason: LimitReason) -> Self {
        Self { bounds, hung: 0, value: value as f64, reason }
    }

    pub fn value(&self) -> f64 {
        self.value
    }

    pub fn reason(&self) -> LimitReason {
        self.reason
    }

    /// The value as a number of tasks. It mostly rounds up, since one too few costs more than one too many.
    pub fn tasks(&self) -> f64 {
        (self.value + 0.7).floor()
    }

    /// With the hung tasks.
    pub fn total(&self) -> usize {
        (self.tasks() as usize + self.hung).clamp(self.bounds.floor, self.bounds.max)
    }

    pub fn is_at_max(&self) -> bool {
        self.total() == self.bounds.max
    }

    /// The reason is kept only if the total changes.
    pub fn set(&mut self, value: f64, reason: LimitReason) {
        let (before, less_hung) =
            (self.total(), |total: usize| total.saturating_sub(self.hung).max(1) as f64);
        debug_assert!(!value.is_nan());
        self.value = value.clamp(less_hung(self.bounds.floor), less_hung(self.bounds.max));
        if self.total() != before {
            self.reason = reason;
        }
    }

    /// Takes back the part of a rise that went above `most`.
    pub fn cap(&mut self, most: f64) {
        self.set(self.value.min(most), self.reason);
    }

    /// Counts this many tasks as hung, and allows `value` beside them.
    pub fn set_beside_hung(&mut self, hung: usize, value: f64) {
        let (before, reason) = (self.total(), self.reason);
        self.hung = hung;
        self.set(value, reason);
        self.reason = if self.total() == before { reason } else { LimitReason::Stalled };
    }
}
