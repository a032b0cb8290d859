//! Finds waits that can never end, in one pool or across several, and ends them with an error.
//!
//! The monitor calls this, so no task pays for it. It builds a graph whose edges say "can go on if
//! that one does". Whatever has no path to a thread that is not waiting is deadlocked.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::admission::Room;
use super::lending::may_lend;
use super::locked::Locked;
use super::shared::Scheduler;
use super::slots::Role;
use super::waits::{DEADLOCKED, Need, Wait};
use crate::stats::RejectReason;
use crate::sync::thread::ThreadId;
use crate::task::{GroupIndex, Job, TaskId};
use crate::wait::Latch;

/// Pools are numbered by their position in the list that is examined.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    /// Stands for whatever does not wait on a pool.
    Free,
    Thread(ThreadId),
    AnyWorker(usize),
    /// Any task that has another behind it on its key.
    AnyKeyHolder(usize),
    /// Any running task of a group that may start no more.
    AnyOfGroup(usize, GroupIndex),
}

/// Of the waits in a cycle, the deepest and then the latest gets the error.
type Rank = (u32, usize);

pub(crate) fn break_deadlocks(pools: &[Arc<Scheduler>]) {
    let mut pools: Vec<_> =
        pools.iter().filter(|pool| !pool.lock_state().waits.is_empty()).collect();
    // All at once, or waits that never overlapped could look like a cycle.
    pools.sort_by_key(|pool| pool.id);
    let mut locked: Vec<Locked<'_>> = pools.iter().map(|pool| pool.lock()).collect();
    // One failed spawn is no deadlock: the retry may bring the spare that a wait needs.
    locked.retain(|pool| !pool.state.is_spawn_failing || pool.state.has_retried_spawn);

    let mut graph = Graph::default();
    // A thread has several waits only if it ran user code in one. It is blocked in the latest.
    let mut waits: Vec<(&View<'_>, &Wait)> = Vec::new();
    let views: Vec<_> =
        locked.iter().enumerate().map(|(index, pool)| View::new(index, pool)).collect();
    for view in &views {
        view.add_choices(&mut graph);
        waits.extend(view.pool.state.waits.iter().map(|wait| (view, wait)));
    }
    waits.sort_by_key(|(_, wait)| wait.since);
    let mut signals: FxHashMap<Node, (Rank, Arc<Latch>)> = FxHashMap::default();
    for (order, (view, wait)) in waits.into_iter().enumerate() {
        graph.set(Node::Thread(wait.thread), view.blockers(wait));
        signals.insert(Node::Thread(wait.thread), ((wait.depth, order), wait.signal.clone()));
    }
    drop(views);
    drop(locked);

    for victim in graph.victims(|node| signals.get(&node).map(|(rank, _)| *rank)) {
        signals[&victim].1.set(DEADLOCKED).wake();
    }
}

/// The commonest deadlock, which is cheap enough to refuse at once: a task waits behind its own key.
pub(super) fn waits_for_itself(pool: &Locked<'_>, wait: &Wait) -> bool {
    let state = &*pool.state;
    let holder = match &*wait.need {
        Need::Task(id, promise) => {
            state.backlog.ahead_of(promise.latest_id().or(*id)).map(|(_, holder)| holder)
        }
        Need::Room(blocked) => state
            .submitters
            .job(blocked.ticket)
            .filter(|task| state.find_room(task, false) == Room::None(RejectReason::KeyLimit))
            .and_then(|task| state.backlog.keys().holder(task.key?)),
    };
    let own_task = wait.slot.and_then(|slot| state.slots.at(slot).task());
    own_task.is_some_and(|task| Some(task.id) == holder)
}

/// One pool's part of the graph.
struct View<'a> {
    index: usize,
    pool: &'a Locked<'a>,
    running: FxHashMap<TaskId, ThreadId>,
}

impl<'a> View<'a> {
    fn new(index: usize, pool: &'a Locked<'a>) -> Self {
        let slots = pool.state.slots.iter();
        let running = slots.filter_map(|slot| Some((slot.task()?.id, slot.thread.as_ref()?.id())));
        Self { index, pool, running: running.collect() }
    }

