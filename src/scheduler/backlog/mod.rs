//! The tasks that are accepted and not started, and the order in which they start.
//!
//! A *held* task waits for its key, and any other is *ready*. A ready task is *startable* unless its
//! group already runs all that it may.

mod keys;

use keys::Keys;

use crate::groups::Groups;
use crate::queue::{Levels, SortedQueue};
use crate::task::{GroupIndex, Job, Key, Priority, TaskId, UNGROUPED};

pub(super) type Tasks = SortedQueue<TaskId, Job>;

#[derive(Default)]
pub(super) struct Backlog {
    ready: Levels<Job>,
    held: Levels<Job>,
    keys: Keys,
    /// While the pool shares, this lists every task again, under its group.
    groups: Option<Box<Groups>>,
}

impl Backlog {
    #[inline]
    pub fn len(&self) -> usize {
        self.ready.len() + self.held.len()
    }

    #[inline]
    pub fn startable(&self) -> usize {
        self.ready.len() - self.groups().map_or(0, Groups::capped)
    }

    #[inline]
    pub fn held_len(&self) -> usize {
        self.held.len()
    }

    #[inline]
    pub fn ready_levels(&self) -> u8 {
        self.ready.in_use()
    }

    #[inline]
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    /// For watching keys. Only the backlog can change who holds one.
    pub fn keys_mut(&mut self) -> &mut Keys {
        &mut self.keys
    }

    #[inline]
    pub fn groups(&self) -> Option<&Groups> {
        self.groups.as_deref()
    }

    /// For all but their tasks, which only the backlog adds and removes.
    #[inline]
    pub fn groups_mut(&mut self) -> Option<&mut Groups> {
        self.groups.as_deref_mut()
    }

    /// Every task so far is ungrouped, and `running` of them have started.
    pub fn begin_sharing(&mut self, running: usize, now: u64) {
        let groups = self.groups.insert(Box::new(Groups::new(running, now)));
        for (tasks, is_held) in [(&self.ready, false), (&self.held, true)] {
            for level in Priority::ASCENDING {
                tasks.at(level).ids().for_each(|id| groups.add(UNGROUPED, id, level, is_held));
            }
        }
    }

    pub fn end_sharing(&mut self) {
        self.groups = None;
    }

    pub fn ready(&self, id: TaskId) -> Option<&Job> {
        self.ready.get(id)
    }

    /// The tasks, ready or held, that `is_wanted` picks.
    pub fn find(&self, is_wanted: impl Fn(&Job) -> bool) -> Vec<TaskId> {
        let mut found = Vec::new();
        for tasks in [&self.ready, &self.held] {
            let ids = Priority::ASCENDING.into_iter().flat_map(|level| tasks.at(level).ids());
            found.extend(ids.filter(|&id| tasks.get(id).is_some_and(&is_wanted)));
        }
        found
    }

    /// If the task is held, its key and that key's holder.
    pub fn ahead_of(&self, id: TaskId) -> Option<(Key, TaskId)> {
        let key = self.held.get(id)?.key?;
        Some((key, self.keys.holder(key)?))
    }

    /// Adds a task, which may have been here before and still hold its key.
    pub fn insert(&mut self, id: TaskId, job: Job) {
        let holder = job.key.map_or(id, |key| self.keys.join(key, id, job.priority));
        // The holder inherits this task's priority, or it would hold it up behind all of its own level.
        if holder != id
            && self.ready(holder).is_some_and(|ahead| ahead.priority < job.priority)
            && let Some(ahead) = self.take_ready(holder)
        {
            self.add(holder, Job { priority: job.priority, ..ahead }, false);
        }
        self.add(id, job, holder != id);
    }

    /// Adds tasks that have normal priority and no key, to a pool that is not sharing.
    pub fn append_plain(&mut self, tasks: &mut Tasks) {
        debug_assert!(self.groups.is_none());
        self.ready.append_normal(tasks);
    }

    /// Takes the task that starts next in a pool that is not sharing. It keeps its key.
    #[inline(always)]
    pub fn pop_into(&mut self, place: &mut Option<Job>) -> Option<TaskId> {
        debug_assert!(self.groups.is_none());
        self.ready.pop_into(place)
    }

    /// The same for any pool. If a group is given, the task is that group's, whatever its cap.
    #[inline]
    pub fn take_next(
        &mut self,
        within: Option<GroupIndex>,
        place: &mut Option<Job>,
    ) -> Option<TaskId> {
        let Some(groups) = &mut self.groups else { return self.pop_into(place) };
        groups.choose(within).inspect(|&id| *place = self.take_ready(id))
    }

