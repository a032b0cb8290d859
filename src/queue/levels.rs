//! Tasks in the order in which they start: by priority, and then by age.

use super::sorted::SortedQueue;
use crate::task::{Priority, TaskId};

/// A task of lower priority starts after this many others.
const MAX_PASSED_OVER: u8 = 16;

/// Each array is indexed by priority.
pub(crate) struct Levels<T> {
    queues: [SortedQueue<TaskId, T>; 3],
    /// The priorities that have a task.
    in_use: u8,
    /// How many times in a row each priority had a task and another was chosen.
    passed_over: [u8; 3],
}

impl<T> Default for Levels<T> {
    fn default() -> Self {
        Self { queues: Default::default(), in_use: 0, passed_over: [0; 3] }
    }
}

impl<T> Levels<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.queues.iter().map(SortedQueue::len).sum()
    }

    /// The bits of the priorities that have a task.
    #[inline]
    pub fn in_use(&self) -> u8 {
        self.in_use
    }

    pub fn at(&self, priority: Priority) -> &SortedQueue<TaskId, T> {
        &self.queues[priority as usize]
    }

    pub fn get(&self, id: TaskId) -> Option<&T> {
        self.queues.iter().find_map(|queue| queue.get(id))
    }

    pub fn first_id(&self) -> Option<TaskId> {
        self.queues.iter().filter_map(SortedQueue::first_id).min()
    }

    pub fn insert(&mut self, priority: Priority, id: TaskId, item: T) {
        self.in_use |= priority.bit();
        self.queues[priority as usize].insert(id, item);
    }

    /// Adds tasks of normal priority that are newer than any here.
    pub fn append_normal(&mut self, tasks: &mut SortedQueue<TaskId, T>) {
        self.in_use |= if tasks.is_empty() { 0 } else { Priority::Normal.bit() };
        self.queues[Priority::Normal as usize].append(tasks);
    }

    /// The oldest task of the highest priority, unless a lower one has been passed over too often.
    #[inline(always)]
    pub fn pop_into(&mut self, place: &mut Option<T>) -> Option<TaskId> {
        let is_plain = self.in_use == Priority::Normal.bit() && self.passed_over == [0; 3];
        let level = if is_plain { Priority::Normal } else { self.choose_level()? };
        self.queues[level as usize].pop_into(place).inspect(|_| self.note_removal(level))
    }

    /// The task that `pop_into` would give. The caller must remove it.
    pub fn choose(&mut self) -> Option<TaskId> {
        let level = self.choose_level()?;
        self.at(level).first_id()
    }

    pub fn remove_at(&mut self, priority: Priority, id: TaskId) -> Option<T> {
        self.queues[priority as usize].remove(id).inspect(|_| self.note_removal(priority))
    }

    pub fn remove(&mut self, id: TaskId) -> Option<T> {
        Priority::ASCENDING.into_iter().find_map(|level| self.remove_at(level, id))
    }

    /// Gives back memory that `expected` tasks do not need.
    pub fn trim(&mut self, expected: usize) {
        self.queues.iter_mut().for_each(|queue| queue.trim(expected));
    }

    pub fn check(&self) {
        for level in Priority::ASCENDING {
            debug_assert_eq!(self.in_use & level.bit() == 0, self.at(level).is_empty());
        }
    }

    fn choose_level(&mut self) -> Option<Priority> {
        let is_used = |level: &Priority| self.in_use & level.bit() != 0;
        let mut used = Priority::ASCENDING.into_iter().filter(is_used);
        let starving =
            used.clone().find(|&level| self.passed_over[level as usize] >= MAX_PASSED_OVER);
        let chosen = starving.or(used.next_back())?;
        self.passed_over = Priority::ASCENDING.map(|level| {
            let is_passed = is_used(&level) && level != chosen;
            if is_passed { self.passed_over[level as usize] + 1 } else { 0 }
        });
        Some(chosen)
    }

    #[inline]
    fn note_removal(&mut self, level: Priority) {
        if self.at(level).is_empty() {
            self.in_use &= !level.bit();
        }
    }
}