    fn add_choices(&self, graph: &mut Graph) {
        let state = &*self.pool.state;
        // An idle worker is no help if it has nothing that it may start.
        let is_idle_of_use = state.backlog.groups().is_none() || state.backlog.startable() > 0;
        let workers = state.slots.iter().filter(|slot| match slot.role() {
            // With every turn in use, nothing starts until one of those tasks goes on.
            _ if state.free_turns() == 0 => slot.has_turn(),
            Role::Worker => slot.task().is_some() || is_idle_of_use,
            // A spare with no task takes none from the queue.
            Role::Spare => slot.task().is_some(),
            Role::Caller => false,
        });
        let threads =
            workers.map(|slot| slot.thread.as_ref().map_or(Node::Free, |it| Node::Thread(it.id())));
        // With no worker at all, one is yet to be spawned. It needs a turn and a task like any other.
        let could_start = state.free_turns() > 0 && is_idle_of_use;
        let newcomer = (state.slots.counts().workers == 0 && could_start).then_some(Node::Free);
        graph.set(Node::AnyWorker(self.index), threads.chain(newcomer).collect());
        let holders = state.backlog.keys().awaited_holders().map(|holder| self.runner_of(holder));
        graph.set(Node::AnyKeyHolder(self.index), holders.collect());
        for (charge, slot) in state.slots.iter().filter_map(|slot| Some((slot.charge?, slot))) {
            let thread = slot.thread.as_ref().map_or(Node::Free, |it| Node::Thread(it.id()));
            graph.0.entry(Node::AnyOfGroup(self.index, charge.group)).or_default().push(thread);
        }
    }

    /// The wait can end if any of these goes on.
    fn blockers(&self, wait: &Wait) -> Vec<Node> {
        let state = &*self.pool.state;
        let job = match &*wait.need {
            _ if wait.is_timed => return vec![Node::Free],
            _ if wait.is_ending() => return vec![Node::Free],
            Need::Task(id, promise) => {
                let id = promise.latest_id().or(*id);
                let next = state.backlog.ahead_of(id).map_or(id, |(_, holder)| holder);
                let gets_spare = state.backlog.ready(next).is_some()
                    && state.free_turns() > 0
                    && may_lend(self.pool, wait);
                return vec![if gets_spare { Node::Free } else { self.runner_of(next) }];
            }
            Need::Room(blocked) => state.submitters.job(blocked.ticket),
        };
        let Some(job) = job else { return vec![Node::Free] };
        let holder = job.key.and_then(|key| state.backlog.keys().holder(key));
        match (state.find_room(job, state.is_spawn_failing), holder.map(|id| self.runner_of(id))) {
            (Room::None(RejectReason::KeyLimit), Some(holder)) => vec![holder],
            _ if state.is_paused() || state.is_cleanup_behind() => vec![Node::Free],
            // Only the group's own tasks are queued, so nothing but their start can make room.
            (_, None)
                if let Some(group) =
                    self.capped(state.group_of(job)).filter(|_| self.is_alone_in_queue(job)) =>
            {
                vec![group]
            }
            // The queue holds only tasks behind keys, so an idle worker is no help.
            (_, Some(holder)) if state.backlog.held_len() >= state.config.queue_limit() => {
                let others =
                    (state.backlog.held_len() > 0).then_some(Node::AnyKeyHolder(self.index));
                others.into_iter().chain([holder]).collect()
            }
            (_, holder) => holder.into_iter().chain([Node::AnyWorker(self.index)]).collect(),
        }
    }

    /// Who must go on for a task that is ready or running to end.
    fn runner_of(&self, id: TaskId) -> Node {
        match self.running.get(&id) {
            Some(&thread) => Node::Thread(thread),
            // Whoever resumes a paused pool is not waiting for it.
            None if let Some(job) = self.pool.state.backlog.ready(id)
                && !self.pool.state.is_paused() =>
            {
                self.capped(Some(job.group)).unwrap_or(Node::AnyWorker(self.index))
            }
            None => Node::Free,
        }
    }

