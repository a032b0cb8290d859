//! Turns a stream of samples into measurements for the search, and those into decisions.

use super::limit::{Bounds, Limit};
use super::measurement::{Measurement, Sample, Totals};
use super::mix::{Finished, Mix};
use super::noise::Noise;
use super::reason::LimitReason;
use super::search::{Phase, SLOWDOWN, Search};
use super::stall::{Progress, Stalls};

/// The time that the controller expects between samples, in seconds.
pub(crate) const TICK: f64 = 0.025;
/// The shortest measurement is two ticks.
const MIN_SPAN: f64 = 1.8 * TICK;
/// After this long with no work kept waiting, the next work may be of another kind.
const QUIET: f64 = 1.0;
/// A limit that has not been reached for this long comes down to twice what was used.
const UNUSED: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Decision {
    pub limit: usize,
    /// The limit to apply. It is below `limit` during a probe.
    pub in_force: usize,
    pub reason: LimitReason,
    /// More threads may be of use, so the pool should raise the limit rather than refuse a task.
    pub may_grow: bool,
}

impl Decision {
    /// With no probe under way.
    pub fn fixed(limit: usize, reason: LimitReason, may_grow: bool) -> Self {
        Self { limit, in_force: limit, reason, may_grow }
    }
}

/// A change of the limit that tasks from before it still hide.
#[derive(Clone, Copy, Debug)]
struct Change {
    at: f64,
    is_up: bool,
    /// The count of completed tasks at which one round of them has ended.
    ends_at: f64,
}

/// It reads no clock and has no effects: the same samples always give the same decisions.
#[derive(Debug)]
pub(crate) struct Controller {
    limit: Limit,
    search: Search,
    mix: Mix,
    noise: Noise,
    stalls: Stalls,
    totals: Totals,
    at_last_finish: Totals,
    /// Where the next measurement starts.
    window: Totals,
    last: Option<Measurement>,
    change: Option<Change>,
    /// The base and the total limit from before the present stalls, if a base was known.
    before_stall: Option<(f64, usize)>,
    limited_at: f64,
    /// The most tasks seen in progress, and since when.
    peak: (usize, f64),
}

impl Controller {
    pub fn new(bounds: Bounds, first: &Sample, reason: LimitReason) -> Self {
        let totals = Totals::default().after(first, Finished::default(), None);
        Self {
            limit: Limit::new(bounds, first.limit, reason),
            search: Search::new(None),
            mix: Mix::default(),
            noise: Noise::default(),
            stalls: Stalls::new(first),
            totals,
            at_last_finish: totals,
            window: totals,
            last: None,
            change: None,
            before_stall: None,
            limited_at: first.at,
            peak: (0, first.at),
        }
    }

    pub fn step(&mut self, sample: &Sample) -> Decision {
        if sample.limit > self.limit.total() && self.decision().may_grow {
            self.limit.set((sample.limit - self.limit.hung) as f64, LimitReason::Burst);
        }
        let (previous, before) = (self.totals, self.limit);
        self.totals = previous.after(
            sample,
            self.mix.count(&sample.finished, self.search.base()),
            self.stalls.hung_before(),
        );
        // A late sample may mean that the whole process was paused, which is neither a stall nor a lull.
        let lateness = (sample.at - previous.at - 4.0 * TICK).max(0.0);
        self.limited_at += lateness;
        self.stalls.excuse(lateness);
        self.check_progress(sample);
        let is_late = lateness > self.search.base().unwrap_or(0.0);
        if self.totals.hung != previous.hung || self.limit.hung != before.hung || is_late {
            self.window = self.totals;
        }
        self.check_quiet(sample);
        self.measure(sample);
        let period = |at: f64| (at / self.search.period()).floor();
        if let Some(last) = self.last.filter(Measurement::is_limited)
            && sample.is_limited
            && period(sample.at) != period(previous.at)
        {
            let number = period(sample.at);
            self.search.start_probe(&mut self.limit, last, number);
        }
        self.note_change(before, sample);
        self.decision()
    }

    fn decision(&self) -> Decision {
        let mut settled = self.limit;
        if let Phase::Probing { resume, .. } = self.search.phase() {
            settled.set(resume, settled.reason());
        }
        Decision {
            limit: settled.total(),
            in_force: self.limit.total(),
            reason: settled.reason(),
            may_grow: self.search.is_open(),
        }
    }

    fn check_progress(&mut self, sample: &Sample) {
        let finished = self.totals.since(&self.at_last_finish);
        if let Some(finished) = finished {
            self.noise.add_sample(finished);
            self.at_last_finish = self.totals;
        }
        let run_time = finished.map(|it| it.timed);
        let descent =
            self.descent().filter(|&(_, total)| sample.started.len() as f64 + 1.0 <= total);
        match self.stalls.check(sample, run_time, descent.map(|(from, _)| from)) {
            Progress::Normal { hung } => self.limit.hung = hung,
            Progress::Blocked { hung } => self.make_room_beside(hung),
            Progress::Stalled { hung, more, is_first } => {
                if is_first {
                    self.before_stall = self.search.base().map(|base| (base, self.limit.total()));
                }
                self.limit.set_beside_hung(hung, more as f64);
                (self.search, self.last, self.change) = (Search::new(None), None, None);
            }
            Progress::OnlyLong => {
                // If tasks were quick before, another pool may only have kept them from a lock.
                let (base, total) = self.before_stall.take().unzip();
                self.limit.set_beside_hung(0, total.unwrap_or(self.limit.total()) as f64);
                self.search = Search::new(base.or(run_time));
            }
        }
    }

