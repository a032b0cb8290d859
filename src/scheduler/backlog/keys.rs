//! Which task holds each key, and which wait for it.

use rustc_hash::FxHashMap;

use crate::queue::SortedQueue;
use crate::task::{Key, Priority, TaskId};

/// Only the keys that are in use.
#[derive(Default)]
pub(in crate::scheduler) struct Keys {
    lines: FxHashMap<Key, Line>,
    /// Watched keys that have moved on.
    moved: Vec<Key>,
}

struct Line {
    /// Ready or running.
    holder: TaskId,
    /// The tasks behind it, by priority. Most keys never have one.
    waiting: Option<Box<[SortedQueue<TaskId, ()>; 3]>>,
    is_watched: bool,
}

impl Line {
    fn len(&self) -> usize {
        self.waiting.as_ref().map_or(0, |levels| levels.iter().map(SortedQueue::len).sum())
    }

    fn oldest_at(&self, priority: Priority) -> Option<TaskId> {
        self.waiting.as_ref()?[priority as usize].first_id()
    }

    fn remove(&mut self, id: TaskId, priority: Priority) {
        if let Some(levels) = &mut self.waiting {
            levels[priority as usize].remove(id);
            levels[priority as usize].trim(0);
        }
    }
}

/// The task that a key has passed to.
pub(super) struct NextHolder {
    pub id: TaskId,
    pub priority: Priority,
    /// The highest of its own priority and those of the tasks behind it.
    pub inherited: Priority,
}

impl Keys {
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn holder(&self, key: Key) -> Option<TaskId> {
        self.lines.get(&key).map(|line| line.holder)
    }

    /// How many tasks are behind the holder, if the key has one.
    pub fn waiting_for(&self, key: Key) -> Option<usize> {
        self.lines.get(&key).map(Line::len)
    }

    pub fn oldest_waiting(&self, key: Key, priority: Priority) -> Option<TaskId> {
        self.lines.get(&key)?.oldest_at(priority)
    }

    /// The holders that have a task behind them.
    pub fn awaited_holders(&self) -> impl Iterator<Item = TaskId> {
        self.lines.values().filter(|line| line.len() > 0).map(|line| line.holder)
    }

    #[inline]
    pub fn has_moved(&self) -> bool {
        !self.moved.is_empty()
    }

    /// Returns the holder, which is this task if the key was free or was its own already.
    pub(super) fn join(&mut self, key: Key, id: TaskId, priority: Priority) -> TaskId {
        let line = Line { holder: id, waiting: None, is_watched: false };
        let line = self.lines.entry(key).or_insert(line);
        if line.holder != id {
            line.waiting.get_or_insert_default()[priority as usize].insert(id, ());
        }
        line.holder
    }

    /// Gives the holder a new id. Returns the highest priority behind it.
    pub(super) fn rename_holder(&mut self, key: Key, id: TaskId) -> Option<Priority> {
        let line = self.lines.get_mut(&key)?;
        line.holder = id;
        Priority::ASCENDING.into_iter().rfind(|&level| line.oldest_at(level).is_some())
    }

    /// Takes a task that is not the holder out of the line.
    pub(super) fn leave(&mut self, key: Key, id: TaskId, priority: Priority) {
        if let Some(line) = self.lines.get_mut(&key) {
            line.remove(id, priority);
            self.moved.extend(std::mem::take(&mut line.is_watched).then_some(key));
        }
    }

    /// Passes the key to the oldest task in its line, or forgets it.
    pub(super) fn release(&mut self, key: Key) -> Option<NextHolder> {
        let line = self.lines.get_mut(&key)?;
        self.moved.extend(std::mem::take(&mut line.is_watched).then_some(key));
        let oldest = Priority::ASCENDING.map(|level| Some((line.oldest_at(level)?, level)));
        let oldest = oldest.into_iter().flatten();
        let (Some((id, priority)), Some((_, inherited))) = (oldest.clone().min(), oldest.last())
        else {
            self.lines.remove(&key);
            return None;
        };
        line.holder = id;
        line.remove(id, priority);
        Some(NextHolder { id, priority, inherited })
    }

    /// Has `take_moved` report the key once its line is shorter or it is free. False if it is free now.
    pub fn watch(&mut self, key: Key) -> bool {
        self.lines.get_mut(&key).map(|line| line.is_watched = true).is_some()
    }

    pub fn take_moved(&mut self) -> Vec<Key> {
        std::mem::take(&mut self.moved)
    }

    pub(super) fn trim(&mut self) {
        self.lines.shrink_to(4 * self.lines.len());
    }
}
