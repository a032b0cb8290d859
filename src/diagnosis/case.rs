//! What the rules go by, and the words that they share.

use super::facts::Facts;
use super::period::Present;
use super::threads_needed::Levels;
use crate::stats::{Cause, Diagnosis, Roughly};
use crate::task::TaskNames;

/// All that a rule may go by.
pub(super) struct Case<'a> {
    pub window: Facts<'a>,
    /// The periods in which tasks waited for a thread, if that is more than chance.
    pub queued: Option<Facts<'a>>,
    /// The same for tasks that waited for their key.
    pub queued_by_key: Option<Facts<'a>>,
    pub present: &'a Present,
    pub levels: &'a Levels,
    pub names: &'a TaskNames,
    /// The verdict so far.
    pub current: &'a Diagnosis,
}

impl Case<'_> {
    /// A threshold that is easier to meet for the cause that the pool has already, so it does not flap.
    pub fn bar(&self, cause: Cause, to_enter: f64, to_stay: f64) -> f64 {
        if self.current.cause == cause { to_stay } else { to_enter }
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// With a decimal only where it matters.
pub(super) fn amount(number: f64) -> String {
    let digits = if number < 10.0 { 10.0 } else { 1.0 };
    ((number * digits).round() / digits).to_string()
}

/// What the queue costs.
pub(super) fn symptom(facts: &Facts<'_>) -> String {
    let (lost, waited) = (facts.counts.lost, facts.counts.wait.mean().unwrap_or_default());
    if lost > 0 {
        format!("{} tasks a second are lost", amount(facts.per_second(lost)))
    } else if facts.counts.found_full > 0 {
        format!("{} tasks a second find no room", amount(facts.per_second(facts.counts.found_full)))
    } else if facts.time.completed > 0 {
        format!("tasks queue for {}", Roughly(waited))
    } else {
        "tasks queue and none finishes".into()
    }
}
