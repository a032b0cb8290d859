//! Moves the limit in answer to measurements. `README.md` explains the method.

use super::ceiling::{Ceiling, Verdict};
use super::limit::Limit;
use super::measurement::Measurement;
use super::noise::Noise;
use super::reason::LimitReason::{self, Contended, CpuBound, Slowdown, Throughput};

/// The limit settles where tasks take this many times the base.
const MARGIN: f64 = 1.5;
/// A probe lowers the limit to this share, which is just under what the margin adds.
const PROBE: f64 = 0.62;
/// Every other probe goes down this far, since noise can hide what a shallow one finds.
const DEEP_PROBE: f64 = 0.42;
/// Two measurements show whether tasks wait for each other if their numbers differ by this factor.
const TELLING_STEP: f64 = 1.4;
/// The limit on full cores, as a multiple of the tasks that fill them.
const CPU_MARGIN: f64 = 1.25;
/// The most that the same multiple can be while other processes have part of the cores.
const MAX_CPU_MARGIN: f64 = 4.0;
/// Tasks that take this many times the base have slowed down, and not just varied.
pub(super) const SLOWDOWN: f64 = 3.0;

#[derive(Clone, Copy, Debug)]
pub(super) enum Phase {
    /// The limit is multiplied for as long as run times hold. If they do not hold for the first step,
    /// the base was raised in error, and becomes `fallback`.
    Growing { factor: f64, fallback: Option<f64> },
    /// The limit is corrected to keep run times at the margin.
    Steady,
    /// Like `Steady`, but it has fallen since `from`, and it is not yet known whether that helps.
    Shrinking { from: Measurement, resume: f64 },
    /// Like `Steady`, but it has risen since `from`. If run times hold, the base is too low.
    Rising { from: Measurement },
    /// Shrinking has not helped. Either the work is slower or others crowd it, which the next probe tells apart.
    Holding,
    /// The limit is lowered for a moment, to measure the base, and then goes back to `resume`.
    Probing { from: Measurement, resume: f64 },
    /// The limit is back from the ceiling, where the pool finished no more than usual. If it now
    /// finishes less, the work has changed and the ceiling was only met by chance.
    Confirming { from: Measurement },
    /// The limit follows from the CPU time that tasks use.
    CoresFull,
}

const FIRST_STEP: Phase = Phase::Growing { factor: 2.0, fallback: None };

#[derive(Debug)]
pub(super) struct Search {
    phase: Phase,
    /// How long a task takes when it does not wait for others.
    base: Option<f64>,
    /// The last measurement showed a slowdown.
    was_slow: bool,
    /// There has been a slowdown since the last probe, so the base may be that of other work.
    doubts_base: bool,
    ceiling: Ceiling,
}

