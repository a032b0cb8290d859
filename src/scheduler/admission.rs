//! The admission rules, as pure functions of the pool's load and settings.

use crate::config::{PoolConfig, RejectionPolicy};
use crate::groups::GroupLoad;
use crate::permits::Place;
use crate::stats::{AppliedPolicy, PoolState, RejectReason};
use crate::time::TimeLimit;

/// What the submitter does if there is no room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WaitMode {
    /// Whatever the pool's policy says.
    Policy,
    /// Calls the user's rejection handler.
    Handler,
    /// Waits on this thread, up to a limit.
    Until(TimeLimit),
    /// Waits in a future.
    Async,
    /// It has a permit, so its task is queued all the same.
    Reserved(Place),
}

/// The pool as one new task finds it.
#[derive(Clone, Copy)]
pub(super) struct Load {
    pub state: PoolState,
    pub threads: usize,
    /// Tasks that are running and not waiting on the pool.
    pub in_progress: usize,
    /// How many may be in progress.
    pub limit: usize,
    /// An idle worker is left over once every ready task has one.
    pub has_idle_worker: bool,
    pub queued: usize,
    /// If the task's key is in use, how many tasks wait for it.
    pub behind_key: Option<usize>,
    /// The task's group, if the pool is sharing.
    pub group: Option<GroupLoad>,
    /// A thread for this task has failed to start.
    pub spawn_failed: bool,
    /// Expired tasks whose closures are yet to be dropped.
    pub expired: usize,
    /// Places that permits hold, other than those that `queued` includes.
    pub permits: usize,
    /// How many more tasks could start at once, on idle workers or new ones.
    pub free_threads: usize,
}

impl Load {
    /// Counts permits as the tasks that they will become. `of_key` and `of_group` are those of the new task's.
    pub fn with_permits(mut self, total: usize, of_key: usize, of_group: usize) -> Self {
        // Those behind a key, or above a group's cap, will be queued however many threads are free.
        let behind_key = of_key.saturating_sub(self.behind_key.is_none().into());
        if of_key > 0 {
            self.behind_key = Some(self.behind_key.unwrap_or(0) + behind_key);
        }
        let above_cap = self.group.as_mut().map_or(0, |group| {
            (group.ready, group.backlog) = (group.ready + of_group, group.backlog + of_group);
            let above_cap =
                of_group.min((group.running + group.ready).saturating_sub(group.max_running));
            if of_group > 0 && !group.can_start_another() {
                group.running = group.running.max(group.max_running);
            }
            above_cap
        });
        let to_queue = behind_key.max(above_cap);
        Self { queued: self.queued + to_queue, permits: total - to_queue, ..self }
    }

