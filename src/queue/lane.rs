//! A first-in, first-out line from which any entry can be taken by its id.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;

/// Ids rise from front to back. A removed entry leaves a gap, but never at the front.
pub(crate) struct Lane<T> {
    entries: VecDeque<(u64, Option<T>)>,
    gaps: usize,
}

impl<T> Default for Lane<T> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), gaps: 0 }
    }
}

impl<T> Lane<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len() - self.gaps
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// A value that a panic might have to drop is kept in memory, and copying it from there stalls.
    /// `ManuallyDrop` lets its fields go from registers to their place, here and in the callers.
    #[inline(always)]
    pub fn push(&mut self, id: u64, item: T) {
        let item = ManuallyDrop::new(item);
        let place = &mut self.entries.push_back_mut((id, None)).1;
        std::mem::forget(place.replace(ManuallyDrop::into_inner(item)));
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<(u64, T)> {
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

    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.entries.iter().filter_map(|(id, item)| Some((*id, item.as_ref()?)))
    }

    pub fn get(&self, id: u64) -> Option<&T> {
        self.entries[self.position(id)?].1.as_ref()
    }

    pub fn remove(&mut self, id: u64) -> Option<T> {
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

    pub fn drain(&mut self) -> impl Iterator<Item = (u64, T)> + use<T> {
        std::mem::take(self).entries.into_iter().filter_map(|(id, item)| Some((id, item?)))
    }

    /// Gives memory back if the buffer is far larger than its entries and than `expected`.
    pub fn trim(&mut self, expected: usize) {
        let enough = 2 * self.entries.len().max(expected).max(32);
        if self.entries.capacity() > 2 * enough {
            self.entries.shrink_to(enough);
        }
    }

    fn position(&self, id: u64) -> Option<usize> {
        if self.entries.front()?.0 == id {
            return Some(0);
        }
        self.entries.binary_search_by_key(&id, |(id, _)| *id).ok()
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
