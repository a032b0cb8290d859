//! Keeps a pool from deadlocking on itself when its own tasks join or submit.
//!
//! A worker runs what it would wait for, if it may. Otherwise it *stalls*: it records its need, and
//! waits only if some chain of needs leads to a thread that is not itself waiting. A submitter that
//! holds a key while it runs its own task stalls likewise, since workers may be waiting for it.

use std::cell::Cell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::admission::Room;
use super::locked::Locked;
use super::seat::{SeatIndex, Started};
use super::state::Scheduler;
use crate::queue::Holder;
use crate::stats::Shortage;
use crate::sync::thread::{self, ThreadId};
use crate::sync::thread_local;
use crate::task::{Plan, RESOLVED};
use crate::wait::{Handoff, Latch, Limit, block_until};

/// Tasks run inside one another on one stack, at most.
const MOST_NESTING: u32 = 64;
/// A small `stack_size` lowers that cap, to leave each level this much.
const STACK_PER_LEVEL: usize = 16 << 10;

thread_local! {
    // Neither has a destructor, so both still answer while the thread's other locals are dropped.
    /// The pool that this thread belongs to, and its seat while it has one.
    static MEMBER: Cell<Option<(u64, Option<SeatIndex>)>> = const { Cell::new(None) };
    static NESTING: Cell<u32> = const { Cell::new(0) };
}

pub(super) struct Membership(u64);

impl Membership {
    pub fn begin(pool: &Scheduler, seat: SeatIndex) -> Self {
        MEMBER.with(|member| member.set(Some((pool.id, Some(seat)))));
        Self(pool.id)
    }

    pub fn leave_seat(self) {
        MEMBER.with(|member| member.set(Some((self.0, None))));
    }

    /// Runs `visit`, then makes this thread what it was before.
    pub fn visiting(visit: impl FnOnce()) {
        let before = MEMBER.with(Cell::get);
        visit();
        MEMBER.with(|member| member.set(before));
    }
}

pub(super) fn is_own_thread(pool: &Scheduler) -> bool {
    MEMBER.with(Cell::get).is_some_and(|(id, _)| id == pool.id)
}

pub(super) fn own_seat(pool: &Scheduler) -> Option<SeatIndex> {
    MEMBER.with(Cell::get).filter(|&(id, _)| id == pool.id)?.1
}

/// On one of its workers, or possibly in a task that a submitter runs for it.
pub(super) fn is_inside_a_task_of(pool: &Scheduler) -> bool {
    is_own_thread(pool) || NESTING.with(Cell::get) > 0
}

pub(super) struct Nesting(());

impl Nesting {
    pub fn deeper() -> Self {
        NESTING.with(|depth| depth.set(depth.get() + 1));
        Self(())
    }
}

impl Drop for Nesting {
    fn drop(&mut self) {
        NESTING.with(|depth| depth.set(depth.get() - 1));
    }
}

#[derive(Clone, Copy)]
pub(super) enum Need {
    /// The end of the task with this id.
    Task(u64),
    /// Room for a task with this plan.
    Room(Plan),
}

pub(super) enum Stall {
    /// Wait, and look again when this is filled.
    Until(Arc<Handoff<()>>),
    Forever,
    /// Nothing in the pool can be waiting for this thread, so an ordinary wait will do.
    NotAWorker,
}

/// A thread that the pool's tasks can be waiting for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Party {
    Worker(SeatIndex),
    Caller(ThreadId),
}

struct Stalled {
    need: Need,
    may_nest: bool,
    /// The pool's own progress could still change the answer.
    is_open: bool,
    resumed: Arc<Handoff<()>>,
}

#[derive(Default)]
pub(super) struct Stalls(FxHashMap<Party, Stalled>);

impl Stalls {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn for_room(&self) -> usize {
        self.0.values().filter(|stalled| matches!(stalled.need, Need::Room(_))).count()
    }

    pub fn next_deadline(&self) -> Option<u64> {
        let deadline = |stalled: &Stalled| match stalled.need {
            Need::Room(plan) => plan.deadline,
            Need::Task(_) => None,
        };
        self.0.values().filter_map(deadline).min()
    }
}

