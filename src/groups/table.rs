//! A pool's groups, and which of them starts a task next.

use std::collections::BTreeSet;
use std::time::Duration;

use rustc_hash::FxHashMap;
use slab::Slab;

use super::group::{Group, RECENT_NANOS, virtual_nanos};
use super::identity::GroupId;
use super::limits::GroupLoad;
use crate::stats::GroupStats;
use crate::task::{GroupIndex, Job, Priority, TaskId, TaskNames, UNGROUPED};

/// A group counts as active for this long after its last task.
const LATELY_NANOS: u64 = 10_000_000_000;
/// Only this many idle groups are remembered, so that their number costs no memory.
const MAX_IDLE: usize = 64;

/// What a running task has been charged in advance, since its real cost is known only at its end.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Charge {
    pub group: GroupIndex,
    weight: u16,
    estimate: u64,
}

impl Charge {
    /// For a task that was already running when its pool began to share.
    pub const UNGROUPED: Self = Self { group: UNGROUPED, weight: 1, estimate: 0 };
}

/// The group with the most tasks queued.
#[derive(Clone, Debug)]
pub(crate) struct LargestGroup {
    pub name: String,
    /// Its part of all the queued tasks.
    pub of_queue: f64,
    pub running: usize,
    pub mean_run: Option<Duration>,
    /// Another group has been active lately.
    pub has_rivals: bool,
}

/// Every change to a group goes through `change`, which keeps the sets and sums below right.
pub(crate) struct Groups {
    /// The ungrouped tasks' entry is always there, at `UNGROUPED`.
    all: Slab<Group>,
    /// The groups that have work, or have had some lately.
    active: FxHashMap<GroupId, GroupIndex>,
    /// Those that could start a task, by virtual time and then arrival.
    startable: BTreeSet<(u128, u64, GroupIndex)>,
    /// Those that have a backlog, by its length.
    by_backlog: BTreeSet<(usize, GroupIndex)>,
    /// Those that have no work, by when they last had some.
    idle: BTreeSet<(u64, GroupIndex)>,
    /// Ready tasks that cannot start until another of their group ends.
    capped: usize,
    /// Running tasks above their group's cap, as when that has been lowered.
    excess: usize,
    /// Of the groups that have work.
    total_weight: u64,
    max_running: usize,
    /// The virtual time of a group that always had work and exactly its share. None starts behind this.
    clock: u128,
    /// Stands in for the mean of a group that has finished nothing yet.
    mean_nanos: u64,
    last_arrival: u64,
    /// Watched groups whose backlog has shrunk.
    shrunk: Vec<GroupId>,
}

impl Groups {
    /// `running` ungrouped tasks are running already.
    pub fn new(running: usize, now: u64) -> Self {
        let mut all = Slab::new();
        all.insert(Group::new(GroupId::Ungrouped, None, now));
        let (active, startable, by_backlog, idle) = Default::default();
        let mut groups = Self {
            all,
            active,
            startable,
            by_backlog,
            idle,
            capped: 0,
            excess: 0,
            total_weight: 0,
            max_running: usize::MAX,
            clock: 0,
            mean_nanos: 1_000,
            last_arrival: 0,
            shrunk: Vec::new(),
        };
        if running > 0 {
            groups.change(UNGROUPED, |group| group.running = running);
        }
        groups
    }

    /// How many have work, or have had some lately.
    pub fn len(&self) -> usize {
        self.active.len()
    }

    pub fn with_work(&self) -> usize {
        self.active.len() - self.idle.len()
    }

    /// There is nothing to share: only ungrouped tasks have come lately.
    pub fn is_unused(&self) -> bool {
        self.all.len() == 1
    }

    pub fn capped(&self) -> usize {
        self.capped
    }

    pub fn excess(&self) -> usize {
        self.excess
    }

    pub fn find(&self, id: GroupId) -> Option<GroupIndex> {
        self.active.get(&id).copied()
    }

    pub fn load(&self, index: Option<GroupIndex>) -> GroupLoad {
        let group = index.map(|index| &self.all[index as usize]);
        GroupLoad {
            running: group.map_or(0, |group| group.running),
            ready: group.map_or(0, |group| group.ready.len()),
            backlog: group.map_or(0, Group::backlog),
            max_running: self.max_running,
            has_rivals: self.len() > usize::from(group.is_some()),
        }
    }

    /// Notes that the task's group is active. The index holds until the next `forget_idle`, and
    /// for as long as the group then has work.
    pub fn enter(&mut self, id: GroupId, job: &Job, now: u64) -> GroupIndex {
        let index = self.find(id).unwrap_or_else(|| {
            let index = match id {
                GroupId::Ungrouped => UNGROUPED,
                _ => self.all.insert(Group::new(id, job.tags().cloned(), now)) as GroupIndex,
            };
            self.active.insert(id, index);
            index
        });
        let group = &mut self.all[index as usize];
        if group.is_idle() || group.weight != job.weight {
            self.change(index, |group| (group.weight, group.last_active) = (job.weight, now));
        }
        index
    }

