//! Logs the first few failures from each call site in full, and then only how many there were.

use std::panic::Location;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::counters::REPORT_EVERY_NANOS;
use super::events;
use crate::task::{FailureCause, TaskFailure};
use crate::time::now;

const MAX_IN_FULL: u64 = 5;

/// A program has only so many call sites, which bounds the map.
#[derive(Default)]
pub(super) struct FailureLog(Mutex<FxHashMap<(&'static Location<'static>, FailureCause), Site>>);

struct Site {
    logged: u64,
    /// How many have not been logged, and the latest of them.
    held_back: Option<(u64, TaskFailure)>,
    summary_due: u64,
}

impl FailureLog {
    pub fn report(&self, failure: &TaskFailure) {
        let mut sites = self.0.lock();
        let site = sites.entry((failure.task.location, failure.cause)).or_insert_with(|| Site {
            logged: 0,
            held_back: None,
            summary_due: now() + REPORT_EVERY_NANOS,
        });
        if site.logged == MAX_IN_FULL {
            let count = site.held_back.take().map_or(0, |(count, _)| count);
            site.held_back = Some((count + 1, failure.clone()));
            return;
        }
        site.logged += 1;
        drop(sites);
        events::failed(failure);
    }

    /// Logs the summaries that are due. A site that had nothing to sum up starts afresh.
    pub fn summarise(&self, is_last: bool) {
        let (now, mut summaries) = (now(), Vec::new());
        self.0.lock().retain(|_, site| {
            if now < site.summary_due && !is_last {
                return true;
            }
            site.summary_due = now + REPORT_EVERY_NANOS;
            site.held_back.take().map(|summary| summaries.push(summary)).is_some()
        });
        summaries.into_iter().for_each(|(count, latest)| events::more_failed(count, latest));
    }
}

impl Drop for FailureLog {
    fn drop(&mut self) {
        self.summarise(true);
    }
}