/// Who must move before a need is met.
#[derive(PartialEq, Eq)]
enum Blocker {
    /// Nobody: the stalled thread can go on.
    Nobody,
    /// Someone who does not wait for the pool, such as whoever resumes it.
    Outsider,
    Party(Party),
    AnyOtherWorker,
    AnyOtherWorkerOr(Holder),
    /// The queue holds only tasks behind keys, so an idle worker is no help: this holder must
    /// finish, or one that those tasks wait for.
    AnyKeyHolder(Holder),
}

enum JoinStep {
    Run(SeatIndex, Started),
    Stall(Stall),
}

impl Scheduler {
    /// Called before waiting for task `id`. False if that wait could never end.
    pub fn help_until_resolved(&self, id: u64, result: &Latch) -> bool {
        while is_inside_a_task_of(self) && !result.is_set(RESOLVED) {
            match self.locked(|pool| pool.join_step(id)) {
                JoinStep::Run(seat, mut task) => {
                    let nesting = Nesting::deeper();
                    let ended = self.run_wrapped(&mut task.job, task.waited);
                    drop(nesting);
                    self.report(seat, ended);
                }
                JoinStep::Stall(Stall::Until(resumed)) => {
                    let done = || result.is_set(RESOLVED) || resumed.is_filled();
                    block_until(&[result, &resumed.latch], Limit::NONE, done);
                    self.locked(|pool| pool.end_stall());
                }
                JoinStep::Stall(Stall::Forever) => return false,
                JoinStep::Stall(Stall::NotAWorker) => break,
            }
        }
        true
    }
}