    /// If the limit has been lowered on trial, the measurement and the total limit from before.
    fn descent(&self) -> Option<(Measurement, f64)> {
        let (Phase::Shrinking { from, resume } | Phase::Probing { from, resume }) =
            self.search.phase()
        else {
            return None;
        };
        Some((from, resume + self.limit.hung as f64))
    }

    /// Hung tasks have taken up a lowered limit. They no longer count against it, up to what it was before.
    fn make_room_beside(&mut self, hung: usize) {
        let room = self.descent().map_or(0.0, |(_, total)| total) - hung as f64;
        self.search.cancel_probe(&mut self.limit);
        self.limit.set_beside_hung(hung, room.min(self.limit.value()));
        (self.change, self.last) = (None, None);
    }

    fn check_quiet(&mut self, sample: &Sample) {
        let initial = self.limit.bounds.initial as f64;
        self.peak.0 = self.peak.0.max(sample.in_progress.saturating_sub(self.limit.hung));
        if sample.is_limited {
            self.limited_at = sample.at;
        } else if sample.at - self.limited_at >= QUIET {
            self.search.reopen(&mut self.limit);
            self.limit.set(self.limit.value().max(initial), LimitReason::Quiet);
        }
        if sample.at - self.peak.1 >= UNUSED {
            if sample.at - self.limited_at >= UNUSED {
                let enough = initial.max(2.0 * self.peak.0 as f64);
                self.limit.set(self.limit.value().min(enough), LimitReason::Quiet);
            }
            self.peak = (0, sample.at);
        }
    }

    fn measure(&mut self, sample: &Sample) {
        let Some(recent) = self.totals.since(&self.window) else { return };
        let is_probing = matches!(self.search.phase(), Phase::Probing { .. });
        if (self.change.is_some() || is_probing) && self.has_collapsed(&recent) {
            // A round of such slow tasks would take too long to wait for.
            self.search.cancel_probe(&mut self.limit);
            (self.change, self.last, self.window) = (None, None, self.totals);
        } else if let Some(change) = self.change {
            let old = sample.started.iter().filter(|&&at| at <= change.at).count();
            let are_gone = old.saturating_sub(self.limit.hung) as f64 <= 0.1 * self.limit.tasks();
            if self.totals.completed >= change.ends_at || (are_gone && !change.is_up) {
                (self.change, self.window) = (None, self.totals);
            }
        } else if self.is_enough(&recent) {
            self.last.replace(recent).inspect(|last| self.noise.add_measurement(last, &recent));
            self.window = self.totals;
            let has_not_helped = |(from, _)| recent.is_as_quick_with(&from);
            if self.descent().is_some_and(has_not_helped)
                && let Some(hung) = self.stalls.find_old(sample, &recent)
            {
                return self.make_room_beside(hung);
            }
            let reason = self.limit.reason();
            self.search.judge(&mut self.limit, recent, &self.noise);
            if self.limit.reason() == LimitReason::Slowdown && reason != LimitReason::Slowdown {
                // The work has changed, and its noise with it.
                self.noise = Noise::default();
            }
        }
    }

    fn has_collapsed(&self, recent: &Measurement) -> bool {
        let is_far_above = |last: Measurement| {
            recent.run_time > SLOWDOWN * last.run_time
                && recent.span >= MIN_SPAN.max(2.0 * last.run_time)
        };
        recent.count >= 3.0 && self.last.is_some_and(is_far_above)
    }

    fn is_enough(&self, recent: &Measurement) -> bool {
        let has_round = recent.count >= recent.tasks;
        // A slowdown shows long before a round of slow tasks has ended.
        let is_overdue =
            recent.count >= 8.0 && self.search.base().is_some_and(|it| recent.span >= 2.0 * it);
        let is_within = |error| recent.span >= MIN_SPAN && self.noise.error(recent.count) < error;
        let is_slow = self.search.base().is_some_and(|base| recent.timed > SLOWDOWN * base);
        match self.search.phase() {
            Phase::Growing { fallback: None, .. } if is_slow && recent.count >= 4.0 => {
                is_within(0.35)
            }
            Phase::Probing { .. } => {
                has_round && recent.count >= 2.0 && recent.span >= self.search.period() / 8.0
            }
            Phase::Shrinking { .. } => has_round && is_within(0.35),
            Phase::Growing { fallback: Some(_), .. } => (has_round || is_overdue) && is_within(0.2),
            _ => (has_round || is_overdue) && is_within(0.35),
        }
    }

    fn note_change(&mut self, before: Limit, sample: &Sample) {
        let (old, new) = (before.tasks(), self.limit.tasks());
        if new != old {
            self.window = self.totals;
        }
        if (new - old).abs() > 0.1 * old && self.limit.hung == before.hung {
            let round = (sample.in_progress as f64).max(if sample.is_limited { new } else { 0.0 });
            let ends_at = self.totals.completed + round;
            self.change = Some(Change { at: sample.at, is_up: new > old, ends_at });
        }
    }
}
