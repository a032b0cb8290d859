//! A pool's state, split between the workers' lock and the submitters' lock.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;
use slab::Slab;

use super::hooks::Hooks;
use super::nested::Stalls;
use super::planned::Marks;
use super::seat::{Seat, SeatIndex, Started};
use super::sprint::Sprint;
use super::timer::Timer;
use super::waiters::Waiters;
use crate::config::PoolConfig;
use crate::queue::{Ends, Lane, Ordered};
use crate::stats::{Dropped, Failed, PoolState, Rejections, Saturation, Timings, Window};
use crate::sync::thread::{self, JoinHandle, Thread};
use crate::sync::{AtomicBool, AtomicU8, now};
use crate::task::{Job, Label, Shell, TaskNames};
use crate::wait::{Latch, Limit};

pub(super) const TERMINATED: u8 = 1;

pub(crate) struct Scheduler {
    pub(super) ends: Ends<Front, Back>,
    pub(super) marks: CachePadded<AtomicU8>,
    pub(super) hooks: Hooks,
    pub names: TaskNames,
    pub(super) name: Arc<str>,
    /// Unique in the process, unlike an address.
    pub(super) id: u64,
    pub(super) me: Weak<Self>,
    /// Has `CANCELLED` once running tasks are asked to stop.
    pub(super) stop: Arc<Latch>,
    pub(super) terminated: Latch,
}

/// The workers' side. The fields that every task touches come first, beside the lock.
#[repr(C)]
pub(super) struct Front {
    pub lane: Lane<Job>,
    pub active: usize,
    /// Something beyond "finish one, pop the next" may be due, so workers take both locks.
    pub attention: bool,
    /// The next task may not be the lane's first.
    pub must_choose: bool,

    pub peak_active: usize,
    pub sprint: Sprint,
    pub seats: Slab<Seat>,
    pub shells: Lane<Shell, ()>,
    pub ordered: Ordered,
    /// How many times in a row each priority had a ready task and another was chosen.
    pub passed_over: [u8; 3],
    pub stalls: Stalls,
    pub ledger: Ledger,
}

/// The submitters' side, laid out likewise.
#[repr(C)]
pub(super) struct Back {
    pub lane: Lane<Job>,
    /// The next task's id, and so the count of tasks ever given one.
    pub admitted: u64,
    /// `admitted` may reach this before the room is worked out again.
    pub credit: u64,
    /// The same, while a plain task needs no deadline and no new mark.
    pub plain_credit: u64,
    pub marks: Marks,
    /// `Ends::freed`, as last read.
    pub freed: u64,

    /// Workers without a task that will look at the queue again before they sleep.
    pub searching: usize,
    /// A sleeper will look at the queue, by its own timer, a moment after the sprint has lapsed.
    pub watched: bool,
    /// A stack: waking the latest first lets the others reach their keep-alive.
    pub sleepers: Vec<Arc<Sleeper>>,
    pub shells: Lane<Shell, ()>,
    pub gate: Gate,
    pub peak_queued: usize,
    pub rejected: Rejections,
    /// When the next saturation may be recorded.
    pub saturation_due: u64,

    pub state: PoolState,
    pub config: PoolConfig,
    /// Workers, those still starting included.
    pub threads: usize,
    /// Threads that have not fully exited, plus spawns that have not returned.
    pub alive: usize,
    pub handles: Vec<JoinHandle<()>>,
    pub last_thread_number: u64,
    /// The last spawn failed, so only a submitter or the next round of upkeep tries another.
    pub spawn_failing: bool,
    /// The queue is over its capacity because a thread that tasks were accepted for is gone.
    pub owes_threads: bool,
    pub waiters: Waiters,
    pub timer: Timer,
}

/// What a submitter needs to know, so that it can do without the front lock.
#[derive(Clone, Copy, Default)]
pub(super) struct Gate {
    /// A task may be queued while fewer than this are queued or running.
    pub places: u64,
    /// The same for a task with a key, which cannot count on an idle worker or pass its key's limit.
    pub keyed_places: u64,
    /// The pool gives its tasks no deadline.
    pub leaves_tasks_plain: bool,
    /// With every place taken, the pool is certainly full.
    pub is_exact: bool,
}

/// The totals that are not on the path of a task that succeeds.
pub(super) struct Ledger {
    pub timings: BTreeMap<Label, Timings>,
    /// `Ends::freed` when the seats' timings were last gathered.
    pub freed_when_sampled: u64,
    /// Run time that is in `timings` twice, because it was inside another task's `join`.
    pub nested_nanos: u128,
    /// Ids given to tasks whose thread then failed to start.
    pub revoked: u64,
    pub dropped: Dropped,
    pub failed: Failed,
    pub abandoned: u64,
    pub threads_started: u64,
    pub spawn_failures: u64,
    pub reconfigurations: u64,
    pub reloads_applied: u64,
    pub reloads_failed: u64,
    pub window: Window,
    pub saturations: VecDeque<Saturation>,
    /// The rejections that have been logged, and when the next summary may be.
    pub summarised: (Rejections, u64),
}

/// A parked worker.
pub(super) struct Sleeper {
    pub thread: Thread,
    /// Set, under the back lock, when it is moved from `sleepers` to `searching`.
    woken: AtomicBool,
}

impl Sleeper {
    pub fn current() -> Arc<Self> {
        Arc::new(Self { thread: thread::current(), woken: AtomicBool::new(false) })
    }

    pub fn is_woken(&self) -> bool {
        self.woken.load(Acquire)
    }

