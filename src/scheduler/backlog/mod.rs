//! The tasks that are accepted and not started, and the order in which they start.
//!
//! A *ready* task could start now. A *held* one waits for its key.

mod keys;

use keys::Keys;

use crate::queue::SortedQueue;
use crate::task::{Job, Key, Priority, TaskId};

/// A ready task of lower priority starts after this many others.
const MAX_PASSED_OVER: u8 = 16;

pub(super) type Tasks = SortedQueue<TaskId, Job>;

/// Each array is indexed by priority.
#[derive(Default)]
pub(super) struct Backlog {
    ready: [Tasks; 3],
    held: [Tasks; 3],
    /// The priorities that have a ready task.
    ready_levels: u8,
    /// How many times in a row each priority had a ready task and another was chosen.
    passed_over: [u8; 3],
    keys: Keys,
}

impl Backlog {
    #[inline]
    pub fn len(&self) -> usize {
        self.ready_len() + self.held_len()
    }

    #[inline]
    pub fn ready_len(&self) -> usize {
        self.ready.iter().map(Tasks::len).sum()
    }

    #[inline]
    pub fn held_len(&self) -> usize {
        self.held.iter().map(Tasks::len).sum()
    }

    #[inline]
    pub fn ready_levels(&self) -> u8 {
        self.ready_levels
    }

    #[inline]
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    /// For watching keys. Only the backlog can change who holds one.
    pub fn keys_mut(&mut self) -> &mut Keys {
        &mut self.keys
    }

    pub fn is_ready(&self, id: TaskId) -> bool {
        self.ready.iter().any(|level| level.get(id).is_some())
    }

    /// If the task is held, its key and that key's holder.
    pub fn ahead_of(&self, id: TaskId) -> Option<(Key, TaskId)> {
        let key = self.held.iter().find_map(|level| level.get(id))?.key?;
        Some((key, self.keys.holder(key)?))
    }

    /// Adds a task, which may have been here before and still hold its key.
    pub fn insert(&mut self, id: TaskId, job: Job) {
        let holder = job.key.map_or(id, |key| self.keys.join(key, id, job.priority));
        if holder == id {
            return self.insert_ready(id, job);
        }
        // The holder inherits this task's priority, or it would hold it up behind all of its own level.
        let lower = &Priority::ASCENDING[..job.priority as usize];
        if let Some(ahead) = lower.iter().find_map(|&level| self.remove_ready_at(level, holder)) {
            self.insert_ready(holder, Job { priority: job.priority, ..ahead });
        }
        self.held[job.priority as usize].insert(id, job);
    }

    /// Adds tasks that have normal priority and no key.
    pub fn append_plain(&mut self, tasks: &mut Tasks) {
        self.ready_levels |= if tasks.is_empty() { 0 } else { Priority::Normal.bit() };
        self.ready[Priority::Normal as usize].append(tasks);
    }

    /// The oldest ready task of the highest priority, unless a lower one has been passed over too
    /// often. It keeps its key.
    #[inline(always)]
    pub fn pop_into(&mut self, place: &mut Option<Job>) -> Option<TaskId> {
        let is_plain = self.ready_levels == Priority::Normal.bit() && self.passed_over == [0; 3];
        let level = if is_plain { Priority::Normal } else { self.choose_level()? };
        self.ready[level as usize].pop_into(place).inspect(|_| self.note_removal(level))
    }

    fn choose_level(&mut self) -> Option<Priority> {
        let is_ready = |level: &Priority| self.ready_levels & level.bit() != 0;
        let mut ready = Priority::ASCENDING.into_iter().filter(is_ready);
        let starving =
            ready.clone().find(|&level| self.passed_over[level as usize] >= MAX_PASSED_OVER);
        let chosen = starving.or(ready.next_back())?;
        self.passed_over = Priority::ASCENDING.map(|level| {
            let is_passed = is_ready(&level) && level != chosen;
            if is_passed { self.passed_over[level as usize] + 1 } else { 0 }
        });
        Some(chosen)
    }