    pub fn add(&mut self, index: GroupIndex, id: TaskId, priority: Priority, is_held: bool) {
        self.change(index, |group| match is_held {
            true => group.held.insert(priority, id, ()),
            false => group.ready.insert(priority, id, ()),
        });
    }

    pub fn remove(&mut self, index: GroupIndex, id: TaskId, priority: Priority) {
        self.change(index, |group| {
            group.ready.remove_at(priority, id).or_else(|| group.held.remove_at(priority, id));
        });
        let group = &mut self.all[index as usize];
        self.shrunk.extend(std::mem::take(&mut group.is_watched).then_some(group.id));
    }

    /// Has `take_shrunk` report the group once it has less queued. Returns the free space that it needs until then.
    pub fn watch(&mut self, id: GroupId) -> usize {
        let index = self.find(id).inspect(|&index| self.all[index as usize].is_watched = true);
        self.load(index).space_needed()
    }

    pub fn take_shrunk(&mut self) -> Vec<GroupId> {
        std::mem::take(&mut self.shrunk)
    }

    /// The task that should start next: in this group whatever its cap, or else in the group that has
    /// had least. The caller must remove it.
    pub fn choose(&mut self, within: Option<GroupIndex>) -> Option<TaskId> {
        let index = within.or_else(|| {
            let &(virtual_time, _, index) = self.startable.first()?;
            self.clock = self.clock.max(virtual_time);
            Some(index)
        })?;
        self.all[index as usize].ready.choose()
    }

    /// Counts a task as running.
    pub fn charge(&mut self, job: &Job) -> Charge {
        let (clock, arrival) = (self.clock, self.next_arrival());
        let estimate = self.all[job.group as usize].mean_nanos.unwrap_or(self.mean_nanos).max(1);
        self.change(job.group, |group| {
            // A task that goes straight to a thread was never among the startable, where this is done.
            let start = if group.running == 0 && group.ready.in_use() == 0 {
                group.virtual_time.max(clock)
            } else {
                group.virtual_time
            };
            group.virtual_time = start + virtual_nanos(estimate, job.weight.into());
            (group.running, group.arrival) = (group.running + 1, arrival);
        });
        Charge { group: job.group, weight: job.weight, estimate }
    }

    /// Replaces a task's charge with how long it ran, if it did.
    pub fn settle(&mut self, charge: Charge, ran: Option<u64>, now: u64) {
        let worth = |nanos| virtual_nanos(nanos, charge.weight.into());
        if let Some(ran) = ran {
            self.clock += virtual_nanos(ran, self.total_weight);
            self.mean_nanos = self.mean_nanos - self.mean_nanos / 8 + ran / 8;
        }
        self.change(charge.group, |group| {
            group.running -= 1;
            group.virtual_time = (group.virtual_time + worth(ran.unwrap_or(0)))
                .saturating_sub(worth(charge.estimate));
            ran.inspect(|&ran| group.record(ran, now));
        });
    }

    /// What `DiscardOldest` drops for a newcomer: the oldest task of the lowest priority in the group
    /// with the longest backlog. In the newcomer's own group, that is never one of higher priority.
    pub fn victim(&self, newcomer: GroupIndex, priority: Priority) -> Option<TaskId> {
        let &(longest, other) = self.by_backlog.last()?;
        // With the newcomer, its own group would be at least as far over its share.
        let is_own = self.all[newcomer as usize].backlog() >= (longest - 1).max(1);
        let (index, highest) = if is_own { (newcomer, priority) } else { (other, Priority::High) };
        let group = &self.all[index as usize];
        Priority::ASCENDING[..=highest as usize].iter().find_map(|&level| {
            group
                .ready
                .at(level)
                .first_id()
                .into_iter()
                .chain(group.held.at(level).first_id())
                .min()
        })
    }

    pub fn set_max_running(&mut self, max_running: usize) {
        if self.max_running != max_running {
            let lower = self.max_running.min(max_running);
            let affected = self.all.iter().filter(|(_, it)| it.running + it.ready.len() > lower);
            let affected: Vec<_> = affected.map(|(index, _)| index as GroupIndex).collect();
            let was_startable: Vec<_> = affected.iter().map(|&index| self.unlist(index)).collect();
            self.max_running = max_running;
            affected.into_iter().zip(was_startable).for_each(|(index, was)| self.list(index, was));
        }
    }

    pub fn has_idle_to_forget(&self, now: u64) -> bool {
        self.idle.len() > MAX_IDLE
            || self.idle.first().is_some_and(|(at, _)| at + LATELY_NANOS <= now)
    }

    pub fn forget_idle(&mut self, now: u64) {
        while self.has_idle_to_forget(now)
            && let Some((_, index)) = self.idle.pop_first()
        {
            self.active.remove(&self.all[index as usize].id);
            if index != UNGROUPED {
                self.all.remove(index as usize);
            }
        }
    }

