//! What the state's lock guards, and the questions that involve more than one of its parts.

use std::collections::VecDeque;
use std::sync::Arc;

use super::admission::{self, Load, Room};
use super::backlog::Backlog;
use super::counters::Counters;
use super::slots::{SlotIndex, Slots};
use super::submitters::{Refusal, RefusalCause, Submitter, Submitters, Ticket};
use super::timers::{BackgroundThread, Duty, Timer, Timers};
use super::waits::Waits;
use crate::config::PoolConfig;
use crate::groups::GroupId;
use crate::permits::{Permits, Place};
use crate::schedules::Schedules;
use crate::sizing::Size;
use crate::stats::{AppliedPolicy, Cause, Diagnosis, PoolState, RejectReason, Window};
use crate::sync::thread::JoinHandle;
use crate::task::{GroupIndex, Job, TaskId};
use crate::worker_state::Stateless;

/// All that workers need to end one task and start the next.
pub(super) struct State {
    pub backlog: Backlog,
    pub slots: Slots,
    pub timers: Timers,
    /// More than "finish one task, start the next" may be due, so workers must take both locks.
    pub needs_slow_path: bool,
    pub submitters: Submitters,
    pub waits: Waits,
    pub counters: Counters,
    pub window: Window,
    /// The sampler's latest, unless the pool has been idle for a while.
    pub diagnosis: Option<Arc<Diagnosis>>,
    pub config: PoolConfig,
    pub size: Size,
    /// The turns that each group leaves to the others. They come on top of a size below `max_threads`.
    pub extra_turns: usize,
    pub lifecycle: PoolState,

    /// Indexed by `Duty`.
    pub background: [BackgroundThread; 2],
    /// Expired tasks and the schedules that a shutdown has ended, whose closures the cleanup thread drops.
    pub expired: VecDeque<Job>,
    /// Delayed tasks whose time had not come at the shutdown, until someone takes them back.
    pub not_due: Vec<Job>,
    /// What termination waits for: threads that have not exited, spawns that have not returned,
    /// `CallerRuns` tasks, and closures that are yet to be dropped.
    pub unfinished: usize,
    pub handles: Vec<JoinHandle<()>>,
    /// The last spawn failed, so only a submitter or the next upkeep tries another.
    pub is_spawn_failing: bool,
    /// A failed spawn has been tried again, and no thread has started since.
    pub has_retried_spawn: bool,
    /// The queue may be over its capacity because a thread that tasks were accepted for is gone, or
    /// because a retry that has kept its key got in without room.
    pub has_lost_worker: bool,
    pub stateless: Stateless,
    pub permits: Permits,
    pub schedules: Schedules,
    /// A test says when each task starts.
    pub is_driven: bool,
}

impl State {
    pub fn new(config: PoolConfig, now: u64) -> Self {
        Self {
            backlog: Backlog::default(),
            slots: Slots::default(),
            timers: Timers::default(),
            needs_slow_path: false,
            submitters: Submitters::default(),
            waits: Waits::default(),
            counters: Counters::default(),
            window: Window::starting(now),
            diagnosis: None,
            size: Size::new(&config, now),
            extra_turns: 0,
            config,
            lifecycle: PoolState::Running,
            background: Default::default(),
            expired: VecDeque::new(),
            not_due: Vec::new(),
            unfinished: 0,
            handles: Vec::new(),
            is_spawn_failing: false,
            has_retried_spawn: false,
            has_lost_worker: false,
            stateless: Stateless::default(),
            permits: Permits::default(),
            schedules: Schedules::default(),
            is_driven: false,
        }
    }

    /// Whether workers leave the backlog alone.
    #[inline]
    pub fn is_paused(&self) -> bool {
        self.lifecycle == PoolState::Paused
            || (self.is_driven && self.lifecycle == PoolState::Running)
    }

    /// Shut down, with nothing left to start.
    #[inline]
    pub fn is_drained(&self) -> bool {
        self.lifecycle.is_shutdown() && self.backlog.len() == 0
    }

    /// How many tasks may be in progress.
    #[inline]
    pub fn limit(&self) -> usize {
        (self.size.in_force() + self.extra_turns).min(self.config.max_threads)
    }

    /// Workers above this many start no task, and leave. It is never below `limit`.
    #[inline]
    pub fn max_workers(&self) -> usize {
        self.size.max_workers().max(self.limit())
    }

    /// A *turn* is the right to have a task in progress. This is the one place that limits them.
    #[inline]
    pub fn free_turns(&self) -> usize {
        self.limit().saturating_sub(self.slots.counts().in_progress)
    }

    /// After the limit was lowered, until enough tasks have ended and enough workers have left.
    #[inline]
    pub fn is_over_limit(&self) -> bool {
        let counts = self.slots.counts();
        counts.in_progress > self.limit() || counts.workers > self.max_workers()
    }

    /// The workers that would start a task now: not those of a paused pool, or those about to leave.
    #[inline]
    pub fn idle_workers(&self) -> usize {
        let counts = self.slots.counts();
        let leaving = counts.workers.saturating_sub(self.max_workers());
        if self.is_paused() {
            0
        } else {
            counts.unoccupied.saturating_sub(leaving).min(self.free_turns())
        }
    }

    #[inline]
    pub fn can_start_task(&self) -> bool {
        self.backlog.startable() > 0 && !self.is_paused() && self.free_turns() > 0
    }

    #[inline]
    pub fn queued(&self) -> usize {
        self.backlog.queued(self.idle_workers())
    }