impl Search {
    pub fn new(base: Option<f64>) -> Self {
        Self {
            phase: FIRST_STEP,
            base,
            was_slow: false,
            doubts_base: false,
            ceiling: Ceiling::default(),
        }
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn base(&self) -> Option<f64> {
        self.base
    }

    /// Forgets that more threads were of no use.
    pub fn reopen(&mut self, limit: &mut Limit) {
        self.cancel_probe(limit);
        (self.phase, self.ceiling) = (FIRST_STEP, Ceiling::default());
    }

    /// More threads may be of use, as far as is known.
    pub fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Growing { fallback: None, .. }) && self.ceiling.is_empty()
    }

    /// Probes start at multiples of this, so that pools which share a bottleneck mostly probe together.
    pub fn period(&self) -> f64 {
        let period = (10.0 * self.base.unwrap_or(0.0)).max(0.5).log2().ceil().exp2();
        // A pool that would grow if it could loses much by a probe, and seldom gains.
        if matches!(self.phase, Phase::Growing { .. }) { 8.0 * period } else { period }
    }

    /// `number` counts periods on the shared clock.
    pub fn start_probe(&mut self, limit: &mut Limit, from: Measurement, number: f64) {
        let is_due = match self.phase {
            Phase::Steady | Phase::Rising { .. } | Phase::Holding => true,
            Phase::Growing { .. } => limit.is_at_max(),
            _ => false,
        };
        let depth = if number % 2.0 == 0.0 { DEEP_PROBE } else { PROBE };
        if is_due && !self.probe(limit, from, depth) {
            // At the floor, only growing can show whether more threads would help.
            (self.base, self.phase) = (Some(from.run_time), FIRST_STEP);
        }
    }

    /// False if the limit can go no lower.
    fn probe(&mut self, limit: &mut Limit, from: Measurement, depth: f64) -> bool {
        self.doubts_base = false;
        let (mut lower, tasks) = (*limit, limit.tasks().min(from.tasks.round()));
        lower.set((depth * tasks).round().min(tasks - 1.0), limit.reason());
        let is_lower = lower.total() < limit.total() && lower.tasks() < tasks;
        if is_lower {
            self.phase = Phase::Probing { from, resume: limit.value() };
            *limit = lower;
        }
        is_lower
    }

    pub fn cancel_probe(&mut self, limit: &mut Limit) {
        if let Phase::Probing { resume, .. } = self.phase {
            limit.set(resume, limit.reason());
            self.phase = Phase::Steady;
        }
    }

    /// Takes the next measurement, which was made at the present limit.
    pub fn judge(&mut self, limit: &mut Limit, recent: Measurement, noise: &Noise) {
        let (before, phase) = (limit.value(), self.phase);
        if let Phase::Confirming { from } = phase {
            if self.ceiling.is_missed_by(&recent, noise) {
                *self = Self::new(Some(from.run_time));
                limit.set(from.tasks, Throughput);
                return self.correct(limit, from, from.run_time, noise);
            }
            self.phase = Phase::Steady;
        }
        self.advance(limit, recent, noise);
        if recent.is_limited() && !matches!(phase, Phase::Probing { .. }) {
            self.update_ceiling(limit, recent, phase, noise);
            limit.cap(self.ceiling.value().unwrap_or(f64::INFINITY).max(before));
        }
    }

    /// `recent` was measured in `phase`.
    fn update_ceiling(
        &mut self,
        limit: &mut Limit,
        recent: Measurement,
        phase: Phase,
        noise: &Noise,
    ) {
        let is_growing = |phase| matches!(phase, Phase::Growing { .. });
        if matches!(self.phase, Phase::CoresFull) || recent.competes_for_cpu() {
            // CPU times bound the limit, and more exactly.
            self.ceiling = Ceiling::default();
        } else if self.ceiling.is_reached_by(&recent) {
            match self.ceiling.judge(&recent, noise) {
                Verdict::NoGain(usual) if limit.value() > usual => {
                    self.base = Some(recent.run_time * usual / recent.tasks / 1.3);
                    self.phase = Phase::Confirming { from: recent };
                    limit.set(usual, cause(&recent));
                }
                // It may have been luck, so the next step is a small one.
                Verdict::Lifted => limit.cap(1.5 * recent.tasks),
                _ => {}
            }
        } else if !is_growing(self.phase) {
            self.ceiling.add(&recent);
        } else if is_growing(phase) && self.ceiling.value().is_none() {
            self.ceiling = Ceiling::default();
        }
    }

    fn advance(&mut self, limit: &mut Limit, recent: Measurement, noise: &Noise) {
        let fill = recent.tasks_to_fill();
        if recent.are_cores_full() && recent.tasks >= 0.9 * fill {
            return self.fit_cores(limit, recent, fill);
        }
        let Some(base) = self.base else {
            // While a burst adds tasks, the time of those in progress overstates the base.
            let is_burst = limit.reason() == LimitReason::Burst;
            let base = if is_burst { recent.run_time.min(recent.timed) } else { recent.run_time };
            return self.follow(limit, recent, base, noise);
        };
        match self.phase {
            Phase::Growing { fallback: Some(fallback), .. }
                if recent.run_time > (1.2 + noise.error(recent.count)) * base =>
            {
                self.phase = Phase::Steady;
                self.follow(limit, recent, fallback, noise);
            }
            Phase::Probing { from, resume } if from.competes_for_cpu() => {
                // CPU time is exact, so it shows gains that are too small for run times to show.
                let change = (from.cpu.used / recent.cpu.used / 1.03).powi(4).clamp(0.7, 2.0);
                self.base = Some(change * from.run_time / MARGIN);
                self.cancel_probe(limit);
                limit.set((resume * change).min(MAX_CPU_MARGIN * fill), CpuBound);
            }
            Phase::Probing { from, .. } => {
                if !self.raise_base(limit, from, recent, base, noise) {
                    self.end_probe(limit, from, recent, base, noise);
                }
            }
            Phase::Shrinking { from, .. }
                if from.tasks >= TELLING_STEP * recent.tasks
                    || is_low(limit)
                    || !recent.is_limited() =>
            {
                let contention = recent.contention_up_to(&from);
                if contention < 0.4 && (MARGIN..SLOWDOWN).contains(&(recent.run_time / base)) {
                    self.phase = Phase::Holding;
                } else if !self.raise_base(limit, from, recent, base, noise) {
                    self.phase = Phase::Steady;
                    self.follow(limit, recent, base, noise);
                }
            }
            Phase::Rising { from } if recent.tasks >= TELLING_STEP * from.tasks => {
                let is_free = from.is_as_quick_with(&recent) && noise.error(from.count) < 0.25;
                self.phase = if is_free {
                    Phase::Growing { factor: 2.0, fallback: Some(base) }
                } else {
                    Phase::Steady
                };
                self.follow(limit, recent, if is_free { recent.run_time } else { base }, noise);
            }
            _ => self.follow(limit, recent, base, noise),
        }
    }

    fn fit_cores(&mut self, limit: &mut Limit, recent: Measurement, fill: f64) {
        self.cancel_probe(limit);
        self.base = Some(recent.run_time.min(recent.timed) * (fill / recent.tasks).min(1.0));
        self.phase = Phase::CoresFull;
        let wanted = (CPU_MARGIN * fill).floor();
        if limit.value() > 1.2 * wanted || (limit.value() < 0.85 * wanted && recent.is_limited()) {
            limit.set(wanted, CpuBound);
        }
    }

    /// If fewer tasks were hardly faster, and well above the base, the work itself has become slower.
    fn raise_base(
        &mut self,
        limit: &mut Limit,
        more: Measurement,
        fewer: Measurement,
        base: f64,
        noise: &Noise,
    ) -> bool {
        let (rise, error) = (fewer.run_time / base, noise.error(fewer.count));
        // One task has no other of its pool to wait for, so less evidence will do.
        let enough = if fewer.tasks < 1.5 { 1.15 } else { 1.3 * (2.0 * error).exp() };
        if !fewer.is_as_quick_with(&more) || rise < enough {
            return false;
        }
        let fallback = Some((1.1 * base).max(fewer.run_time / 2.5));
        self.phase = Phase::Growing { factor: 2.0, fallback };
        // A noisy run time that got this far is likely too high, so it is measured again.
        self.base = (error < 0.12).then_some(fewer.run_time);
        if self.base.is_some() {
            limit.set(2.0 * limit.tasks(), Throughput);
        }
        true
    }

    /// Moves the base, which falls readily and rises slowly, and the limit with it.
    fn end_probe(
        &mut self,
        limit: &mut Limit,
        from: Measurement,
        probe: Measurement,
        base: f64,
        noise: &Noise,
    ) {
        let contention = probe.contention_up_to(&from).clamp(0.0, 1.0);
        let change = match noise.discount(probe.run_time / base, probe.count) {
            rise @ 1.0.. => rise.powf(0.7 * (1.0 - contention)).min(1.1),
            fall => fall,
        };
        self.base = Some(base * change);
        self.cancel_probe(limit);
        limit.set(limit.value() * change, cause(&from));
        if change < 0.85 && contention > 0.75 {
            // Even the probe's tasks may have waited for each other.
            self.probe(limit, probe, if change < 0.7 { 0.25 } else { 0.5 });
        }
    }

    /// Brings the base up to date, and moves the limit if work waits or tasks have slowed down.
    fn follow(&mut self, limit: &mut Limit, recent: Measurement, mut base: f64, noise: &Noise) {
        let change = noise.discount(recent.run_time / base, recent.count);
        if is_low(limit) && change > MARGIN * limit.tasks() {
            // So few tasks cannot have slowed each other so much.
            (base, self.phase) = (recent.run_time, FIRST_STEP);
        } else if change < 1.0 {
            base *= change;
        } else if !recent.is_limited() && change < SLOWDOWN {
            // There are no probes now, so this keeps one lucky measurement from being the base for ever.
            base *= change.powf((recent.span / 30.0).min(1.0));
        }
        self.base = Some(base);
        let is_slow = change > SLOWDOWN && recent.tasks > 2.0;
        if !std::mem::replace(&mut self.was_slow, is_slow) && is_slow {
            // One measurement may have caught a pause, or only the start of a change.
        } else if recent.is_limited() {
            self.correct(limit, recent, base, noise);
        } else if is_slow && recent.timed > SLOWDOWN * base {
            // While tasks pile up, those that finish show too short a time.
            let run_time = recent.run_time.max(recent.tasks / recent.rate());
            self.phase = Phase::Shrinking {
                from: Measurement { run_time, ..recent },
                resume: limit.value(),
            };
            // All work is getting done, so the first cut is a mild one.
            limit.set((PROBE * recent.tasks).max(2.0), Slowdown);
        }
    }

    /// Grows the limit, or moves it towards the margin.
    fn correct(&mut self, limit: &mut Limit, recent: Measurement, base: f64, noise: &Noise) {
        let (before, tasks, fill) = (*limit, limit.tasks(), recent.tasks_to_fill());
        // From `MARGIN` where tasks do not wait for each other, down to 1 at the margin, and below.
        let room = MARGIN * base / recent.run_time;
        let factor = match self.phase {
            Phase::Growing { factor, .. } if room > 1.33 => Some(factor),
            Phase::Growing { .. } if room > 1.25 => Some(2.0),
            _ => (noise.discount(room, recent.count) > 1.35).then_some(2.0),
        };
        if let Some(factor) = factor {
            // The step that tests a raised base has yet to be taken if the base was only just measured.
            let fallback = match self.phase {
                Phase::Growing { fallback, .. } if base == recent.run_time => fallback,
                _ => None,
            };
            self.phase = Phase::Growing { factor: 4.0, fallback };
            self.doubts_base &= fallback.is_some();
            self.base = Some(base.max((base * recent.run_time).sqrt()));
            let most =
                if tasks < fill { (CPU_MARGIN * fill).max(tasks + 1.0) } else { MARGIN * tasks };
            return limit.set((factor * tasks).min(most).min(MAX_CPU_MARGIN * fill), Throughput);
        }
        let change = noise.discount(room * tasks / limit.value(), recent.count);
        if matches!(self.phase, Phase::Holding) && change < 1.0 && !self.was_slow {
            return;
        }
        let reason = if self.was_slow { Slowdown } else { cause(&recent) };
        limit.set((limit.value() * change).max(MARGIN).min(MAX_CPU_MARGIN * fill), reason);
        self.doubts_base |= self.was_slow;
        self.phase = match self.phase {
            Phase::Shrinking { .. } if change <= 0.95 => self.phase,
            _ if change < 0.9 && limit.total() < before.total() => {
                Phase::Shrinking { from: recent, resume: before.value() }
            }
            Phase::Rising { .. } if change >= 1.0 => self.phase,
            _ if change > 1.05 => Phase::Rising { from: recent },
            _ => Phase::Steady,
        };
        if self.doubts_base && !matches!(self.phase, Phase::Shrinking { .. }) {
            self.probe(limit, recent, DEEP_PROBE);
        }
    }
}

/// Only a probe or full cores can take the limit lower.
fn is_low(limit: &Limit) -> bool {
    limit.tasks() <= MARGIN.ceil() || limit.total() == limit.bounds.floor
}

fn cause(measurement: &Measurement) -> LimitReason {
    if measurement.waits_for_cpu() { CpuBound } else { Contended }
}
