//! A sorted map for ids that mostly arrive in order and mostly leave from the front.

use std::collections::BTreeMap;

use super::Lane;

/// A lane is several times faster than a tree, so only the stragglers go in the tree.
pub(crate) struct Sorted<T, Id = u64> {
    lane: Lane<T, Id>,
    stragglers: BTreeMap<Id, T>,
}

impl<T, Id> Default for Sorted<T, Id> {
    fn default() -> Self {
        Self { lane: Lane::default(), stragglers: BTreeMap::new() }
    }
}

impl<T, Id: Copy + Ord + Default> Sorted<T, Id> {
    pub fn len(&self) -> usize {
        self.lane.len() + self.stragglers.len()
    }

    pub fn is_empty(&self) -> bool {
        self.lane.is_empty() && self.stragglers.is_empty()
    }

    #[inline(always)]
    pub fn insert(&mut self, id: Id, item: T) {
        if self.lane.can_follow(id) {
            self.lane.push(id, item);
        } else {
            self.stragglers.insert(id, item);
        }
    }

    #[inline]
    pub fn first_id(&self) -> Option<Id> {
        if self.stragglers.is_empty() {
            return self.lane.first_id();
        }
        let straggler = self.stragglers.first_key_value().map(|(id, _)| *id);
        self.lane.first_id().into_iter().chain(straggler).min()
    }

    #[inline(always)]
    pub fn pop_into(&mut self, place: &mut Option<T>) -> Option<Id> {
        if self.stragglers.is_empty() || self.first_id() == self.lane.first_id() {
            return self.lane.pop_into(place);
        }
        let (id, item) = self.stragglers.pop_first()?;
        *place = Some(item);
        Some(id)
    }

    /// Moves in the first entry of `from`, which has this id.
    #[inline(always)]
    pub fn insert_first_of(&mut self, id: Id, from: &mut Lane<T, Id>) {
        if self.lane.can_follow(id) {
            self.lane.push_first_of(from);
        } else {
            self.stragglers.extend(from.pop());
        }
    }

    #[inline(always)]
    pub fn move_to(&mut self, id: Id, other: &mut Self) {
        if self.lane.first_id() == Some(id) {
            other.insert_first_of(id, &mut self.lane);
        } else if let Some(item) = self.remove(id) {
            other.insert(id, item);
        }
    }

    pub fn get(&self, id: Id) -> Option<&T> {
        self.stragglers.get(&id).or_else(|| self.lane.get(id))
    }

    #[inline(always)]
    pub fn remove(&mut self, id: Id) -> Option<T> {
        if self.stragglers.contains_key(&id) {
            self.stragglers.remove(&id)
        } else {
            self.lane.remove(id)
        }
    }

    /// At least the first `count` entries, in no particular order.
    pub fn earliest(&self, count: usize) -> impl Iterator<Item = (Id, &T)> {
        let stragglers = self.stragglers.iter().map(|(id, item)| (*id, item));
        self.lane.iter().take(count).chain(stragglers.take(count))
    }

    pub fn trim(&mut self, expected: usize) {
        self.lane.trim(expected);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_acts_like_a_tree_whatever_the_order_of_arrival() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut sorted, mut tree) = (Sorted::default(), BTreeMap::new());
        for step in 0..20_000_u64 {
            let id = step + random.u64(..8);
            match random.u8(..4) {
                0 => {
                    let mut item = None;
                    assert_eq!(sorted.pop_into(&mut item).zip(item), tree.pop_first());
                }
                1 => assert_eq!(sorted.remove(id), tree.remove(&id)),
                _ if tree.contains_key(&id) => assert_eq!(sorted.get(id), tree.get(&id)),
                _ => (sorted.insert(id, step), tree.insert(id, step)).0,
            }
            assert_eq!(sorted.first_id(), tree.keys().next().copied());
            assert_eq!((sorted.len(), sorted.is_empty()), (tree.len(), tree.is_empty()));
        }
    }
}