    pub fn sleep(&self, limit: Limit) {
        while !self.is_woken() && limit.park() {}
    }
}

impl Scheduler {
    /// `config` has been validated. No thread starts before `prestart` or the first task.
    pub fn new(name: Arc<str>, config: PoolConfig, hooks: Hooks) -> Arc<Self> {
        static POOLS: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        Arc::new_cyclic(|me| Self {
            ends: Ends::new(Front::new(), Back::new(config)),
            marks: CachePadded::default(),
            hooks,
            names: TaskNames::new(),
            name,
            id: POOLS.fetch_add(1, Relaxed),
            me: me.clone(),
            stop: Arc::default(),
            terminated: Latch::default(),
        })
    }

    pub fn name(&self) -> &Arc<str> {
        &self.name
    }
}

impl Front {
    fn new() -> Self {
        Self {
            lane: Lane::default(),
            active: 0,
            attention: false,
            must_choose: false,
            peak_active: 0,
            sprint: Sprint::default(),
            seats: Slab::new(),
            shells: Lane::default(),
            ordered: Ordered::default(),
            passed_over: [0; 3],
            stalls: Stalls::default(),
            ledger: Ledger {
                timings: BTreeMap::new(),
                freed_when_sampled: 0,
                nested_nanos: 0,
                revoked: 0,
                dropped: Dropped::default(),
                failed: Failed::default(),
                abandoned: 0,
                threads_started: 0,
                spawn_failures: 0,
                reconfigurations: 0,
                reloads_applied: 0,
                reloads_failed: 0,
                window: Window::starting(now()),
                saturations: VecDeque::new(),
                summarised: Default::default(),
            },
        }
    }

    /// Whether anything but the lane's first task may come next.
    #[inline(always)]
    pub fn is_unusual(&self, pool: &Scheduler) -> bool {
        self.attention | self.must_choose || pool.marks().has_planned()
    }

    /// Makes `job` the seat's running task.
    pub fn start(
        &mut self,
        pool: &Scheduler,
        seat: SeatIndex,
        id: u64,
        job: Job,
        now: u64,
    ) -> Started {
        Started { waited: self.open_frame(pool, seat, id, &job, now), job }
    }

    /// `start` for the fast path, which cannot afford to move the job. Returns how long it waited.
    #[inline(always)]
    pub fn open_frame(
        &mut self,
        pool: &Scheduler,
        seat: SeatIndex,
        id: u64,
        job: &Job,
        now: u64,
    ) -> u64 {
        let frames = &mut self.seats[seat].frames;
        let waited = frames.open(id, job, now);
        if frames.len() > 1 {
            // Inside a `join` it has left the queue without taking a thread.
            pool.ends.free_one();
        } else {
            self.active += 1;
            if self.active > self.peak_active {
                self.peak_active = self.active;
            }
        }
        waited
    }

    /// Times the seat's running task and frees its place and its key.
    #[inline(always)]
    pub fn finish(&mut self, pool: &Scheduler, seat: SeatIndex, at: u64) {
        let seat = &mut self.seats[seat];
        if let Some(key) = seat.frames.innermost.key {
            self.ordered.release(key);
        }
        let ran = seat.record(at);
        seat.frames.close();
        if seat.frames.len() == 0 {
            self.active -= 1;
            pool.ends.free_one();
        } else {
            self.ledger.nested_nanos += u128::from(ran);
        }
    }
}

impl Ledger {
    pub fn collect_from(&mut self, seat: &mut Seat) {
        for (label, timings) in std::mem::take(&mut seat.timings).into_iter().flatten() {
            self.timings.entry(label).or_default().add(&timings);
        }
    }
}

impl Back {
    fn new(config: PoolConfig) -> Self {
        Self {
            lane: Lane::default(),
            admitted: 0,
            credit: 0,
            plain_credit: 0,
            marks: Marks::default(),
            freed: 0,
            searching: 0,
            watched: false,
            sleepers: Vec::new(),
            shells: Lane::default(),
            gate: Gate::default(),
            peak_queued: 0,
            rejected: Rejections::default(),
            saturation_due: 0,
            state: PoolState::Running,
            config,
            threads: 0,
            alive: 0,
            handles: Vec::new(),
            last_thread_number: 0,
            spawn_failing: false,
            owes_threads: false,
            waiters: Waiters::default(),
            timer: Timer::default(),
        }
    }

    #[inline]
    pub fn next_id(&mut self) -> u64 {
        self.admitted += 1;
        self.admitted - 1
    }

    /// Makes sure that someone is searching, if anyone sleeps. Returns the worker to unpark.
    #[inline]
    pub fn call_searcher(&mut self, pool: &Scheduler) -> Option<Arc<Sleeper>> {
        if self.searching > 0 {
            pool.ends.set_arrivals(true);
            return None;
        }
        if self.watched { None } else { self.wake_latest() }
    }

    #[inline]
    pub fn wake_latest(&mut self) -> Option<Arc<Sleeper>> {
        let sleeper = self.sleepers.pop()?;
        sleeper.woken.store(true, Release);
        self.searching += 1;
        Some(sleeper)
    }

    /// A worker is back from sleep, whether it was woken or its time ran out.
    pub fn get_up(&mut self, sleeper: &Arc<Sleeper>) {
        if sleeper.woken.swap(false, Relaxed) {
            self.searching -= 1;
        } else if let Some(at) = self.sleepers.iter().rposition(|other| Arc::ptr_eq(other, sleeper))
        {
            self.sleepers.remove(at);
        }
    }
}
