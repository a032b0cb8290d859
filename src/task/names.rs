//! A pool's task names, capped so that they can be label values.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxBuildHasher;

pub(crate) const MAX_TASK_NAMES: usize = 64;
pub(crate) const OTHER_TASKS: &str = "(other)";
pub(crate) const UNNAMED_TASKS: &str = "(unnamed)";
const MAX_LABEL_BYTES: usize = 128;
const SLOTS: usize = 2 * MAX_TASK_NAMES;

/// Stands for a `task` label value, so that a named task carries one byte and no string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Label(u8);

impl Label {
    pub const OTHER: Self = Self(1);
    const FIRST_SLOT: u8 = 2;

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// An insert-only hash table, which submitters read without a lock.
pub(crate) struct TaskNames {
    slots: [OnceLock<Arc<str>>; SLOTS],
    used: AtomicUsize,
    has_others: AtomicBool,
}

impl TaskNames {
    pub fn new() -> Self {
        Self {
            slots: [const { OnceLock::new() }; SLOTS],
            used: AtomicUsize::new(0),
            has_others: false.into(),
        }
    }

    pub fn label(&self, name: &str) -> Label {
        if name.is_empty() {
            return Label::default();
        }
        let home = FxBuildHasher.hash_one(name) as usize % SLOTS;
        for index in (home..SLOTS).chain(0..home) {
            let slot = &self.slots[index];
            if slot.get().is_none() && !self.claim(slot, name) {
                break;
            }
            if slot.get().is_some_and(|known| **known == *name) {
                return Label(index as u8 + Label::FIRST_SLOT);
            }
        }
        if !self.has_others.load(Relaxed) {
            self.has_others.store(true, Relaxed);
        }
        Label::OTHER
    }

    /// The label of unnamed tasks, and every one that has been given out.
    pub fn labels(&self) -> impl Iterator<Item = Label> {
        let named = (0..SLOTS).map(|index| Label(index as u8 + Label::FIRST_SLOT));
        let others = self.has_others.load(Relaxed).then_some(Label::OTHER);
        let named = named.filter(|&label| self.name(label).is_some());
        [Label::default()].into_iter().chain(others).chain(named)
    }

    /// Whether the slot is now filled, by this name or by a racing one.
    #[cold]
    fn claim(&self, slot: &OnceLock<Arc<str>>, name: &str) -> bool {
        let one_more = |used| (used < MAX_TASK_NAMES).then_some(used + 1);
        if name.len() <= MAX_LABEL_BYTES
            && self.used.fetch_update(Relaxed, Relaxed, one_more).is_ok()
            && slot.set(name.into()).is_err()
        {
            self.used.fetch_sub(1, Relaxed);
        }
        slot.get().is_some()
    }

    /// The task's name, unless it had none or is past the cap.
    pub fn name(&self, label: Label) -> Option<&Arc<str>> {
        self.slots[usize::from(label.0.checked_sub(Label::FIRST_SLOT)?)].get()
    }

    pub fn label_value(&self, label: Label) -> Arc<str> {
        let nameless = if label == Label::OTHER { OTHER_TASKS } else { UNNAMED_TASKS };
        self.name(label).map_or_else(|| nameless.into(), Arc::clone)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_their_label_and_those_past_the_cap_share_one() {
        let names = TaskNames::new();
        assert_eq!(names.label(&"x".repeat(MAX_LABEL_BYTES + 1)), Label::OTHER);
        for _ in 0..2 {
            for n in 0..200 {
                let name = format!("task-{n}");
                let expected = if n < MAX_TASK_NAMES { &name } else { OTHER_TASKS };
                assert_eq!(&*names.label_value(names.label(&name)), expected);
            }
        }
    }
}
