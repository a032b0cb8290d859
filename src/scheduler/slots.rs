//! The pool's record of each of its threads, and of the task that it runs.

use std::cell::Cell;
use std::panic::Location;
use std::sync::Arc;

use slab::Slab;

use super::counters::TaskTiming;
use super::idle::Sleeper;
use crate::diagnosis::ThreadRecord;
use crate::groups::Charge;
use crate::sync::thread::{self, Thread};
use crate::task::{Details, Job, Key, Label, TaskId};

pub(super) type SlotIndex = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Takes tasks from the queue.
    Worker,
    /// Stands in for a worker that waits on its own pool, and runs only what it is assigned.
    Spare,
    /// A submitter that is running its own task, under `CallerRuns`.
    Caller,
}

/// How far a reserved thread has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Startup {
    /// The spawn may yet fail, so the stats do not show the thread.
    Pending,
    /// The factory dropped the worker without running it, and has not returned yet.
    DroppedUnrun,
    Confirmed,
}

/// One thread. It has cache lines of its own, which only that thread writes while tasks flow.
#[repr(align(128))]
pub(super) struct Slot {
    task: Option<Running>,
    /// Finished tasks that are yet to be added to the histograms.
    pub timings: Vec<TaskTiming>,
    /// What the task's group has been charged for it, while the pool shares.
    pub charge: Option<Charge>,
    /// The closure of `task`, until the thread picks it up.
    assigned: Option<Job>,
    /// How many untimed waits on this pool the thread is in. They nest only through user code.
    waits: u32,
    role: Role,
    /// For a spare, how many threads wait one on another above it.
    pub depth: u32,
    pub startup: Startup,
    /// Tells this thread from earlier ones in the same slot, and ends its name.
    pub number: u64,
    /// Known once the thread runs.
    pub thread: Option<Thread>,
    pub record: ThreadRecord,
}

pub(super) struct Running {
    pub id: TaskId,
    pub started: u64,
    pub location: &'static Location<'static>,
    pub label: Label,
    pub key: Option<Key>,
    pub details: Option<Box<Details>>,
    /// A `Cell`, so that the walk that describes stuck tasks can mark them.
    pub is_reported_stuck: Cell<bool>,
    pub is_abandoned: bool,
    pub is_cancelled: bool,
}

impl Running {
    #[inline]
    fn new(id: TaskId, job: &Job, now: u64) -> Self {
        Self {
            id,
            started: now,
            location: job.location,
            label: job.label,
            key: job.key,
            details: job.context.as_deref().and_then(|context| context.details()),
            is_reported_stuck: Cell::new(false),
            is_abandoned: false,
            is_cancelled: false,
        }
    }
}

impl Slot {
    pub fn role(&self) -> Role {
        self.role
    }

    /// Call it on the slot's thread.
    pub fn note_thread(&mut self) {
        (self.thread, self.record) = (Some(thread::current()), ThreadRecord::of_this_thread());
    }

    pub fn task(&self) -> Option<&Running> {
        self.task.as_ref()
    }

    /// Its task goes back to the submitter if the spawn fails, so the stats do not show that either.
    pub fn is_provisional(&self) -> bool {
        self.role == Role::Worker && self.startup != Startup::Confirmed && self.task.is_some()
    }

    /// Whether its task is one of those in progress.
    pub fn has_turn(&self) -> bool {
        self.counts().in_progress > 0
    }

