//! The queued tasks that have a priority, a key or a deadline.

use rustc_hash::FxHashMap;

use super::Lane;
use super::sorted::Sorted;
use crate::sync::thread::ThreadId;
use crate::task::{Job, Key, Plan, Priority};

/// Jobs by priority, then by id, which is their order of acceptance.
type Levels = [Sorted<Job>; 3];
/// Each deadline, with its task's id.
type Deadlines = Sorted<(), (u64, u64)>;

/// Whose turn it is on a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    /// An accepted task, ready or running.
    Task(u64),
    /// A submitter that is running its own task.
    Caller(ThreadId),
}

/// A key's holder, and the ids of the tasks behind it.
pub(crate) struct Turns {
    holder: Holder,
    normal: Lane<()>,
    /// Low and high, apart for eviction's sake. Few keys ever have one of those waiting.
    others: Option<Box<[Lane<()>; 2]>>,
    /// A submitter waits for this key to move on.
    is_watched: bool,
}

impl Turns {
    pub fn len(&self) -> usize {
        self.normal.len()
            + self.others.iter().flat_map(|lanes| &**lanes).map(Lane::len).sum::<usize>()
    }

    pub fn oldest_at(&self, priority: Priority) -> Option<u64> {
        match priority {
            Priority::Normal => self.normal.first_id(),
            other => self.others.as_ref()?[other as usize / 2].first_id(),
        }
    }

    fn oldest(&self) -> Option<(u64, Priority)> {
        let oldest_at = |level| Some((self.oldest_at(level)?, level));
        match self.others {
            None => oldest_at(Priority::Normal),
            Some(_) => Priority::ASCENDING.into_iter().filter_map(oldest_at).min(),
        }
    }

    fn waiting_at(&mut self, priority: Priority) -> &mut Lane<()> {
        match priority {
            Priority::Normal => &mut self.normal,
            other => &mut self.others.get_or_insert_default()[other as usize / 2],
        }
    }

    #[inline(always)]
    fn remove(&mut self, id: u64, priority: Priority) {
        let waiting = self.waiting_at(priority);
        waiting.remove(id);
        waiting.trim(0);
        waiting.claim_front();
    }
}

#[derive(Default)]
pub(crate) struct Ordered {
    ready: Levels,
    /// Waiting for their turn on a key.
    held: Levels,
    /// Only the keys that have a holder.
    keys: FxHashMap<Key, Turns>,
    /// The thread of each `Holder::Caller` in `keys`.
    callers: Vec<ThreadId>,
    /// Watched keys that have moved on.
    moved: Vec<Key>,
    deadlines: Deadlines,
}

impl Ordered {
    pub fn ready(&self, priority: Priority) -> &Sorted<Job> {
        &self.ready[priority as usize]
    }

    pub fn held(&self, priority: Priority) -> &Sorted<Job> {
        &self.held[priority as usize]
    }

    pub fn ready_len(&self) -> usize {
        self.ready.iter().map(Sorted::len).sum()
    }

    pub fn held_len(&self) -> usize {
        self.held.iter().map(Sorted::len).sum()
    }

    pub fn key_count(&self) -> usize {
        self.keys.len()
    }

    /// No task is here and no key is held.
    pub fn is_unused(&self) -> bool {
        self.keys.is_empty() && self.ready_len() == 0
    }

    pub fn holder(&self, key: Key) -> Option<Holder> {
        self.keys.get(&key).map(|turns| turns.holder)
    }

    pub fn has_caller(&self, thread: ThreadId) -> bool {
        self.callers.contains(&thread)
    }

    /// The tasks behind the key's holder, if it has one.
    pub fn waiting_for(&self, key: Key) -> Option<&Turns> {
        self.keys.get(&key)
    }

    /// Has `take_moved` report the key once its line is shorter or it is free. False if it is free now.
    pub fn watch(&mut self, key: Key) -> bool {
        self.keys.get_mut(&key).map(|turns| turns.is_watched = true).is_some()
    }

    pub fn take_moved(&mut self) -> Vec<Key> {
        std::mem::take(&mut self.moved)
    }

    /// The holders that have a task behind them.
    pub fn awaited_holders(&self) -> impl Iterator<Item = Holder> {
        self.keys.values().filter(|turns| turns.len() > 0).map(|turns| turns.holder)
    }

    pub fn is_ready(&self, id: u64) -> bool {
        self.ready.iter().any(|level| level.get(id).is_some())
    }

    /// Who has the key that this task waits for.
    pub fn holder_ahead_of(&self, id: u64) -> Option<Holder> {
        self.holder(self.held.iter().find_map(|level| level.get(id))?.plan().key?)
    }

    /// The earliest deadline and its task.
    #[inline]
    pub fn next_deadline(&self) -> Option<(u64, u64)> {
        self.deadlines.first_id()
    }

