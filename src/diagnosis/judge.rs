//! Turns a pool's periods into a verdict that does not flap.

use super::case::Case;
use super::facts::Facts;
use super::period::{Period, Present};
use super::pressure::{FOR_KEY, FOR_THREAD, Streak};
use super::rules::diagnose;
use super::threads_needed::{Level, Levels};
use crate::stats::{Cause, Diagnosis};
use crate::task::TaskNames;

/// How many periods a verdict looks back.
const WINDOW: usize = 10;
/// In how many periods in a row a new cause must be found.
const CONFIRMATIONS: usize = 3;
const PERIODS_PER_LEVEL: usize = 5;

#[derive(Debug)]
pub(crate) struct Judge {
    window: Vec<Period>,
    periods_seen: usize,
    for_thread: Streak,
    for_key: Streak,
    levels: Levels,
    had_stuck_tasks: bool,
    /// The pool's limit, `max_threads` and `auto_size` at the end of the last period.
    last_size: Option<(usize, usize, bool)>,
    verdict: Diagnosis,
    /// Another cause than the verdict's, and how often in a row it has been found.
    challenger: Option<(Cause, usize)>,
}

impl Judge {
    pub fn new() -> Self {
        Self {
            window: Vec::new(),
            periods_seen: 0,
            for_thread: Streak::default(),
            for_key: Streak::default(),
            levels: Levels::default(),
            had_stuck_tasks: false,
            last_size: None,
            verdict: Diagnosis::healthy(),
            challenger: None,
        }
    }

    /// Whether it has nothing left to say: the pool is healthy, and was idle for the whole window.
    pub fn is_done(&self) -> bool {
        self.verdict.cause == Cause::Healthy && self.window.iter().all(Period::is_idle)
    }

    /// Adds a period, and gives the diagnosis as of its end.
    pub fn judge(&mut self, mut period: Period, present: &Present, names: &TaskNames) -> Diagnosis {
        let size = (present.limit, present.max_threads, present.auto_size);
        let (limit, max_threads, auto_size) = self.last_size.replace(size).unwrap_or(size);
        // Work that was lost under a lower limit must not be judged by a higher one.
        period.capacity = present.workers.clamp(1, present.limit.min(limit).max(1));
        self.for_thread.note(period.ready, period.time.completed);
        self.for_key.note(period.behind_key, period.time.completed);
        if self.window.len() == WINDOW {
            self.window.remove(0);
        }
        self.window.push(period);
        self.periods_seen += 1;

        let (window, current) = (&*self.window, &self.verdict);
        let was_pressed = current.cause != Cause::Healthy;
        let case = Case {
            window: Facts::of(window),
            queued: FOR_THREAD.pressed(window, &self.for_thread, was_pressed).map(Facts::of),
            queued_by_key: FOR_KEY.pressed(window, &self.for_key, was_pressed).map(Facts::of),
            present,
            levels: &self.levels,
            names,
            current,
        };
        let (found, facts) = (diagnose(&case), Facts::of(window));
        if self.periods_seen.is_multiple_of(PERIODS_PER_LEVEL) {
            self.levels.push(Level::of(&facts.last(PERIODS_PER_LEVEL)));
        }

        let before = self.challenger.take().filter(|(cause, _)| *cause == found.cause);
        let times = before.map_or(1, |(_, times)| times + 1);
        if found.cause == self.verdict.cause || times == CONFIRMATIONS {
            self.verdict = found;
        } else {
            self.challenger = Some((found.cause, times));
        }

        let by_label = facts.split_by_label().into_iter();
        let diagnosis = Diagnosis {
            window: facts.elapsed(),
            time: facts.split,
            time_by_task: by_label.map(|(label, time)| (names.label_value(label), time)).collect(),
            cpu: facts.cpu,
            ..self.verdict.clone()
        };

        // The long run times and the queue that stuck tasks leave behind are no new cause.
        let had_stuck_tasks = std::mem::replace(&mut self.had_stuck_tasks, present.stuck > 0);
        let is_unstuck = diagnosis.cause == Cause::Stuck && had_stuck_tasks && present.stuck == 0;
        // Nor is the queue from before the pool was allowed more threads.
        let is_enlarged = present.max_threads > max_threads || (present.auto_size && !auto_size);
        if is_unstuck || is_enlarged {
            self.window.clear();
            (self.for_thread, self.for_key) = Default::default();
        }
        diagnosis
    }
}