    /// This slot's share of the counts.
    #[inline]
    fn counts(&self) -> Counts {
        let (has_task, is_waiting) = (self.task.is_some(), self.waits > 0);
        let (is_worker, is_spare) = (self.role == Role::Worker, self.role == Role::Spare);
        let is_active = has_task && self.role != Role::Caller;
        Counts {
            workers: is_worker.into(),
            spares: is_spare.into(),
            unoccupied: (is_worker && !has_task && !is_waiting).into(),
            active: is_active.into(),
            in_progress: (is_active && !is_waiting).into(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Counts {
    /// Those still starting are included.
    pub workers: usize,
    pub spares: usize,
    /// Workers that have no task and are not waiting on the pool.
    pub unoccupied: usize,
    /// Workers and spares that have a task.
    pub active: usize,
    /// The part of `active` that is not waiting on the pool. `State::limit` bounds this.
    pub in_progress: usize,
}

impl Counts {
    #[inline]
    fn replace(&mut self, old: Self, new: Self) {
        self.workers = self.workers + new.workers - old.workers;
        self.spares = self.spares + new.spares - old.spares;
        self.unoccupied = self.unoccupied + new.unoccupied - old.unoccupied;
        self.active = self.active + new.active - old.active;
        self.in_progress = self.in_progress + new.in_progress - old.in_progress;
    }
}

#[derive(Default)]
pub(super) struct Slots {
    slots: Slab<Slot>,
    counts: Counts,
    peak_active: usize,
    /// Spares that have nothing assigned, latest last.
    idle_spares: Vec<(SlotIndex, Arc<Sleeper>)>,
    last_number: u64,
}

impl Slots {
    #[inline]
    pub fn counts(&self) -> Counts {
        self.counts
    }

    #[inline]
    pub fn get(&mut self, index: SlotIndex) -> &mut Slot {
        &mut self.slots[index]
    }

    pub fn at(&self, index: SlotIndex) -> &Slot {
        &self.slots[index]
    }

    /// The slot, if it still belongs to the thread with this number.
    pub fn find(&mut self, index: SlotIndex, number: u64) -> Option<&mut Slot> {
        self.slots.get_mut(index).filter(|slot| slot.number == number)
    }

    pub fn occupied(&mut self, index: SlotIndex) -> Option<&mut Slot> {
        self.slots.get_mut(index)
    }

    /// Every index that may be occupied, from `first` and then round from the start.
    pub fn indices_from(&self, first: SlotIndex) -> impl Iterator<Item = SlotIndex> + use<> {
        let end = self.slots.capacity();
        (first..end).chain(0..first.min(end))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().map(|(_, slot)| slot)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Slot> {
        self.slots.iter_mut().map(|(_, slot)| slot)
    }

    pub fn tasks_mut(&mut self) -> impl Iterator<Item = &mut Running> {
        self.iter_mut().filter_map(|slot| slot.task.as_mut())
    }

    /// Reserves a slot for a thread that is yet to be spawned.
    pub fn reserve(&mut self, role: Role) -> SlotIndex {
        self.last_number += 1;
        self.insert(role, self.last_number)
    }

    /// Gives the calling thread a slot.
    pub fn add_this_thread(&mut self, role: Role) -> SlotIndex {
        let index = self.insert(role, 0);
        self.slots[index].startup = Startup::Confirmed;
        self.slots[index].note_thread();
        index
    }

    fn insert(&mut self, role: Role, number: u64) -> SlotIndex {
        let (timings, startup) = (Vec::new(), Startup::Pending);
        let (task, assigned, thread) = (None, None, None);
        let slot = Slot {
            task,
            charge: None,
            timings,
            assigned,
            waits: 0,
            role,
            depth: 0,
            startup,
            number,
            thread,
            record: ThreadRecord::default(),
        };
        self.counts.replace(Counts::default(), slot.counts());
        self.slots.insert(slot)
    }

    pub fn remove(&mut self, index: SlotIndex) -> Slot {
        let slot = self.slots.remove(index);
        debug_assert!(slot.assigned.is_none());
        self.counts.replace(slot.counts(), Counts::default());
        slot
    }

    /// Notes that the slot's thread runs this task. If that follows one that it has just finished,
    /// no count changes, and nothing is written outside the slot.
    #[inline(always)]
    pub fn start(&mut self, index: SlotIndex, id: TaskId, job: &Job, now: u64) {
        let running = Running::new(id, job, now);
        match &mut self.slots[index].task {
            Some(finished) => *finished = running,
            None => self.change(index, |slot| slot.task = Some(running)),
        }
    }

    /// Times the slot's task, and returns its key. Either `start` or `clear` must follow.
    #[inline]
    pub fn finish(&mut self, index: SlotIndex, ended: u64) -> Option<Key> {
        let slot = &mut self.slots[index];
        let Running { id, started, label, key, .. } = *slot.task.as_ref()?;
        // A task's id is the moment at which it was accepted.
        let (waited, ran) = (started.saturating_sub(id), ended.saturating_sub(started));
        slot.timings.push(TaskTiming { label, waited, ran });
        key
    }

    /// Leaves the slot with no task.
    #[inline]
    pub fn clear(&mut self, index: SlotIndex) {
        self.change(index, |slot| slot.task = None);
    }

    /// Makes this the slot's task before its thread has picked it up.
    pub fn assign(&mut self, index: SlotIndex, id: TaskId, job: Job, now: u64) {
        self.start(index, id, &job, now);
        self.slots[index].assigned = Some(job);
    }

    /// Takes the assigned task back, and leaves the slot with none.
    pub fn unassign(&mut self, index: SlotIndex) -> Option<(TaskId, Job)> {
        let slot = &mut self.slots[index];
        let assigned = (slot.task.as_ref()?.id, slot.assigned.take()?);
        self.clear(index);
        Some(assigned)
    }

    /// A running worker that has no task and is not waiting.
    pub fn find_unoccupied(&self) -> Option<SlotIndex> {
        let is_free =
            |slot: &Slot| slot.counts().unoccupied > 0 && slot.startup == Startup::Confirmed;
        self.slots.iter().find(|(_, slot)| is_free(slot)).map(|(index, _)| index)
    }

    pub fn assigned_to(&self, id: TaskId) -> Option<SlotIndex> {
        let has_it =
            |slot: &Slot| slot.assigned.is_some() && slot.task().is_some_and(|it| it.id == id);
        self.slots.iter().find(|(_, slot)| has_it(slot)).map(|(index, _)| index)
    }

    /// The slots of the calling thread.
    pub fn own_slots(&self) -> Vec<SlotIndex> {
        let is_own =
            |slot: &Slot| slot.thread.as_ref().is_some_and(|it| it.id() == thread::current().id());
        self.slots.iter().filter(|(_, slot)| is_own(slot)).map(|(index, _)| index).collect()
    }

    pub fn begin_wait(&mut self, index: SlotIndex) {
        self.change(index, |slot| slot.waits += 1);
    }

    pub fn end_wait(&mut self, index: SlotIndex) {
        self.change(index, |slot| slot.waits -= 1);
    }

    /// Whether ending its wait would add one to the tasks in progress.
    pub fn needs_turn_to_resume(&self, index: SlotIndex) -> bool {
        self.slots[index].task.is_some() && self.slots[index].waits == 1
    }

    pub fn idle_spares(&self) -> usize {
        self.idle_spares.len()
    }

    pub fn add_idle_spare(&mut self, index: SlotIndex, sleeper: &Arc<Sleeper>) {
        self.idle_spares.push((index, sleeper.clone()));
    }

    pub fn remove_idle_spare(&mut self, index: SlotIndex) {
        self.idle_spares.retain(|(idle, _)| *idle != index);
    }

    /// The latest idle spare, and its thread to unpark.
    pub fn wake_spare(&mut self) -> Option<(SlotIndex, Thread)> {
        self.idle_spares.pop().map(|(index, sleeper)| (index, sleeper.wake()))
    }

    pub fn peak_active(&self) -> usize {
        self.peak_active
    }

    /// Starts measuring a new peak, and gives back the memory of threads that have gone.
    pub fn restart_peak(&mut self) {
        self.peak_active = self.counts.active;
        if self.slots.capacity() > 4 * self.slots.len().max(4) {
            self.slots.shrink_to_fit();
        }
    }

    pub fn check(&self) {
        // A sum over every slot at every step would make a large pool's tests quadratic.
        if cfg!(debug_assertions) && self.slots.len() <= 16 {
            let mut sum = Counts::default();
            self.iter().for_each(|slot| sum.replace(Counts::default(), slot.counts()));
            assert_eq!(self.counts, sum);
        }
    }

    /// Every change to a slot's task or waits goes through here, which keeps the counts right.
    #[inline]
    fn change(&mut self, index: SlotIndex, change: impl FnOnce(&mut Slot)) {
        let slot = &mut self.slots[index];
        let before = slot.counts();
        change(slot);
        self.counts.replace(before, slot.counts());
        self.peak_active = self.peak_active.max(self.counts.active);
    }
}
