//! How many threads would keep up, and whether more have helped before.

use std::collections::VecDeque;

use super::facts::Facts;
use super::period::Present;
use crate::stats::Activity;

/// A suggestion leaves the threads this busy.
const TARGET_USE: f64 = 0.8;
/// No step is larger than this factor, since what the tasks call has limits that cannot be seen.
const MAX_STEP: f64 = 10.0;
/// Five minutes of them.
const LEVELS_KEPT: usize = 60;

/// The mean number of busy threads and the tasks finished in a second, over a few seconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Level {
    pub threads: f64,
    pub throughput: f64,
}

impl Level {
    pub fn of(facts: &Facts<'_>) -> Self {
        Self { threads: facts.busy_threads(), throughput: facts.per_second(facts.time.completed) }
    }
}

#[derive(Debug, Default)]
pub(super) struct Levels(VecDeque<Level>);

impl Levels {
    pub fn push(&mut self, level: Level) {
        if self.0.len() == LEVELS_KEPT {
            self.0.pop_front();
        }
        self.0.push_back(level);
    }

    /// An earlier level with far fewer threads, since which throughput has gained under a third as much.
    pub fn not_followed(&self, now: Level) -> Option<Level> {
        let earlier =
            self.0.iter().rfind(|it| it.threads >= 0.5 && it.threads * 1.4 <= now.threads)?;
        let gain = |now: f64, before: f64| now / before - 1.0;
        let followed = gain(now.throughput, earlier.throughput);
        (followed < gain(now.threads, earlier.threads) / 3.0).then_some(*earlier)
    }
}

/// It is more than the pool has, and no more than would use up the cores.
pub(super) fn threads_needed(facts: &Facts<'_>, present: &Present) -> usize {
    let (busy, have) = (facts.busy_threads(), present.workers.max(1) as f64);
    let overload = match facts.time.completed {
        0 => 1.0,
        completed => facts.counts.offered as f64 / completed as f64,
    };
    // Callers that wait for their results offer no more than is done, so only their queue shows them.
    let for_queue = if overload < 1.05 { (busy + facts.mean_queue()).min(2.0 * have) } else { 0.0 };
    let wanted = (busy * overload / TARGET_USE).max(for_queue).min(MAX_STEP * have);
    let for_cores = facts.cpu.cores / facts.share(Activity::Computing);
    round_up(wanted.min(for_cores.round()).max(have + 1.0))
}

/// To two digits, which is all that the estimate has.
fn round_up(threads: f64) -> usize {
    let threads = threads.ceil() as usize;
    threads.next_multiple_of(10_usize.pow(threads.ilog10().saturating_sub(1)))
}
