//! How many tasks and items a batch may have under way, and how many items go in a task.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::config::PoolConfig;

/// Items share a task until it takes about this long. Its own cost is then near a hundredth.
const TASK_NANOS: u64 = 100_000;
/// A task of several items that is not over after this long keeps only one of them.
pub(super) const MAX_SHARED_NANOS: u64 = 20_000_000;
const MAX_ITEMS_PER_TASK: usize = 2048;
/// Enough that one slow item seldom leaves the other threads with nothing to do.
const TASKS_PER_THREAD: usize = 16;
/// If tasks are quick, the window grows until each thread has this much to do. Its caller then seldom wakes.
const WORK_PER_THREAD_NANOS: u64 = 4_000_000;
/// It grows no further than this, since some steps look at every task.
const MAX_QUICK_TASKS: usize = 1024;
/// The default window holds no more than this, unless it has more tasks than that.
const MAX_ITEMS: usize = 65_536;
/// A task gets one item for each this many that have been timed, so that a few quick ones mislead little.
const TIMED_PER_ITEM: u64 = 8;
/// Older timings fade once there is this much time in them.
const HISTORY_NANOS: u64 = 4 * WORK_PER_THREAD_NANOS;

/// The timings that tasks have left for their batch. The two halves need not be of one instant.
#[derive(Default)]
pub(super) struct Tally {
    items: AtomicU64,
    nanos: AtomicU64,
}

impl Tally {
    pub fn add(&self, items: usize, nanos: u64) {
        self.nanos.fetch_add(nanos, Relaxed);
        self.items.fetch_add(items as u64, Relaxed);
    }
}

/// What a batch's task options and pool mean for its limits.
#[derive(Clone, Copy, Default)]
pub(super) struct Constraints {
    /// An option would not hold for an item that shared its task.
    pub needs_own_task: bool,
    pub has_deadline: bool,
    /// Its tasks are delayed or retried, and so count towards `max_delayed_tasks`.
    pub is_timed: bool,
    /// A test drives the pool, so nothing may depend on how long things take.
    pub is_driven: bool,
}

#[derive(Default)]
pub(super) struct Limits {
    /// The user's choices.
    pub window: Option<usize>,
    pub max_items_per_task: Option<usize>,
    pub constraints: Constraints,
    /// What the pool's settings allow.
    threads: usize,
    most_tasks: usize,
    most_timed: usize,
    may_share: bool,
    pub tally: Arc<Tally>,
    timed_items: u64,
    timed_nanos: u64,
}

/// The limits for one round of submitting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Plan {
    pub tasks: usize,
    pub items: usize,
    pub items_per_task: usize,
}

impl Limits {
    pub fn new(constraints: Constraints) -> Self {
        Self { constraints, ..Self::default() }
    }

    /// `threads` is how many of its tasks the pool may run at once.
    pub fn follow(&mut self, config: &PoolConfig, threads: usize) {
        let has_deadline = self.constraints.has_deadline || config.start_deadline.is_some();
        // Half the queue is left to other submitters. An item with a deadline must not spend it behind
        // the batch's own.
        let queued = if has_deadline { 0 } else { config.queue_limit() / 2 };
        (self.threads, self.most_tasks) = (threads, threads.saturating_add(queued));
        // A delayed task cannot wait for a place among the others, and would be refused.
        self.most_timed = match self.constraints.is_timed {
            true => (config.max_delayed_tasks / 2).max(1),
            false => usize::MAX,
        };
        self.may_share = !has_deadline && !self.constraints.needs_own_task;
    }

    /// Items that are slow to make are often large, so they too should be few.
    pub fn add_time_to_draw(&mut self, nanos: u64) {
        self.timed_nanos += nanos;
    }

    /// For when the items have turned out slower than they were timed to be.
    pub fn forget_timings(&mut self) {
        self.collect_timings();
        (self.timed_items, self.timed_nanos) = (0, 0);
    }

