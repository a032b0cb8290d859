//! A sorted map for ids that mostly arrive in order and mostly leave from the front.

use std::collections::BTreeMap;
use std::mem::{self, ManuallyDrop};

const PREFETCH_BYTES: usize = 1024;
/// Empty slots are added this many at a time, at most.
const GROWTH: usize = 64;

/// A buffer is several times faster than a tree, so only late arrivals go in the tree.
///
/// Copying a large item through the stack stalls the CPU for longer than a short task takes. So the
/// buffer's slots exist before they are needed, and items move straight into and out of them.
pub(crate) struct SortedQueue<Id, T> {
    /// Ids rise from `head` to `tail`, and the other slots are empty. A removed entry leaves a gap,
    /// but never at `head`.
    slots: Vec<(Id, Option<T>)>,
    head: usize,
    tail: usize,
    gaps: usize,
    late: BTreeMap<Id, T>,
}

impl<Id, T> Default for SortedQueue<Id, T> {
    fn default() -> Self {
        Self { slots: Vec::new(), head: 0, tail: 0, gaps: 0, late: BTreeMap::new() }
    }
}

impl<Id: Copy + Ord, T> SortedQueue<Id, T> {
    pub fn len(&self) -> usize {
        self.tail - self.head - self.gaps + self.late.len()
    }

    pub fn is_empty(&self) -> bool {
        self.head == self.tail && self.late.is_empty()
    }

    fn buffer(&self) -> &[(Id, Option<T>)] {
        &self.slots[self.head..self.tail]
    }

    pub fn insert(&mut self, id: Id, item: T) {
        if self.buffer().last().is_none_or(|(last, _)| *last < id) {
            self.push(id, item);
        } else {
            self.late.insert(id, item);
        }
    }

    /// `insert`, for an id that is above all those before it.
    #[inline(always)]
    pub fn push(&mut self, id: Id, item: T) {
        // A value that a panic might have to drop is kept on the stack.
        let item = ManuallyDrop::new(item);
        debug_assert!(self.buffer().last().is_none_or(|(last, _)| *last < id));
        if self.tail == self.slots.len() {
            self.make_room(1, id);
        }
        let slot = &mut self.slots[self.tail];
        self.tail += 1;
        prefetch_after(slot);
        mem::forget(mem::replace(slot, (id, Some(ManuallyDrop::into_inner(item)))));
    }

    #[cold]
    fn make_room(&mut self, count: usize, filler: Id) {
        if self.head > self.tail / 2 {
            let (spent, live) = self.slots[..self.tail].split_at_mut(self.head);
            spent[..live.len()].swap_with_slice(live);
            (self.head, self.tail) = (0, live.len());
        }
        if self.slots.len() < self.tail + count {
            let added = self.tail.clamp(2, GROWTH).max(count);
            self.slots.resize_with(self.tail + added, || (filler, None));
        }
    }

    /// Moves in all of `other`, which has no gaps, and higher ids than any here.
    pub fn append(&mut self, other: &mut Self) {
        debug_assert!(other.gaps == 0 && other.late.is_empty());
        if self.is_empty() {
            // Starting again at the buffer's beginning reuses cache lines that are warm.
            (self.head, self.tail) = (0, 0);
            mem::swap(self, other);
        } else if let Some(filler) = other.first_id() {
            let (from, count) = (other.head, other.len());
            other.head = other.tail;
            self.make_room(count, filler);
            self.slots[self.tail..][..count].swap_with_slice(&mut other.slots[from..][..count]);
            self.tail += count;
        }
    }

    #[inline]
    pub fn first_id(&self) -> Option<Id> {
        let first = self.buffer().first().map(|(id, _)| *id);
        if self.late.is_empty() {
            return first;
        }
        first.into_iter().chain(self.late.keys().next().copied()).min()
    }

    pub fn pop(&mut self) -> Option<(Id, T)> {
        let mut item = None;
        self.pop_into(&mut item).zip(item)
    }

    /// `pop`, to a place that is empty.
    #[inline(always)]
    pub fn pop_into(&mut self, place: &mut Option<T>) -> Option<Id> {
        if self.gaps > 0 || !self.late.is_empty() || self.head == self.tail {
            return self.first_id().inspect(|&id| *place = self.remove(id));
        }
        let slot = &mut self.slots[self.head];
        self.head += 1;
        prefetch_after(slot);
        mem::forget(mem::replace(place, slot.1.take()));
        Some(slot.0)
    }

    pub fn get(&self, id: Id) -> Option<&T> {
        self.late.get(&id).or_else(|| self.slots[self.position(id)?].1.as_ref())
    }

    pub fn remove(&mut self, id: Id) -> Option<T> {
        if let Some(item) = self.late.remove(&id) {
            return Some(item);
        }
        let position = self.position(id)?;
        let item = self.slots[position].1.take()?;
        self.gaps += 1;
        while self.buffer().first().is_some_and(|(_, item)| item.is_none()) {
            (self.head, self.gaps) = (self.head + 1, self.gaps - 1);
        }
        if 2 * self.gaps > self.buffer().len() {
            self.compact();
        }
        Some(item)
    }

    /// In no particular order.
    pub fn ids(&self) -> impl Iterator<Item = Id> {
        let in_order = self.buffer().iter().filter(|(_, item)| item.is_some()).map(|(id, _)| *id);
        in_order.chain(self.late.keys().copied())
    }

    /// The id that has `skip` lower ones.
    pub fn nth_id(&self, skip: usize) -> Option<Id> {
        let in_order = self.buffer().iter().filter(|(_, item)| item.is_some()).map(|(id, _)| *id);
        let late = self.late.keys().copied().take(skip + 1);
        let mut lowest: Vec<Id> = in_order.take(skip + 1).chain(late).collect();
        lowest.sort_unstable();
        lowest.get(skip).copied()
    }

    /// Gives memory back if the buffer is far larger than its entries and than `expected`.
    pub fn trim(&mut self, expected: usize) {
        let enough = 2 * self.buffer().len().max(expected).max(16);
        if self.slots.capacity() > 2 * enough {
            self.compact();
            self.slots.shrink_to(enough);
        }
    }

    fn compact(&mut self) {
        self.slots.retain(|(_, item)| item.is_some());
        (self.head, self.tail, self.gaps) = (0, self.slots.len(), 0);
    }

    fn position(&self, id: Id) -> Option<usize> {
        let is_first = self.buffer().first()?.0 == id;
        let search = || self.buffer().binary_search_by_key(&id, |(id, _)| *id).ok();
        Some(self.head + if is_first { 0 } else { search()? })
    }
}

/// The buffers pass between the submitters' cores and the workers'. Unless an entry's cache lines are
/// asked for early, each unlock waits for them.
#[inline(always)]
fn prefetch_after<T>(entry: &T) {
    for offset in (PREFETCH_BYTES..PREFETCH_BYTES + size_of::<T>()).step_by(64) {
        branches::prefetch_write_data::<_, 0>(std::ptr::from_ref(entry).wrapping_byte_add(offset));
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
            assert!(queue.buffer().len() <= 2 * tree.len());
        }
    }
}
