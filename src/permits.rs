//! Counts the places that permits hold in a pool, in all and for each key and group.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::groups::GroupId;
use crate::task::Key;

/// What one permit counts towards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub key: Option<Key>,
    /// `None` if the pool was not sharing between groups.
    pub group: Option<GroupId>,
}

#[derive(Default)]
pub(crate) struct Permits {
    /// The inbox changes its own copy, which is read back whenever both locks are taken.
    pub total: usize,
    by_key: FxHashMap<Key, usize>,
    by_group: FxHashMap<GroupId, usize>,
}

impl Permits {
    pub fn add(&mut self, place: Place) {
        self.total += 1;
        place.key.inspect(|&key| *self.by_key.entry(key).or_default() += 1);
        place.group.inspect(|&group| *self.by_group.entry(group).or_default() += 1);
    }

    pub fn remove(&mut self, place: Place) {
        self.total -= 1;
        place.key.inspect(|key| count_down(&mut self.by_key, key));
        place.group.inspect(|group| count_down(&mut self.by_group, group));
    }

    pub fn of_key(&self, key: Key) -> usize {
        self.by_key.get(&key).copied().unwrap_or(0)
    }

    pub fn of_group(&self, group: GroupId) -> usize {
        self.by_group.get(&group).copied().unwrap_or(0)
    }
}

fn count_down<K: Hash + Eq>(counts: &mut FxHashMap<K, usize>, key: &K) {
    match counts.get_mut(key) {
        Some(count) if *count > 1 => *count -= 1,
        _ => _ = counts.remove(key),
    }
    if counts.capacity() > 4 * counts.len().max(16) {
        counts.shrink_to(2 * counts.len());
    }
}