    fn collect_timings(&mut self) {
        self.timed_items += self.tally.items.swap(0, Relaxed);
        self.timed_nanos += self.tally.nanos.swap(0, Relaxed);
        while self.timed_nanos > HISTORY_NANOS {
            (self.timed_items, self.timed_nanos) = (self.timed_items / 2, self.timed_nanos / 2);
        }
    }

    /// Whether results come so fast that waking the caller for each would slow the work.
    pub fn are_tasks_quick(&self) -> bool {
        self.timed_items >= TIMED_PER_ITEM && self.timed_nanos / self.timed_items < 4 * TASK_NANOS
    }

    /// How many items take this long, as far as the timings can be trusted.
    fn items_in(&self, nanos: u64, most: u64) -> usize {
        let items = self.timed_items.saturating_mul(nanos) / self.timed_nanos.max(1);
        items.min(most).min(MAX_ITEMS as u64) as usize
    }

    pub fn plan(&mut self, caller_may_share: bool) -> Plan {
        match self.constraints.is_driven {
            true => self.forget_timings(),
            false => self.collect_timings(),
        }
        let least_tasks = self.threads.saturating_mul(TASKS_PER_THREAD).min(self.most_tasks);
        let items = self.window.unwrap_or(MAX_ITEMS.max(least_tasks));
        let most_per_task = match self.may_share && caller_may_share {
            true => self.max_items_per_task.unwrap_or(MAX_ITEMS_PER_TASK).min(items / least_tasks),
            false => 1,
        };
        let items_per_task =
            self.items_in(TASK_NANOS, self.timed_items / TIMED_PER_ITEM).min(most_per_task).max(1);
        let work = WORK_PER_THREAD_NANOS.saturating_mul(self.threads as u64);
        let for_work = self.items_in(work, self.timed_items) / items_per_task;
        let tasks = match self.window {
            Some(window) if items_per_task == 1 => window,
            _ => for_work.min(MAX_QUICK_TASKS).clamp(least_tasks, self.most_tasks),
        };
        Plan { tasks: tasks.min(self.most_timed), items, items_per_task }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(threads: usize, queue: usize) -> Limits {
        let (mut limits, mut config) = (Limits::default(), PoolConfig::default());
        config.queue_capacity = queue.into();
        limits.follow(&config, threads);
        limits
    }

    fn items_per_task(limits: &mut Limits, timed: usize, nanos_each: u64) -> usize {
        limits.tally.add(timed, timed as u64 * nanos_each);
        limits.plan(true).items_per_task
    }

    #[test]
    fn a_task_gets_the_items_that_fit_in_its_time() {
        for (nanos_each, expected) in
            [(0, 2048), (5, 2048), (1_000, 100), (60_000, 1), (1 << 40, 1)]
        {
            assert_eq!(items_per_task(&mut limits(2, 1024), 20_000, nanos_each), expected);
        }
    }

    #[test]
    fn a_few_quick_items_are_not_trusted_and_slow_ones_soon_outweigh_many() {
        let mut limits = limits(2, 1024);
        assert_eq!(items_per_task(&mut limits, 15, 5), 1);
        assert_eq!(items_per_task(&mut limits, 1_000_000, 5), 2048);
        assert_eq!((0..10).map(|_| items_per_task(&mut limits, 2, 10_000_000)).last(), Some(1));
    }

    #[test]
    fn the_window_grows_for_quick_tasks_within_half_the_queue() {
        for (nanos_each, expected) in [(1_000_000, 32), (100_000, 80), (1_000, 514)] {
            let mut limits = limits(2, 1024);
            limits.tally.add(1_024, 1_024 * nanos_each);
            assert_eq!(limits.plan(false).tasks, expected);
        }
    }

    #[test]
    fn a_large_pool_gets_small_tasks_and_half_its_queue() {
        let mut limits = limits(200, 1024);
        assert_eq!(items_per_task(&mut limits, 1_000_000, 5), 92);
        assert_eq!(limits.plan(true).tasks, 712);
    }
}