    pub fn insert(&mut self, id: u64, job: Job) {
        self.enter(id, job.plan()).insert(id, job);
    }

    /// Moves in the first task of `from`, which has this id and plan.
    #[inline(always)]
    pub fn insert_first_of(&mut self, id: u64, plan: Plan, from: &mut Lane<Job>) {
        self.enter(id, plan).insert_first_of(id, from);
    }

    /// Notes a task's deadline and key, and returns where the task itself belongs.
    #[inline(always)]
    fn enter(&mut self, id: u64, plan: Plan) -> &mut Sorted<Job> {
        if let Some(deadline) = plan.deadline {
            self.deadlines.insert((deadline, id), ());
        }
        let mut levels = &mut self.ready;
        if let Some(key) = plan.key {
            let turns = Self::turns(&mut self.keys, key, Holder::Task(id));
            if turns.holder != Holder::Task(id) {
                turns.waiting_at(plan.priority).push(id, ());
                levels = &mut self.held;
            }
        }
        &mut levels[plan.priority as usize]
    }

    /// Gives a free key to a task that starts without being queued.
    pub fn hold(&mut self, key: Key, holder: Holder) {
        if let Holder::Caller(thread) = holder {
            self.callers.push(thread);
        }
        Self::turns(&mut self.keys, key, holder);
    }

    #[inline(always)]
    fn turns(keys: &mut FxHashMap<Key, Turns>, key: Key, holder: Holder) -> &mut Turns {
        keys.entry(key).or_insert_with(|| Turns {
            holder,
            normal: Lane::default(),
            others: None,
            is_watched: false,
        })
    }

    /// Passes the key to the next task in line, or forgets it.
    pub fn release(&mut self, key: Key) {
        let Some(turns) = self.keys.get_mut(&key) else { return };
        if let Holder::Caller(thread) = turns.holder
            && let Some(at) = self.callers.iter().position(|&caller| caller == thread)
        {
            self.callers.swap_remove(at);
        }
        if std::mem::take(&mut turns.is_watched) {
            self.moved.push(key);
        }
        let Some((id, priority)) = turns.oldest() else {
            self.keys.remove(&key);
            return;
        };
        turns.holder = Holder::Task(id);
        turns.remove(id, priority);
        self.held[priority as usize].move_to(id, &mut self.ready[priority as usize]);
    }

    /// Takes this priority's oldest ready task to run it. It keeps its key.
    #[inline(always)]
    pub fn pop_ready(&mut self, priority: Priority, place: &mut Option<Job>) -> Option<u64> {
        let id = self.ready[priority as usize].pop_into(place)?;
        Self::forget_deadline(&mut self.deadlines, id, place.as_ref()?);
        Some(id)
    }

    /// Takes any ready task, likewise.
    pub fn take_ready(&mut self, id: u64) -> Option<Job> {
        Self::take(&mut self.ready, &mut self.deadlines, id)
    }

    /// Takes a task that will not run, ready or not.
    pub fn remove(&mut self, id: u64) -> Option<Job> {
        if let Some(job) = self.take_ready(id) {
            job.plan().key.into_iter().for_each(|key| self.release(key));
            return Some(job);
        }
        let job = Self::take(&mut self.held, &mut self.deadlines, id)?;
        if let Some(key) = job.plan().key
            && let Some(turns) = self.keys.get_mut(&key)
        {
            turns.remove(id, job.plan().priority);
            self.moved.extend(std::mem::take(&mut turns.is_watched).then_some(key));
        }
        Some(job)
    }

    fn take(levels: &mut Levels, deadlines: &mut Deadlines, id: u64) -> Option<Job> {
        let job = levels.iter_mut().find_map(|level| level.remove(id))?;
        Self::forget_deadline(deadlines, id, &job);
        Some(job)
    }

    #[inline(always)]
    fn forget_deadline(deadlines: &mut Deadlines, id: u64, job: &Job) {
        if let Some(deadline) = job.plan().deadline {
            deadlines.remove((deadline, id));
        }
    }

    /// Takes every task, in no particular order. Running tasks keep their keys.
    pub fn drain(&mut self) -> Vec<(u64, Job)> {
        let entries = self.held.iter().chain(&self.ready).flat_map(|all| all.earliest(usize::MAX));
        let ids: Vec<u64> = entries.map(|(id, _)| id).collect();
        ids.into_iter().filter_map(|id| Some((id, self.remove(id)?))).collect()
    }

    pub fn trim(&mut self, expected: usize) {
        let expected = if self.is_unused() { 0 } else { expected };
        self.ready.iter_mut().chain(&mut self.held).for_each(|level| level.trim(expected));
        self.deadlines.trim(expected);
        self.keys.shrink_to(4 * self.keys.len());
    }
}