    /// If the group runs all that it may, the node for those tasks.
    fn capped(&self, group: Option<GroupIndex>) -> Option<Node> {
        let state = &*self.pool.state;
        // With no turn free, the end of any task may bring a spare that goes past the cap.
        let is_at_cap = state.backlog.groups()?.load(group).is_at_cap() && state.free_turns() > 0;
        group.filter(|_| is_at_cap).map(|group| Node::AnyOfGroup(self.index, group))
    }

    fn is_alone_in_queue(&self, job: &Job) -> bool {
        let (state, backlog) = (&*self.pool.state, &self.pool.state.backlog);
        backlog
            .groups()
            .is_some_and(|groups| groups.load(state.group_of(job)).backlog == backlog.len())
    }
}

/// For each node that waits, those that could let it go on. Any other node is free.
#[derive(Default)]
struct Graph(FxHashMap<Node, Vec<Node>>);

impl Graph {
    fn set(&mut self, node: Node, blockers: Vec<Node>) {
        self.0.insert(node, blockers);
    }

    /// One node of each cycle that has no way out: the one with the highest rank, of those that have
    /// one. A node that only waits for such a cycle is spared.
    fn victims<R: Ord>(&self, rank: impl Fn(Node) -> Option<R>) -> Vec<Node> {
        let mut waiters = Graph::default();
        for (&node, blockers) in &self.0 {
            blockers.iter().for_each(|&blocker| waiters.0.entry(blocker).or_default().push(node));
        }
        // For each node, the one from which a flood against the edges first reached it.
        let mut origins = FxHashMap::default();
        for &free in waiters.0.keys().filter(|node| !self.0.contains_key(node)) {
            waiters.flood(free, &mut origins);
        }
        self.0.keys().for_each(|&node| waiters.flood(node, &mut origins));

        // No flood from elsewhere enters a cycle that has no way out, so one of its own nodes is the
        // origin of all the rest. That is what is checked here.
        let victim = |&start: &Node| {
            let mut cycle = FxHashMap::default();
            self.flood(start, &mut cycle);
            let is_closed = cycle.keys().all(|node| origins[node] == start);
            cycle
                .into_keys()
                .filter(|&node| is_closed && rank(node).is_some())
                .max_by_key(|&node| rank(node))
        };
        self.0.keys().filter(|&node| origins[node] == *node).filter_map(victim).collect()
    }

    /// Notes `start` as the origin of all that it leads to, itself included, but stops at any node that
    /// has one. It uses no recursion, since a chain can be thousands long.
    fn flood(&self, start: Node, origins: &mut FxHashMap<Node, Node>) {
        let mut pending = vec![start];
        while let Some(node) = pending.pop() {
            if let Entry::Vacant(entry) = origins.entry(node) {
                entry.insert(start);
                pending.extend(self.0.get(&node).into_iter().flatten());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cycle_with_no_way_out_loses_its_highest_node_and_nothing_else_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut found = 0;
        for _ in 0..3_000 {
            // Node 8 is free.
            let edges: Vec<Vec<usize>> = (0..8)
                .map(|_| (0..random.usize(1..3)).map(|_| random.usize(..9)).collect())
                .collect();
            let mut reaches = [[false; 9]; 9];
            edges
                .iter()
                .enumerate()
                .for_each(|(from, to)| to.iter().for_each(|&to| reaches[from][to] = true));
            for (via, from, to) in (0..729).map(|n| (n / 81, n / 9 % 9, n % 9)) {
                reaches[from][to] |= reaches[from][via] && reaches[via][to];
            }
            let is_victim =
                |&a: &usize| (0..9).all(|b| !reaches[a][b] || (reaches[b][a] && b <= a));

            let mut graph = Graph::default();
            for (from, to) in edges.iter().enumerate() {
                graph.set(Node::AnyWorker(from), to.iter().copied().map(Node::AnyWorker).collect());
            }
            let number =
                |node| if let Node::AnyWorker(number) = node { Some(number) } else { None };
            let mut victims: Vec<_> =
                graph.victims(number).into_iter().filter_map(number).collect();
            victims.sort_unstable();
            assert_eq!(victims, (0..8).filter(is_victim).collect::<Vec<_>>(), "{edges:?}");
            found += victims.len();
        }
        assert!(found > 500);
    }
}
