//! The waits on this pool by threads that some pool's tasks could be waiting for in turn.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::slots::SlotIndex;
use super::submitters::BlockedSubmit;
use crate::sync::thread::ThreadId;
use crate::task::{Promised, RESOLVED, TaskId};
use crate::wait::Latch;

/// A flag of `Wait::signal`: the wait could never end, and gets an error.
pub(super) const DEADLOCKED: u8 = 1;
/// A flag of `Wait::signal`: the wait is over, and the worker's task may go on.
pub(super) const RESUMED: u8 = 2;

/// Rises with each wait.
pub(super) type WaitId = u64;

pub(super) enum Need {
    /// The end of a task, in `join` or `wait_timeout`.
    Task(TaskId, Arc<dyn Promised>),
    /// Room for a task, under `Block`.
    Room(BlockedSubmit),
}

impl Need {
    /// The id that the joined task has now.
    pub fn task(&self) -> Option<TaskId> {
        let Self::Task(first, promise) = self else { return None };
        Some(promise.latest_id().or(*first))
    }

    pub fn latch(&self) -> &Latch {
        match self {
            Self::Task(_, promise) => promise.latch(),
            Self::Room(blocked) => &blocked.reply.latch,
        }
    }

    pub fn is_met(&self) -> bool {
        match self {
            Self::Task(_, promise) => promise.latch().is_set(RESOLVED),
            Self::Room(blocked) => blocked.reply.is_filled(),
        }
    }
}

pub(super) struct Wait {
    pub need: Arc<Need>,
    pub signal: Arc<Latch>,
    pub thread: ThreadId,
    /// Its slot, if the thread is one of this pool's own.
    pub slot: Option<SlotIndex>,
    pub depth: u32,
    pub since: u64,
    /// It ends by itself, so it is part of no deadlock.
    pub is_timed: bool,
}

impl Wait {
    fn is_own_join(&self) -> bool {
        self.slot.is_some() && matches!(*self.need, Need::Task(..))
    }

    /// Its thread is about to go on.
    pub fn is_ending(&self) -> bool {
        self.need.is_met() || self.signal.is_set(DEADLOCKED)
    }
}

#[derive(Default)]
pub(super) struct Waits {
    all: BTreeMap<WaitId, Wait>,
    last_id: WaitId,
    /// Joins that may have a task to start on a spare thread.
    joins_to_review: Vec<WaitId>,
    /// Workers whose wait is over, and whose task would be one too many in progress.
    resuming: VecDeque<(SlotIndex, Arc<Latch>)>,
}

impl Waits {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.all.is_empty() && self.resuming.is_empty()
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &Wait> {
        self.all.values()
    }

    /// The waits of threads that are not this pool's own.
    pub fn of_outsiders(&self) -> Vec<WaitId> {
        self.all.iter().filter(|(_, wait)| wait.slot.is_none()).map(|(id, _)| *id).collect()
    }

    pub fn get(&self, id: WaitId) -> Option<&Wait> {
        self.all.get(&id)
    }

    pub fn add(&mut self, wait: Wait) -> WaitId {
        self.last_id += 1;
        self.joins_to_review.extend(wait.is_own_join().then_some(self.last_id));
        self.all.insert(self.last_id, wait);
        self.last_id
    }

    pub fn remove(&mut self, id: WaitId) {
        self.all.remove(&id);
        self.joins_to_review.retain(|&other| other != id);
    }

    /// Any completion might let a wait go on.
    #[inline]
    pub fn depend_on_completions(&self) -> bool {
        !self.joins_to_review.is_empty() || !self.resuming.is_empty()
    }

    /// For a change that may have made a joined task, or the one ahead of it, ready.
    pub fn review_all_joins(&mut self) {
        self.joins_to_review.clear();
        self.joins_to_review
            .extend(self.all.iter().filter(|(_, wait)| wait.is_own_join()).map(|(id, _)| id));
    }

    pub fn take_joins_to_review(&mut self) -> Vec<WaitId> {
        std::mem::take(&mut self.joins_to_review)
    }

    pub fn review_again(&mut self, id: WaitId) {
        self.joins_to_review.push(id);
    }

    pub fn add_resuming(&mut self, slot: SlotIndex, signal: Arc<Latch>) {
        self.resuming.push_back((slot, signal));
    }

    pub fn pop_resuming(&mut self) -> Option<(SlotIndex, Arc<Latch>)> {
        self.resuming.pop_front()
    }

    /// Returns whether it was still there.
    pub fn remove_resuming(&mut self, slot: SlotIndex) -> bool {
        let at = self.resuming.iter().position(|(other, _)| *other == slot);
        at.and_then(|at| self.resuming.remove(at)).is_some()
    }
}