    /// Takes a ready task out of order, to run it. It keeps its key.
    pub fn take_ready(&mut self, id: TaskId) -> Option<Job> {
        self.ready.remove(id).inspect(|job| self.note_removal(id, job))
    }

    /// Takes a task that will not run, ready or held.
    pub fn remove(&mut self, id: TaskId) -> Option<Job> {
        if let Some(job) = self.take_ready(id) {
            job.key.inspect(|&key| self.release_key(key));
            return Some(job);
        }
        let job = self.held.remove(id).inspect(|job| self.note_removal(id, job))?;
        job.key.inspect(|&key| self.keys.leave(key, id, job.priority));
        Some(job)
    }

    /// Takes every task, oldest first. Running tasks keep their keys.
    pub fn drain(&mut self) -> Vec<(TaskId, Job)> {
        let oldest = |all: &Self| all.ready.first_id().into_iter().chain(all.held.first_id()).min();
        std::iter::from_fn(|| oldest(self).and_then(|id| Some((id, self.remove(id)?)))).collect()
    }

    /// Gives a free key to a task that starts without being queued.
    pub fn hold_key(&mut self, key: Key, id: TaskId) {
        let holder = self.keys.join(key, id, Priority::Normal);
        debug_assert_eq!(holder, id, "the key was free");
    }

    /// Readies a task that has kept its key to come back under a new id.
    pub fn resume_key(&mut self, key: Key, id: TaskId, priority: &mut Priority) {
        *priority = self.keys.rename_holder(key, id).unwrap_or(*priority).max(*priority);
    }

    /// Passes the key to the next task in line, which becomes ready.
    pub fn release_key(&mut self, key: Key) {
        if let Some(next) = self.keys.release(key)
            && let Some(job) = self.held.remove_at(next.priority, next.id)
        {
            self.note_removal(next.id, &job);
            self.add(next.id, Job { priority: next.inherited, ..job }, false);
        }
    }

    /// How many tasks count as queued. One that an idle worker will take does not, however long
    /// that worker takes to wake.
    #[inline]
    pub fn queued(&self, idle_workers: usize) -> usize {
        self.len() - self.startable().min(idle_workers)
    }

    pub fn queued_at(&self, priority: Priority, idle_workers: usize) -> usize {
        let (ready, held) = (self.ready.at(priority), self.held.at(priority));
        ready.len().saturating_sub(self.left_for(priority, idle_workers)) + held.len()
    }

    /// The oldest task of this priority that counts as queued.
    pub fn oldest_at(&self, priority: Priority, idle_workers: usize) -> Option<TaskId> {
        let ready = self.ready.at(priority).nth_id(self.left_for(priority, idle_workers));
        ready.into_iter().chain(self.held.at(priority).first_id()).min()
    }

    /// What `DiscardOldest` drops for a newcomer: from the lowest level, and none above its own.
    pub fn victim(&self, newcomer: &Job, of_key: Option<Key>, idle: usize) -> Option<TaskId> {
        if let (Some(groups), None) = (self.groups(), of_key) {
            return groups.victim(newcomer.group, newcomer.priority);
        }
        Priority::ASCENDING[..=newcomer.priority as usize].iter().find_map(|&level| match of_key {
            None => self.oldest_at(level, idle),
            Some(key) => self.keys.oldest_waiting(key, level),
        })
    }

    /// Gives back memory that a backlog of `expected` tasks does not need.
    pub fn trim(&mut self, expected: usize) {
        self.ready.trim(expected);
        self.held.trim(expected);
        self.keys.trim();
        self.groups_mut().into_iter().for_each(Groups::trim);
    }

    pub fn check(&self) {
        self.ready.check();
        self.held.check();
    }

    /// The idle workers that have a task to take, less those that higher priorities get.
    fn left_for(&self, priority: Priority, idle_workers: usize) -> usize {
        let higher = Priority::ASCENDING[priority as usize + 1..].iter();
        idle_workers
            .min(self.startable())
            .saturating_sub(higher.map(|&it| self.ready.at(it).len()).sum())
    }

    fn add(&mut self, id: TaskId, job: Job, is_held: bool) {
        if let Some(groups) = &mut self.groups {
            groups.add(job.group, id, job.priority, is_held);
        }
        (if is_held { &mut self.held } else { &mut self.ready }).insert(job.priority, id, job);
    }

    fn note_removal(&mut self, id: TaskId, job: &Job) {
        if let Some(groups) = &mut self.groups {
            groups.remove(job.group, id, job.priority);
        }
    }
}