    /// Gives back the memory of groups that have gone, and of backlogs that have shrunk.
    pub fn trim(&mut self) {
        if self.all.capacity() > 4 * self.all.len().max(MAX_IDLE) {
            // An idle group is in no task's hands, so it can move to let the table shrink.
            let idle: Vec<_> =
                self.idle.iter().copied().filter(|&(_, index)| index != UNGROUPED).collect();
            let groups: Vec<_> =
                idle.iter().map(|&(_, index)| self.all.remove(index as usize)).collect();
            self.all.shrink_to_fit();
            for (entry, group) in idle.into_iter().zip(groups) {
                let (id, at) = (group.id, group.last_active);
                let index = self.all.insert(group) as GroupIndex;
                self.active.insert(id, index);
                self.idle.remove(&entry);
                self.idle.insert((at, index));
            }
            self.active.shrink_to(2 * self.active.len());
        }
        let longest = self.by_backlog.iter().rev().take(MAX_IDLE).map(|&(_, index)| index);
        for index in longest.chain(self.idle.iter().map(|&(_, index)| index)) {
            let group = &mut self.all[index as usize];
            [&mut group.ready, &mut group.held].into_iter().for_each(|tasks| tasks.trim(0));
        }
    }

    /// The groups that have had the most thread time lately, most first. `running` gives the group and
    /// the age of each running task.
    pub fn heaviest(
        &self,
        count: usize,
        running: impl Iterator<Item = (GroupIndex, u64)>,
        names: &TaskNames,
        now: u64,
    ) -> Vec<GroupStats> {
        let mut unfinished = FxHashMap::<GroupIndex, f64>::default();
        running.for_each(|(index, age)| {
            *unfinished.entry(index).or_default() += (age as f64).min(RECENT_NANOS)
        });
        let time = |&index: &GroupIndex| {
            let group = &self.all[index as usize];
            (group.recent_nanos(now) + unfinished.get(&index).unwrap_or(&0.0), group)
        };
        let mut times: Vec<_> = self.active.values().map(time).collect();
        let total: f64 = times.iter().map(|(nanos, _)| nanos).sum();
        let most_first = |a: &(f64, &Group), b: &(f64, &Group)| {
            b.0.total_cmp(&a.0).then(b.1.backlog().cmp(&a.1.backlog()))
        };
        if times.len() > count {
            times.select_nth_unstable_by(count, most_first);
            times.truncate(count);
        }
        times.sort_by(most_first);
        let describe = |(nanos, group): (f64, &Group)| GroupStats {
            name: group.id.name(group.tags.as_deref(), names),
            weight: group.weight,
            running: group.running,
            queued: group.backlog(),
            share: nanos / total.max(1.0),
        };
        times.into_iter().map(describe).collect()
    }

    /// `backlog` is that of the whole pool.
    pub fn largest(&self, backlog: usize, names: &TaskNames) -> Option<LargestGroup> {
        let group = &self.all[self.by_backlog.last()?.1 as usize];
        Some(LargestGroup {
            name: group.id.name(group.tags.as_deref(), names),
            of_queue: group.backlog() as f64 / backlog as f64,
            running: group.running,
            mean_run: group.mean_nanos.map(Duration::from_nanos),
            has_rivals: self.len() > 1,
        })
    }

    fn next_arrival(&mut self) -> u64 {
        self.last_arrival += 1;
        self.last_arrival
    }

    fn change(&mut self, index: GroupIndex, change: impl FnOnce(&mut Group)) {
        let was_startable = self.unlist(index);
        change(&mut self.all[index as usize]);
        self.list(index, was_startable);
    }

    /// Takes the group out of every set and sum. Returns whether it could start a task.
    fn unlist(&mut self, index: GroupIndex) -> bool {
        let group = &self.all[index as usize];
        if group.is_idle() {
            self.idle.remove(&(group.last_active, index));
            return false;
        }
        let startable = group.startable(self.max_running);
        self.total_weight -= u64::from(group.weight);
        self.capped -= group.ready.len() - startable;
        self.excess -= group.running.saturating_sub(self.max_running);
        self.by_backlog.remove(&(group.backlog(), index));
        startable > 0 && self.startable.remove(&(group.virtual_time, group.arrival, index))
    }

    fn list(&mut self, index: GroupIndex, was_startable: bool) {
        let arrival = self.next_arrival();
        let group = &mut self.all[index as usize];
        if index == UNGROUPED {
            self.active.insert(GroupId::Ungrouped, index);
        }
        if group.is_idle() {
            self.idle.insert((group.last_active, index));
            return;
        }
        let startable = group.startable(self.max_running);
        self.total_weight += u64::from(group.weight);
        self.capped += group.ready.len() - startable;
        self.excess += group.running.saturating_sub(self.max_running);
        self.by_backlog.extend((group.backlog() > 0).then(|| (group.backlog(), index)));
        if startable > 0 {
            // A group earns no credit while it has nothing that it could start.
            if !was_startable {
                (group.virtual_time, group.arrival) = (group.virtual_time.max(self.clock), arrival);
            }
            self.startable.insert((group.virtual_time, group.arrival, index));
        }
    }
}