    /// Takes a ready task out of order, to run it. It keeps its key.
    pub fn take_ready(&mut self, id: TaskId) -> Option<Job> {
        Priority::ASCENDING.into_iter().find_map(|level| self.remove_ready_at(level, id))
    }

    /// Takes a task that will not run, ready or held.
    pub fn remove(&mut self, id: TaskId) -> Option<Job> {
        if let Some(job) = self.take_ready(id) {
            job.key.inspect(|&key| self.release_key(key));
            return Some(job);
        }
        let job = self.held.iter_mut().find_map(|level| level.remove(id))?;
        job.key.inspect(|&key| self.keys.leave(key, id, job.priority));
        Some(job)
    }

    /// Takes every task, oldest first. Running tasks keep their keys.
    pub fn drain(&mut self) -> Vec<(TaskId, Job)> {
        let oldest =
            |all: &Self| all.ready.iter().chain(&all.held).filter_map(Tasks::first_id).min();
        std::iter::from_fn(|| oldest(self).and_then(|id| Some((id, self.remove(id)?)))).collect()
    }

    /// Gives a free key to a task that starts without being queued.
    pub fn hold_key(&mut self, key: Key, id: TaskId) {
        let holder = self.keys.join(key, id, Priority::Normal);
        debug_assert_eq!(holder, id, "the key was free");
    }

    /// Passes the key to the next task in line, which becomes ready.
    pub fn release_key(&mut self, key: Key) {
        if let Some(next) = self.keys.release(key)
            && let Some(job) = self.held[next.priority as usize].remove(next.id)
        {
            self.insert_ready(next.id, Job { priority: next.inherited, ..job });
        }
    }

    /// How many tasks count as queued. One that an idle worker will take does not, however long
    /// that worker takes to wake.
    #[inline]
    pub fn queued(&self, idle_workers: usize) -> usize {
        self.ready_len().saturating_sub(idle_workers) + self.held_len()
    }

    pub fn queued_at(&self, priority: Priority, idle_workers: usize) -> usize {
        let (ready, held) = (&self.ready[priority as usize], &self.held[priority as usize]);
        ready.len().saturating_sub(self.left_for(priority, idle_workers)) + held.len()
    }

    /// The oldest task of this priority that counts as queued.
    pub fn oldest_at(&self, priority: Priority, idle_workers: usize) -> Option<TaskId> {
        let ready = self.ready[priority as usize].nth_id(self.left_for(priority, idle_workers));
        ready.into_iter().chain(self.held[priority as usize].first_id()).min()
    }

    /// What `DiscardOldest` drops for a newcomer: from the lowest level, and none above its own.
    pub fn victim(&self, newcomer: Priority, of_key: Option<Key>, idle: usize) -> Option<TaskId> {
        Priority::ASCENDING[..=newcomer as usize].iter().find_map(|&level| match of_key {
            None => self.oldest_at(level, idle),
            Some(key) => self.keys.oldest_waiting(key, level),
        })
    }

    /// Gives back memory that a backlog of `expected` tasks does not need.
    pub fn trim(&mut self, expected: usize) {
        self.ready.iter_mut().chain(&mut self.held).for_each(|level| level.trim(expected));
        self.keys.trim();
    }

    pub fn check(&self) {
        for level in Priority::ASCENDING {
            debug_assert_eq!(
                self.ready_levels & level.bit() == 0,
                self.ready[level as usize].is_empty()
            );
        }
    }

    /// The idle workers that higher priorities leave for this one.
    fn left_for(&self, priority: Priority, idle_workers: usize) -> usize {
        idle_workers
            .saturating_sub(self.ready[priority as usize + 1..].iter().map(Tasks::len).sum())
    }

    fn insert_ready(&mut self, id: TaskId, job: Job) {
        self.ready_levels |= job.priority.bit();
        self.ready[job.priority as usize].insert(id, job);
    }

    fn remove_ready_at(&mut self, level: Priority, id: TaskId) -> Option<Job> {
        self.ready[level as usize].remove(id).inspect(|_| self.note_removal(level))
    }

    #[inline]
    fn note_removal(&mut self, level: Priority) {
        if self.ready[level as usize].is_empty() {
            self.ready_levels &= !level.bit();
        }
    }
}
