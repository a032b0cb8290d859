//! The pool as its threads and handles share it: its locks, and the one way to change what they guard.

use std::panic::Location;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Instant;

use crossbeam_utils::CachePadded;

use super::counters::Histograms;
use super::current::{self, PoolId};
use super::effects::{Effects, NewThread};
use super::failures::FailureLog;
use super::hooks::Hooks;
use super::inbox::{Inbox, Signals};
use super::invariants::restore_invariants;
use super::locked::Locked;
use super::sharing;
use super::slots::{Role, SlotIndex};
use super::state::State;
use crate::config::PoolConfig;
use crate::os::ThreadSettings;
use crate::sync::{Mutex, MutexGuard};
use crate::task::{Context, Job, JoinErrorKind, Label, TaskInfo, TaskNames};
use crate::time::{ManualClock, moment_of, now, timestamp};
use crate::wait::{Latch, lock_with_backoff};

/// The locks are taken in the order in which they are listed.
pub(crate) struct Scheduler {
    state: CachePadded<Mutex<State>>,
    inbox: CachePadded<Mutex<Inbox>>,
    pub(super) histograms: CachePadded<Mutex<Histograms>>,
    pub(super) signals: Signals,
    /// `Stats::shared_items`. Batches add to it.
    pub shared_items: CachePadded<AtomicU64>,

    pub(super) id: PoolId,
    name: Arc<str>,
    pub names: TaskNames,
    pub hooks: Hooks,
    pub(super) thread_settings: ThreadSettings,
    pub(super) failure_log: FailureLog,
    /// Has `CANCELLED` once running tasks are asked to stop.
    pub(super) stop: Arc<Latch>,
    pub(super) terminated: Latch,
    me: Weak<Self>,
    /// Given by the caller, because the code of the threads depends on this file.
    start_thread: fn(Arc<Self>, NewThread),
}

impl Scheduler {
    pub(super) fn new(
        name: Arc<str>,
        config: PoolConfig,
        hooks: Hooks,
        start_thread: fn(Arc<Self>, NewThread),
    ) -> Arc<Self> {
        static POOLS: AtomicU64 = AtomicU64::new(0);
        let prefix = config.thread_name_prefix.clone().unwrap_or_else(|| format!("{name}-"));
        let mut state =
            State::new(config.clone(), hooks.clock.as_deref().map_or_else(now, ManualClock::now));
        state.is_driven = hooks.clock.is_some();
        Arc::new_cyclic(|me| Self {
            thread_settings: ThreadSettings::of_this_thread(prefix, config.stack_size),
            state: CachePadded::new(Mutex::new(state)),
            inbox: CachePadded::default(),
            histograms: CachePadded::default(),
            signals: Signals::default(),
            shared_items: CachePadded::default(),
            id: POOLS.fetch_add(1, Relaxed),
            name,
            names: TaskNames::new(),
            hooks,
            failure_log: FailureLog::default(),
            stop: Arc::default(),
            terminated: Latch::default(),
            me: me.clone(),
            start_thread,
        })
    }

    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// The time on the pool's clock, which its deadlines, timers and timings use.
    #[inline]
    pub fn now(&self) -> u64 {
        self.hooks.clock.as_deref().map_or_else(now, ManualClock::now)
    }

    pub fn moment_of(&self, instant: Instant) -> u64 {
        self.hooks.clock.as_ref().map_or_else(|| moment_of(instant), |it| it.moment_of(instant))
    }

    /// A cheaper and coarser `now`.
    #[inline]
    pub(super) fn timestamp(&self) -> u64 {
        self.hooks.clock.as_deref().map_or_else(timestamp, ManualClock::now)
    }

    /// Whether termination waits for the calling thread.
    pub fn is_own_thread(&self) -> bool {
        current::belongs_to(self.id)
    }

    pub fn describe(
        &self,
        label: Label,
        location: &'static Location<'static>,
        context: Option<&Context>,
    ) -> TaskInfo {
        let name = context.and_then(Context::name);
        TaskInfo {
            pool: self.name.clone(),
            name: name.or(self.names.name(label)).cloned(),
            location,
        }
    }

    pub(super) fn to_arc(&self) -> Arc<Self> {
        self.me.upgrade().expect("the caller holds the scheduler")
    }

    #[inline]
    pub(super) fn lock_state(&self) -> MutexGuard<'_, State> {
        lock_with_backoff(&self.state)
    }

    #[inline]
    pub(super) fn lock_inbox(&self) -> MutexGuard<'_, Inbox> {
        lock_with_backoff(&self.inbox)
    }

    /// Takes both locks, and empties the inbox into the backlog. After a change that an invariant
    /// depends on, the caller must `commit`; `update` does both.
    pub(super) fn lock(&self) -> Locked<'_> {
        self.lock_rest(self.lock_state())
    }

    pub(super) fn lock_rest<'a>(&'a self, mut state: MutexGuard<'a, State>) -> Locked<'a> {
        let mut inbox = self.lock_inbox();
        let State { backlog, timers, .. } = &mut *state;
        inbox.empty_into(backlog, timers, &self.signals);
        state.permits.total = inbox.permits;
        let (signals, terminated) = (&self.signals, &self.terminated);
        Locked { inbox, state, signals, terminated, now: self.now(), effects: Effects::default() }
    }

    /// Gives up a slot, and keeps the timings that were still in it.
    pub(super) fn vacate(&self, pool: &mut Locked<'_>, slot: SlotIndex) {
        let state = &mut *pool.state;
        sharing::requeue_assigned(state, slot, pool.now);
        sharing::settle(state, slot, true, pool.now);
        let mut slot = state.slots.remove(slot);
        if let Some(key) = slot.task().and_then(|task| task.key) {
            state.backlog.release_key(key);
        }
        self.histograms.lock().add(&mut slot.timings);
        state.has_lost_worker |=
            slot.role() == Role::Worker && state.slots.counts().workers < state.limit();
    }

    /// Makes a change under both locks, restores the invariants, and then does what was put off.
    pub(super) fn update<R>(&self, change: impl FnOnce(&mut Locked<'_>) -> R) -> R {
        let mut pool = self.lock();
        let result = change(&mut pool);
        self.commit(pool);
        result
    }

    /// The second half of `update`.
    pub(super) fn commit(&self, mut pool: Locked<'_>) {
        restore_invariants(&mut pool);
        self.unlock(pool);
    }

    pub(super) fn unlock(&self, pool: Locked<'_>) {
        let Locked { inbox, state, effects: Effects { wakeups, threads, dropped }, .. } = pool;
        drop((inbox, state));
        // A waker may wait for a task, so the thread for that task is started first.
        wakeups.wake_around(|| {
            threads.into_iter().for_each(|thread| (self.start_thread)(self.to_arc(), thread));
        });
        self.drop_closures(dropped);
    }

    /// Drops tasks that never ran and that `unfinished` counts. Call it with no lock held.
    pub(super) fn drop_closures(&self, dropped: Vec<(Job, JoinErrorKind)>) {
        if !dropped.is_empty() {
            let count = dropped.len();
            current::on_behalf_of(self.id, || {
                dropped.into_iter().for_each(|(job, why)| job.discard(why))
            });
            self.update(|pool| pool.state.unfinished -= count);
        }
    }
}
