//! A first-in, first-out line from which any entry can be taken by its id.
//!
//! A lane's buffer passes between a producer's core and a consumer's, and that sets its speed. So it
//! is not a `VecDeque`: its slots always exist, and both sides write them in place.

use std::mem::{self, ManuallyDrop};

use crate::sync::claim;

/// Slots are added this many at a time, at most.
const GROWTH: usize = 64;
/// How far ahead of a push or a pop its cache lines are asked for.
const AHEAD_BYTES: usize = 1024;

/// Ids rise from front to back; a lane that is only popped has `()` for them. A removed entry leaves
/// a gap, but never at the front.
pub(crate) struct Lane<T, Id = u64> {
    /// Those outside `head..tail` are empty.
    slots: Vec<Slot<T, Id>>,
    head: usize,
    tail: usize,
    gaps: usize,
}

#[repr(C)]
struct Slot<T, Id> {
    id: Id,
    item: Option<T>,
}

impl<T, Id> Default for Lane<T, Id> {
    fn default() -> Self {
        Self { slots: Vec::new(), head: 0, tail: 0, gaps: 0 }
    }
}

impl<T, Id: Copy + Ord + Default> Lane<T, Id> {
    #[inline]
    pub fn len(&self) -> usize {
        self.tail - self.head - self.gaps
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.head == self.tail
    }

    #[inline]
    fn live(&self) -> &[Slot<T, Id>] {
        &self.slots[self.head..self.tail]
    }

    #[inline]
    pub fn first_id(&self) -> Option<Id> {
        (!self.is_empty()).then(|| self.slots[self.head].id)
    }

    #[inline]
    pub fn first(&self) -> Option<(Id, &T)> {
        let slot = self.slots.get(self.head)?;
        Some((slot.id, slot.item.as_ref()?))
    }

    /// Whether an entry with this id may be pushed.
    #[inline]
    pub fn can_follow(&self, id: Id) -> bool {
        self.live().last().is_none_or(|last| last.id < id)
    }

    /// A value that a panic might have to drop is kept in memory, and copying it from there stalls.
    /// `ManuallyDrop` lets its fields go from registers to their place, here and in the callers.
    #[inline(always)]
    pub fn push(&mut self, id: Id, item: T) {
        let item = ManuallyDrop::new(item);
        mem::forget(self.append(id).replace(ManuallyDrop::into_inner(item)));
    }

    /// Moves the first entry of `from`, if it has one, to the end of this lane.
    #[inline(always)]
    pub fn push_first_of(&mut self, from: &mut Self) {
        if let Some(id) = from.first_id() {
            from.pop_into(self.append(id));
        }
    }

    /// Adds a slot, which the caller must fill.
    #[inline(always)]
    fn append(&mut self, id: Id) -> &mut Option<T> {
        if self.tail == self.slots.len() {
            self.make_room();
        }
        let (index, end) = (self.tail, self.slots.len());
        self.tail += 1;
        let slot = &mut self.slots[index];
        slot.id = id;
        claim_ahead(slot, index, end, 1);
        &mut slot.item
    }

    #[cold]
    fn make_room(&mut self) {
        if self.head > self.tail / 2 {
            let (spent, live) = self.slots.split_at_mut(self.head);
            spent[..live.len()].swap_with_slice(live);
            (self.head, self.tail) = (0, live.len());
        } else {
            let empty = || Slot { id: Id::default(), item: None };
            self.slots.resize_with(self.tail + self.tail.clamp(2, GROWTH), empty);
        }
    }

