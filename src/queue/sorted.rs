//! A sorted map for ids that mostly arrive in order and mostly leave from the front.

use std::collections::{BTreeMap, VecDeque};

/// A ring buffer is several times faster than a tree, so only late arrivals go in the tree.
pub(crate) struct SortedQueue<Id, T> {
    /// Ids rise from front to back. A removed entry leaves a gap, but never at the front.
    buffer: VecDeque<(Id, Option<T>)>,
    gaps: usize,
    late: BTreeMap<Id, T>,
}

impl<Id, T> Default for SortedQueue<Id, T> {
    fn default() -> Self {
        Self { buffer: VecDeque::new(), gaps: 0, late: BTreeMap::new() }
    }
}

impl<Id: Copy + Ord, T> SortedQueue<Id, T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.buffer.len() - self.gaps + self.late.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty() && self.late.is_empty()
    }

    #[inline]
    pub fn insert(&mut self, id: Id, item: T) {
        if self.buffer.back().is_none_or(|(last, _)| *last < id) {
            self.push(id, item);
        } else {
            self.late.insert(id, item);
        }
    }

    /// `insert`, for an id that is above all those before it.
    #[inline]
    pub fn push(&mut self, id: Id, item: T) {
        debug_assert!(self.buffer.back().is_none_or(|(last, _)| *last < id));
        self.buffer.push_back((id, Some(item)));
    }

    /// Moves in all of `other`. An empty queue just swaps buffers with it.
    pub fn append(&mut self, other: &mut Self) {
        if self.is_empty() {
            // Starting again at the buffer's beginning reuses cache lines that are warm.
            self.buffer.clear();
            return std::mem::swap(self, other);
        }
        while let Some((id, item)) = other.pop() {
            self.insert(id, item);
        }
    }

    #[inline]
    pub fn first_id(&self) -> Option<Id> {
        let first = self.buffer.front().map(|(id, _)| *id);
        if self.late.is_empty() {
            return first;
        }
        first.into_iter().chain(self.late.keys().next().copied()).min()
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(Id, T)> {
        if self.gaps > 0 || !self.late.is_empty() {
            let id = self.first_id()?;
            return Some((id, self.remove(id)?));
        }
        let (id, item) = self.buffer.pop_front()?;
        Some((id, item?))
    }

    pub fn get(&self, id: Id) -> Option<&T> {
        self.late.get(&id).or_else(|| self.buffer[self.position(id)?].1.as_ref())
    }

    pub fn remove(&mut self, id: Id) -> Option<T> {
        if let Some(item) = self.late.remove(&id) {
            return Some(item);
        }
        let position = self.position(id)?;
        let item = self.buffer[position].1.take()?;
        self.gaps += 1;
        while self.buffer.pop_front_if(|(_, item)| item.is_none()).is_some() {
            self.gaps -= 1;
        }
        if 2 * self.gaps > self.buffer.len() {
            self.buffer.retain(|(_, item)| item.is_some());
            self.gaps = 0;
        }
        Some(item)
    }

    /// The id that has `skip` lower ones.
    pub fn nth_id(&self, skip: usize) -> Option<Id> {
        let mut in_order = self.buffer.iter().filter(|(_, item)| item.is_some()).map(|(id, _)| *id);
        if self.late.is_empty() {
            return in_order.nth(skip);
        }
        let late = self.late.keys().copied().take(skip + 1);
        let mut lowest: Vec<Id> = in_order.take(skip + 1).chain(late).collect();
        lowest.sort_unstable();
        lowest.get(skip).copied()
    }

    /// Gives memory back if the buffer is far larger than its entries and than `expected`.
    pub fn trim(&mut self, expected: usize) {
        let enough = 2 * self.buffer.len().max(expected).max(16);
        if self.buffer.capacity() > 2 * enough {
            self.buffer.shrink_to(enough);
        }
    }

    fn position(&self, id: Id) -> Option<usize> {
        if self.buffer.front()?.0 == id {
            return Some(0);
        }
        self.buffer.binary_search_by_key(&id, |(id, _)| *id).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_acts_like_a_tree_and_its_gaps_never_outnumber_its_entries() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut queue, mut tree) = (SortedQueue::default(), BTreeMap::new());
        for step in 0..20_000_u64 {
            let id = step + random.u64(..8);
            match random.u8(..5) {
                0 => assert_eq!(queue.pop(), tree.pop_first()),
                1 | 2 => assert_eq!(queue.remove(id - id.min(4)), tree.remove(&(id - id.min(4)))),
                _ if tree.contains_key(&id) => assert_eq!(queue.get(id), tree.get(&id)),
                _ => (queue.insert(id, step), tree.insert(id, step)).0,
            }
            assert_eq!(queue.first_id(), tree.keys().next().copied());
            assert_eq!(queue.nth_id(2), tree.keys().nth(2).copied());
            assert_eq!((queue.len(), queue.is_empty()), (tree.len(), tree.is_empty()));
            assert!(queue.buffer.len() <= 2 * tree.len());
        }
    }
}