impl Locked<'_> {
    fn join_step(&mut self, id: u64) -> JoinStep {
        self.end_stall();
        self.expire();
        // Behind a key, it runs the tasks ahead first, which keeps their order.
        if let Some(seat) = own_seat(self.pool)
            && self.may_nest()
            && !self.is_paused()
            && let Holder::Task(next) = self.next_toward(id)
            && let Some(task) = self.start_ready(seat, next)
        {
            return JoinStep::Run(seat, task);
        }
        JoinStep::Stall(self.stall(Need::Task(id)))
    }

    fn may_nest(&self) -> bool {
        let depth = NESTING.with(Cell::get);
        let fits = |stack| (depth as usize) < stack / STACK_PER_LEVEL;
        depth < MOST_NESTING && self.back.config.stack_size.is_none_or(fits)
    }

    fn next_toward(&self, id: u64) -> Holder {
        self.front.ordered.holder_ahead_of(id).unwrap_or(Holder::Task(id))
    }

    fn key_holder(&self, plan: Plan) -> Option<Holder> {
        self.front.ordered.holder(plan.key?)
    }

    /// Whether this thread may run a task that found no room.
    pub fn may_run_here(&self, plan: Plan, is_worker: bool) -> bool {
        self.may_nest() && self.key_holder(plan).is_none() && !(is_worker && self.is_paused())
    }

    fn own_party(&self) -> Option<Party> {
        own_seat(self.pool).map(Party::Worker).or_else(|| {
            let thread = is_inside_a_task_of(self.pool).then(|| thread::current().id())?;
            self.front.ordered.has_caller(thread).then_some(Party::Caller(thread))
        })
    }

    pub fn stall(&mut self, need: Need) -> Stall {
        let Some(party) = self.own_party() else { return Stall::NotAWorker };
        let resumed = Handoff::new();
        let may_nest = matches!(party, Party::Worker(_)) && self.may_nest();
        let stalled = Stalled { need, may_nest, is_open: true, resumed: resumed.clone() };
        self.front.stalls.0.insert(party, stalled);
        if self.can_go_on(party, &mut FxHashSet::default()) {
            return Stall::Until(resumed);
        }
        self.end_stall();
        Stall::Forever
    }

    /// The caller may be a destructor or a subscriber that runs just before its thread's own wait,
    /// so that wait is told to look again.
    pub fn end_stall(&mut self) {
        if !self.front.stalls.0.is_empty()
            && let Some(party) = self.own_party()
        {
            self.resume(party);
        }
    }

    fn resume(&mut self, party: Party) {
        if let Some(stalled) = self.front.stalls.0.remove(&party) {
            self.later.wakeups.add(stalled.resumed.fill(()));
        }
    }

    /// Resumes the stalled threads that can now go on, or now never will.
    pub fn review_stalls(&mut self) {
        if self.front.stalls.0.is_empty() {
            return;
        }
        let open = self.front.stalls.0.iter().filter(|(_, stalled)| stalled.is_open);
        for party in open.map(|(&party, _)| party).collect::<Vec<_>>() {
            let stalled = &self.front.stalls.0[&party];
            if matches!(stalled.need, Need::Task(id) if self.has_started_or_ended(id)) {
                // It has started or ended. A cycle through it is found by the last thread to stall.
                self.front.stalls.0.entry(party).and_modify(|stalled| stalled.is_open = false);
            } else if self.blocker(stalled) == Blocker::Nobody
                || !self.can_go_on(party, &mut FxHashSet::default())
            {
                self.resume(party);
            }
        }
    }

    /// A new thread's first task has not: it goes to the queue if that thread never arrives.
    fn has_started_or_ended(&self, id: u64) -> bool {
        let mut starting = self.front.seats.iter().filter(|(_, seat)| seat.first.is_some());
        self.next_toward(id) == Holder::Task(id)
            && !self.is_ready(id)
            && !starting.any(|(_, seat)| seat.frames.iter().any(|frame| frame.id == id))
    }

    fn can_go_on(&self, party: Party, seen: &mut FxHashSet<Party>) -> bool {
        let Some(stalled) = self.front.stalls.0.get(&party) else { return true };
        seen.insert(party) && self.can_move(self.blocker(stalled), seen)
    }

    fn can_move(&self, blocker: Blocker, seen: &mut FxHashSet<Party>) -> bool {
        match blocker {
            Blocker::Nobody | Blocker::Outsider => true,
            Blocker::Party(other) => self.can_go_on(other, seen),
            Blocker::AnyOtherWorker => {
                // With no worker at all, one is yet to be spawned.
                self.front.seats.is_empty()
                    || self
                        .front
                        .seats
                        .iter()
                        .any(|(seat, _)| self.can_go_on(Party::Worker(seat), seen))
            }
            Blocker::AnyOtherWorkerOr(holder) => {
                self.can_move(Blocker::AnyOtherWorker, seen)
                    || self.can_move(self.blocker_of(holder, false), seen)
            }
            Blocker::AnyKeyHolder(own) => std::iter::once(own)
                .chain(self.front.ordered.awaited_holders())
                .any(|holder| self.can_move(self.blocker_of(holder, false), seen)),
        }
    }

    fn blocker(&self, stalled: &Stalled) -> Blocker {
        match stalled.need {
            Need::Task(id) => self.blocker_of(self.next_toward(id), stalled.may_nest),
            Need::Room(plan) if plan.deadline.is_some_and(|at| at <= self.now) => Blocker::Nobody,
            Need::Room(plan) => {
                match (self.room_for(plan, !self.back.spawn_failing), self.key_holder(plan)) {
                    (Room::NewThread | Room::Queue | Room::None(Shortage::ShutDown), _) => {
                        Blocker::Nobody
                    }
                    (Room::None(Shortage::KeyLimit), Some(holder)) => {
                        self.blocker_of(holder, false)
                    }
                    _ if self.is_paused() => Blocker::Outsider,
                    (_, None) if stalled.may_nest => Blocker::Nobody,
                    (_, Some(holder))
                        if self.front.ordered.held_len() >= self.back.config.queue_limit() =>
                    {
                        Blocker::AnyKeyHolder(holder)
                    }
                    (_, Some(holder)) => Blocker::AnyOtherWorkerOr(holder),
                    (_, None) => Blocker::AnyOtherWorker,
                }
            }
        }
    }

    fn blocker_of(&self, holder: Holder, may_run_it: bool) -> Blocker {
        if matches!(holder, Holder::Task(id) if self.is_ready(id)) {
            return match (self.is_paused(), may_run_it) {
                (true, _) => Blocker::Outsider,
                (false, true) => Blocker::Nobody,
                (false, false) => Blocker::AnyOtherWorker,
            };
        }
        let running = self.front.seats.iter().find(|(_, seat)| match holder {
            Holder::Task(id) => seat.frames.iter().any(|frame| frame.id == id),
            Holder::Caller(thread) => seat.thread == Some(thread),
        });
        match (running, holder) {
            (Some((seat, _)), _) => Blocker::Party(Party::Worker(seat)),
            (None, Holder::Caller(thread)) => Blocker::Party(Party::Caller(thread)),
            (None, Holder::Task(_)) => Blocker::Outsider,
        }
    }
}