    /// Whether the task would take a place that is held, or more than its group's share of the rest.
    fn is_kept_out_by_permits(self, free_space: usize) -> bool {
        let unheld = free_space.saturating_add(self.free_threads).saturating_sub(self.permits);
        let is_over_share =
            |group: GroupLoad| self.permits >= self.free_threads && !group.may_queue(unheld);
        self.permits > 0 && (unheld == 0 || self.group.is_some_and(is_over_share))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Room {
    NewThread,
    Queue,
    None(RejectReason),
}

/// Where the task goes.
pub(super) fn find_room(load: Load, config: &PoolConfig) -> Room {
    if load.state.is_shutdown() {
        return Room::None(RejectReason::ShutDown);
    } else if is_cleanup_behind(load.expired, config) {
        return Room::None(RejectReason::Saturated);
    } else if load.behind_key.is_some_and(|waiting| waiting >= config.key_limit())
        && config.queue_limit() > 0
    {
        return Room::None(RejectReason::KeyLimit);
    }
    let could_start = load.behind_key.is_none()
        && load.state == PoolState::Running
        && !load.group.is_some_and(GroupLoad::is_at_cap);
    let has_idle_worker =
        could_start && load.has_idle_worker && load.group.is_none_or(GroupLoad::can_start_another);
    let free_space = config.queue_limit().saturating_sub(load.queued);
    let is_unheld = !load.is_kept_out_by_permits(free_space);
    let fits = is_unheld
        && (has_idle_worker
            || load.group.map_or(free_space > 0, |group| group.may_queue(free_space)));
    // Other groups hold every thread that there is so far.
    let is_crowded_out =
        load.group.is_some_and(|group| group.has_rivals && group.running + group.ready == 0);
    let can_grow = is_unheld && could_start && load.threads.max(load.in_progress) < load.limit;
    let wants_thread = load.threads < config.core_threads.max(1)
        || !fits
        || ((config.grows_eagerly() || is_crowded_out) && !has_idle_worker);

    if can_grow && wants_thread && !load.spawn_failed {
        Room::NewThread
    } else if can_grow && load.spawn_failed && (load.threads == 0 || !fits) {
        Room::None(RejectReason::SpawnFailed)
    } else if fits {
        Room::Queue
    } else if load.group.is_some_and(|group| group.backlog > 0 || group.is_at_cap()) {
        Room::None(RejectReason::GroupLimit)
    } else {
        Room::None(RejectReason::Saturated)
    }
}

/// Expired closures still hold their memory, so slow destructors must not let them pile up for ever.
pub(super) fn is_cleanup_behind(expired: usize, config: &PoolConfig) -> bool {
    expired / 4 >= config.queue_limit().max(1024)
}

/// What becomes of a task that found no room.
pub(super) fn policy_for(mode: WaitMode, policy: RejectionPolicy) -> AppliedPolicy {
    match (mode, policy) {
        (WaitMode::Handler, _) => AppliedPolicy::Custom,
        (WaitMode::Until(limit), _) if limit.has_passed() => AppliedPolicy::Abort,
        (WaitMode::Until(_) | WaitMode::Async, _) => AppliedPolicy::Block,
        (_, RejectionPolicy::Block) => AppliedPolicy::Block,
        (_, RejectionPolicy::Abort) => AppliedPolicy::Abort,
        (_, RejectionPolicy::CallerRuns) => AppliedPolicy::CallerRuns,
        (_, RejectionPolicy::Discard) => AppliedPolicy::Discard,
        (_, RejectionPolicy::DiscardOldest) => AppliedPolicy::DiscardOldest,
    }
}

/// What `find_room` would say for the coming tasks, so that submitters need not ask it for each.
///
/// The backlog is every task that is accepted and not started, whether a worker is free for it or not.
#[derive(Clone, Copy, Default)]
pub(super) struct Limits {
    /// A task is certain to be queued while the backlog is shorter than this.
    pub backlog: u64,
    /// The same for a task with a key, which cannot count on an idle worker or pass its key's limit.
    pub backlog_for_keyed: u64,
    /// The part of the backlog that idle workers will take, which does not count as queued.
    pub idle_workers: u64,
}

pub(super) fn limits(
    threads: usize,
    idle_workers: usize,
    limit: usize,
    config: &PoolConfig,
) -> Limits {
    if !(config.core_threads.max(1)..=config.max_threads).contains(&threads) {
        return Limits::default();
    }
    let can_grow = threads < limit;
    let space = if config.grows_eagerly() && can_grow { 0 } else { config.queue_limit() };
    Limits {
        backlog: space.saturating_add(idle_workers) as u64,
        backlog_for_keyed: space.min(config.key_limit()) as u64,
        idle_workers: idle_workers as u64,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_within_the_limits_is_one_that_the_rules_would_queue() {
        let (mut random, mut within) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let mut config = PoolConfig::default();
            config.max_threads = random.usize(1..4);
            config.core_threads = random.usize(..=config.max_threads);
            config.queue_capacity = random.usize(..4).into();
            config.max_queued_per_key = random.bool().then(|| random.usize(1..3));
            config.eager_growth = random.bool();
            let threads = random.usize(..5);
            let (idle, ready, held) =
                (random.usize(..=threads), random.usize(..5), random.usize(..3));
            let behind_key = random.bool().then(|| random.usize(..=held));
            let limit = random.usize(config.core_threads.max(1)..=config.max_threads);
            let limits = limits(threads, idle, limit, &config);
            let backlog =
                if behind_key.is_some() { limits.backlog_for_keyed } else { limits.backlog };
            let permits = random.usize(..3);
            if ready + held + permits < backlog as usize {
                let load = Load {
                    state: PoolState::Running,
                    threads,
                    in_progress: threads - idle,
                    limit,
                    has_idle_worker: ready < idle,
                    queued: ready.saturating_sub(idle) + held,
                    behind_key,
                    group: None,
                    spawn_failed: false,
                    expired: 0,
                    permits: 0,
                    free_threads: idle.saturating_sub(ready),
                };
                let of_key = behind_key.map_or(0, |_| random.usize(..=permits));
                let load = load.with_permits(permits, of_key, 0);
                assert_eq!(find_room(load, &config), Room::Queue);
                within += 1;
            }
        }
        assert!(within > 1_000);
    }
}
