//! A first-in, first-out line from which any entry can be taken by its id.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;

/// Ids rise from front to back. A removed entry leaves a gap, but never at the front.
pub(crate) struct Lane<T, Id = u64> {
    entries: VecDeque<(Id, Option<T>)>,
    gaps: usize,
}

impl<T, Id> Default for Lane<T, Id> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), gaps: 0 }
    }
}

impl<T, Id: Copy + Ord> Lane<T, Id> {
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len() - self.gaps
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn first_id(&self) -> Option<Id> {
        Some(self.entries.front()?.0)
    }

    /// Whether an entry with this id may be pushed.
    #[inline]
    pub fn can_follow(&self, id: Id) -> bool {
        self.entries.back().is_none_or(|(last, _)| *last < id)
    }

    /// A value that a panic might have to drop is kept in memory, and copying it from there stalls.
    /// `ManuallyDrop` lets its fields go from registers to their place, here and in the callers.
    #[inline(always)]
    pub fn push(&mut self, id: Id, item: T) {
        let item = ManuallyDrop::new(item);
        let (len, capacity) = (self.entries.len(), self.entries.capacity());
        let entry = self.entries.push_back_mut((id, None));
        std::mem::forget(entry.1.replace(ManuallyDrop::into_inner(item)));
        claim_ahead(entry, len, capacity);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<(Id, T)> {
        let (id, item) = self.entries.pop_front()?;
        let item = ManuallyDrop::new(item);
        if self.gaps > 0 {
            self.close_gaps();
        }
        Some((id, ManuallyDrop::into_inner(item)?))
    }

    /// Takes over `back`'s entries if this lane has run dry, and leaves it the spent buffer.
    #[inline]
    pub fn refill_from(&mut self, back: &mut Self) {
        if self.is_empty() {
            // Starting again at the buffer's beginning reuses cache lines that are warm.
            self.entries.clear();
            std::mem::swap(self, back);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id, &T)> {
        self.entries.iter().filter_map(|(id, item)| Some((*id, item.as_ref()?)))
    }

    pub fn get(&self, id: Id) -> Option<&T> {
        self.entries[self.position(id)?].1.as_ref()
    }

    #[inline]
    pub fn remove(&mut self, id: Id) -> Option<T> {
        if self.first_id()? == id {
            return Some(self.pop()?.1);
        }
        let position = self.position(id)?;
        let item = self.entries[position].1.take()?;
        self.gaps += 1;
        self.close_gaps();
        Some(item)
    }

    #[inline(never)]
    fn close_gaps(&mut self) {
        while self.entries.pop_front_if(|(_, item)| item.is_none()).is_some() {
            self.gaps -= 1;
        }
        if self.gaps > self.len() {
            self.entries.retain(|(_, item)| item.is_some());
            self.gaps = 0;
        }
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (Id, T)> + use<T, Id> {
        std::mem::take(self).entries.into_iter().filter_map(|(id, item)| Some((id, item?)))
    }

    /// Gives memory back if the buffer is far larger than its entries and than `expected`.
    pub fn trim(&mut self, expected: usize) {
        let enough = 2 * self.entries.len().max(expected).max(32);
        if self.entries.capacity() > 2 * enough {
            self.entries.shrink_to(enough);
        }
    }

    fn position(&self, id: Id) -> Option<usize> {
        self.entries.binary_search_by_key(&id, |(id, _)| *id).ok()
    }
}

/// Asks for the cache lines that later pushes will write. A consumer's core has them from the last
/// batch, and each push's lock would otherwise wait for the one before to get its line.
#[inline(always)]
fn claim_ahead<E>(entry: &E, index: usize, capacity: usize) {
    const AHEAD_BYTES: usize = 1024;
    let size = size_of::<E>();
    let claim = |offset| {
        branches::prefetch_write_data::<_, 0>(std::ptr::from_ref(entry).wrapping_byte_add(offset));
    };
    if index == 1 {
        (0..AHEAD_BYTES.min(capacity.saturating_sub(1) * size)).step_by(64).for_each(claim);
    }
    if (index + 1) * size + AHEAD_BYTES <= capacity * size {
        (AHEAD_BYTES..AHEAD_BYTES + size).step_by(64).for_each(claim);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lane_acts_like_a_list_and_its_gaps_never_outnumber_its_entries() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut lane, mut list) = (Lane::default(), Vec::new());
        for id in 0..20_000 {
            match random.u8(..8) {
                0 => assert_eq!(lane.pop(), (!list.is_empty()).then(|| list.remove(0))),
                1..=3 if !list.is_empty() => {
                    let (id, item) = list.remove(random.usize(..list.len()));
                    assert_eq!((lane.remove(id), lane.remove(id)), (Some(item), None));
                }
                _ => {
                    lane.push(id, id * 2);
                    list.push((id, id * 2));
                }
            }
            assert_eq!((lane.len(), lane.is_empty()), (list.len(), list.is_empty()));
            assert!(lane.entries.len() <= 2 * list.len());
        }
        assert_eq!(lane.drain().collect::<Vec<_>>(), list);
    }
}