    /// How many more tasks could start at once, on idle workers or new ones.
    pub fn free_threads(&self) -> usize {
        let counts = self.slots.counts();
        let to_come = self.limit().saturating_sub(counts.workers.max(counts.in_progress));
        let threads = if self.is_paused() { 0 } else { self.idle_workers() + to_come };
        threads.saturating_sub(self.backlog.startable())
    }

    /// Whether permits hold every place that is left.
    pub fn is_fully_reserved(&self) -> bool {
        let free_space = || self.config.queue_limit().saturating_sub(self.queued());
        self.permits.total > 0
            && self.permits.total >= free_space().saturating_add(self.free_threads())
    }

    /// The tasks that wait for their time, or then for room.
    pub fn delayed(&self) -> usize {
        self.timers.delayed() + self.submitters.due()
    }

    pub fn find_room(&self, job: &Job, spawn_failed: bool) -> Room {
        let (mut load, permits) = (self.load(job, spawn_failed), &self.permits);
        if permits.total > 0 {
            let of_key = job.key.map_or(0, |key| permits.of_key(key));
            let of_group = permits.of_group(GroupId::of(job, self.config.fair_sharing));
            load.free_threads = self.free_threads();
            load = load.with_permits(permits.total, of_key, of_group);
        }
        admission::find_room(load, &self.config)
    }

    /// Only a pool that can never run it turns a permit's task away. It may have shrunk meanwhile.
    pub fn find_reserved_room(&self, job: &Job, spawn_failed: bool) -> Room {
        match admission::find_room(self.load(job, spawn_failed), &self.config) {
            Room::None(reason) if !self.is_hopeless(reason) => Room::Queue,
            room => room,
        }
    }

    /// Whether waiting for room would not help.
    pub fn is_hopeless(&self, reason: RejectReason) -> bool {
        reason == RejectReason::ShutDown
            || (reason == RejectReason::SpawnFailed && self.slots.counts().workers == 0)
    }

    /// The load without any permits.
    #[inline]
    fn load(&self, job: &Job, spawn_failed: bool) -> Load {
        Load {
            state: if self.is_paused() { PoolState::Paused } else { self.lifecycle },
            threads: self.slots.counts().workers,
            in_progress: self.slots.counts().in_progress,
            limit: self.limit(),
            has_idle_worker: self.backlog.startable() < self.idle_workers(),
            queued: self.queued(),
            group: self.backlog.groups().map(|groups| groups.load(self.group_of(job))),
            behind_key: job.key.and_then(|key| self.backlog.keys().waiting_for(key)),
            spawn_failed,
            expired: self.expired.len(),
            permits: 0,
            free_threads: 0,
        }
    }

    pub fn release_permit(&mut self, place: Place) {
        self.permits.remove(place);
        place.key.inspect(|&key| self.submitters.retry(key));
        self.submitters.retry_groups();
    }

    /// The group of a task that is not yet accepted, if the pool is sharing and knows that group.
    pub fn group_of(&self, job: &Job) -> Option<GroupIndex> {
        self.backlog.groups()?.find(GroupId::of(job, self.config.fair_sharing))
    }

    /// Whether a task that is late already can be accepted, only to expire.
    pub fn can_take_expired(&self) -> bool {
        !self.lifecycle.is_shutdown() && !self.is_cleanup_behind()
    }

    #[inline]
    pub fn is_cleanup_behind(&self) -> bool {
        admission::is_cleanup_behind(self.expired.len(), &self.config)
    }

    /// Starts a task that has left the backlog. Every task that a worker or spare runs starts here.
    #[inline]
    pub fn start(&mut self, slot: SlotIndex, id: TaskId, job: &Job, now: u64) {
        self.timers.remove(job.deadline, Timer::Task(id));
        self.slots.start(slot, id, job, now);
    }

    /// Times the slot's task and passes on its key. Every such task ends here.
    #[inline]
    pub fn finish(&mut self, slot: SlotIndex, ended: u64) {
        if let Some(key) = self.slots.finish(slot, ended) {
            self.backlog.release_key(key);
            self.needs_slow_path |= self.backlog.keys().has_moved();
        }
    }

    /// When the background thread with this duty next has work.
    pub fn next_work(&self, duty: Duty) -> Option<u64> {
        match duty {
            Duty::Timers => self.timers.next_due(),
            Duty::Cleanup => self.expired.front().map(|_| 0),
        }
    }

    /// Lets spawns be tried again after a failure.
    pub fn allow_spawns(&mut self) {
        self.background.iter_mut().for_each(BackgroundThread::allow_retry);
        if std::mem::take(&mut self.is_spawn_failing) {
            self.waits.review_all_joins();
        }
    }

    pub fn remove_submitter(&mut self, ticket: Ticket) -> Option<Submitter> {
        let submitter = self.submitters.remove(ticket)?;
        self.timers.remove(submitter.job.deadline, Timer::Submitter(ticket));
        Some(submitter)
    }

    /// Counts a task that is not accepted, and describes the pool for its error.
    pub fn refuse(&mut self, job: Job, applied: AppliedPolicy, reason: RejectReason) -> Refusal {
        self.counters.count_rejected(job.label, applied, reason);
        let cause = RefusalCause {
            reason,
            is_paused: self.lifecycle == PoolState::Paused,
            diagnosed: self.diagnosis.as_ref().map_or(Cause::Healthy, |it| it.cause),
            threads: self.slots.counts().workers,
            max_threads: self.config.max_threads,
            is_below_max: self.limit() < self.config.max_threads,
            queued: self.queued(),
            permits: self.permits.total,
            capacity: self.config.queue_capacity,
            delayed: self.delayed(),
            spawn_error: None,
        };
        Refusal { job, cause }
    }
}