    /// It overwrites the id too. A cache line that a consumer has only read stays shared, and the
    /// next push to it then stalls for longer than a whole task takes.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<(Id, T)> {
        let slot = self.pop_slot()?;
        Some((mem::take(&mut slot.id), slot.item.take()?))
    }

    /// `pop` to a place that is empty. A large entry moved by value is copied in odd pieces, which stalls.
    #[inline(always)]
    pub fn pop_into(&mut self, place: &mut Option<T>) -> Option<Id> {
        let slot = self.pop_slot()?;
        mem::forget(mem::replace(place, slot.item.take()));
        Some(mem::take(&mut slot.id))
    }

    #[inline(always)]
    fn pop_slot(&mut self) -> Option<&mut Slot<T, Id>> {
        if self.is_empty() {
            return None;
        }
        let index = if self.gaps > 0 { self.advance_among_gaps() } else { self.advance() };
        let slot = &mut self.slots[index];
        claim_ahead(slot, index, self.tail, 0);
        Some(slot)
    }

    /// Pops without moving the entry, unless `take` declines it or the lane has gaps. Whatever
    /// `take` leaves is forgotten.
    #[inline(always)]
    pub fn pop_in_place<R>(&mut self, take: impl FnOnce(Id, &mut T) -> Option<R>) -> Option<R> {
        let index = self.head;
        let slot = self.slots.get_mut(index).filter(|_| self.gaps == 0)?;
        let taken = take(slot.id, slot.item.as_mut()?)?;
        mem::forget(mem::replace(slot, Slot { id: Id::default(), item: None }));
        self.head = index + 1;
        claim_ahead(slot, index, self.tail, 0);
        Some(taken)
    }

    /// Takes over `back`'s entries if this lane has run dry, and leaves it the spent buffer.
    #[inline]
    pub fn refill_from(&mut self, back: &mut Self) {
        if self.is_empty() {
            // Starting again at the buffer's beginning reuses cache lines that are warm.
            (self.head, self.tail) = (0, 0);
            mem::swap(self, back);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id, &T)> {
        self.live().iter().filter_map(|slot| Some((slot.id, slot.item.as_ref()?)))
    }

    /// The entry this many places behind the first, counting gaps.
    #[inline]
    pub fn peek(&self, places: usize) -> Option<&T> {
        self.live().get(places)?.item.as_ref()
    }

    /// Prefetches the next few entries, for a lane that is visited too seldom to stay in the cache.
    #[inline]
    pub fn claim_front(&self) {
        let live = self.live();
        claim(&live[..live.len().min(4)]);
    }

    pub fn get(&self, id: Id) -> Option<&T> {
        self.slots[self.position(id)?].item.as_ref()
    }

    #[inline(always)]
    pub fn remove(&mut self, id: Id) -> Option<T> {
        if self.first_id()? == id {
            return Some(self.pop()?.1);
        }
        let position = self.position(id)?;
        let item = self.slots[position].item.take()?;
        self.gaps += 1;
        if self.gaps > self.len() {
            self.compact();
        }
        Some(item)
    }

    /// Moves the head past the first entry, and returns that entry's index.
    #[inline(always)]
    fn advance(&mut self) -> usize {
        self.head += 1;
        self.head - 1
    }

    /// Compacts first if the gaps would otherwise outnumber the entries that are left.
    #[inline(never)]
    fn advance_among_gaps(&mut self) -> usize {
        if self.gaps >= self.len() {
            self.compact();
        }
        let index = self.advance();
        while self.live().first().is_some_and(|slot| slot.item.is_none()) {
            self.head += 1;
            self.gaps -= 1;
        }
        index
    }

    fn compact(&mut self) {
        self.slots.retain(|slot| slot.item.is_some());
        (self.head, self.tail, self.gaps) = (0, self.slots.len(), 0);
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (Id, T)> + use<T, Id> {
        mem::take(self).slots.into_iter().filter_map(|slot| Some((slot.id, slot.item?)))
    }

    /// Gives memory back if the buffer is far larger than its entries and than `expected`.
    #[inline]
    pub fn trim(&mut self, expected: usize) {
        let enough = 2 * self.live().len().max(expected).max(32);
        if self.slots.capacity() > 2 * enough {
            self.compact();
            self.slots.shrink_to(enough);
        }
    }

    /// It gallops from the front, where most of the entries that are asked for are.
    fn position(&self, id: Id) -> Option<usize> {
        let (live, mut end) = (self.live(), 1);
        while live.get(end).is_some_and(|slot| slot.id <= id) {
            end *= 2;
        }
        let stretch = &live[end / 2..end.min(live.len())];
        Some(self.head + end / 2 + stretch.binary_search_by_key(&id, |slot| slot.id).ok()?)
    }
}

/// Asks for the cache lines of the slots that follow, up to `end`. The other side's core has them,
/// and each step's lock would otherwise wait for the step before to get its line. The nearest ones
/// are asked for at index `first`: a producer waits for a second entry, since there may be none.
#[inline(always)]
fn claim_ahead<S>(slot: &S, index: usize, end: usize, first: usize) {
    let size = size_of::<S>();
    let claim_at = |offset| {
        branches::prefetch_write_data::<_, 0>(std::ptr::from_ref(slot).wrapping_byte_add(offset));
    };
    if index == first {
        std::hint::cold_path();
        (0..AHEAD_BYTES.min((end - index) * size)).step_by(64).for_each(claim_at);
    }
    if index + AHEAD_BYTES.div_ceil(size) < end {
        (AHEAD_BYTES..AHEAD_BYTES + size).step_by(64).for_each(claim_at);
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
                4 if id % 2 == 0 => {
                    let wanted = lane.gaps == 0 && list.first().is_some_and(|(id, _)| id % 3 > 0);
                    let popped = lane.pop_in_place(|id, item| (id % 3 > 0).then_some((id, *item)));
                    assert_eq!(popped, wanted.then(|| list.remove(0)));
                }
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
            assert!(lane.live().len() <= 2 * list.len());
        }
        assert_eq!(lane.drain().collect::<Vec<_>>(), list);
    }
}
