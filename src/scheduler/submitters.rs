//! Submitters that wait for room, in order.
//!
//! Each leaves its task here, and whoever frees space moves that task into the queue. Only a permit
//! sets space aside, so a submitter that gives up or is slow to wake costs the others nothing.
//!
//! A delayed task that is due waits in the same line, with no submitter.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::config::QueueCapacity;
use crate::groups::GroupId;
use crate::permits::Place;
use crate::stats::{Cause, RejectReason};
use crate::task::{Job, Key, TaskId};
use crate::wait::Handoff;

/// A submitter's number in the line.
pub(super) type Ticket = u64;
pub(super) type Reply = Arc<Handoff<Result<TaskId, Refusal>>>;

/// A task that did not get in.
pub(crate) struct Refusal {
    pub job: Job,
    pub cause: RefusalCause,
}

/// Why, and the pool as it stood.
pub(crate) struct RefusalCause {
    pub reason: RejectReason,
    pub is_paused: bool,
    pub diagnosed: Cause,
    pub threads: usize,
    pub max_threads: usize,
    /// `auto_size` holds the limit below `max_threads`.
    pub is_below_max: bool,
    pub queued: usize,
    pub permits: usize,
    pub capacity: QueueCapacity,
    pub delayed: usize,
    pub spawn_error: Option<io::Error>,
}

/// The submitter's side of its wait.
#[derive(Clone)]
pub(crate) struct BlockedSubmit {
    pub ticket: Ticket,
    pub reply: Reply,
}

/// The pool's side.
pub(super) struct Submitter {
    pub job: Job,
    /// Why it had to wait.
    pub reason: RejectReason,
    pub reply: Reply,
    /// If it waits for a permit, and `job` only stands in for the task, what that will count towards.
    pub place: Option<Place>,
    /// Its id, if it is a delayed task that is due.
    pub due_id: Option<TaskId>,
    /// Where it is in `by_group`.
    full_group: Option<GroupId>,
}

/// The submitters that have stepped aside because their group has its share of the queue.
#[derive(Default)]
struct GroupLine {
    tickets: BTreeSet<Ticket>,
    /// Its entry in `by_space_needed`.
    needs: Option<(usize, Ticket)>,
}

/// Only the first submitter of each key is tried. One whose key is in use steps aside until the key
/// moves on or space comes free, so that it holds up nobody and is not tried at every completion.
#[derive(Default)]
pub(super) struct Submitters {
    all: BTreeMap<Ticket, Submitter>,
    by_key: FxHashMap<Key, BTreeSet<Ticket>>,
    /// Those worth trying when anything changes.
    in_line: BTreeSet<Ticket>,
    /// Those that have stepped aside, and would also get in if space came free in the queue.
    awaiting_space: BTreeSet<Ticket>,
    by_group: FxHashMap<GroupId, GroupLine>,
    /// The first of each group, by the free space that it needs. So a completion does not try every group.
    by_space_needed: BTreeSet<(usize, Ticket)>,
    due: BTreeMap<TaskId, Ticket>,
    last_ticket: Ticket,
}

impl Submitters {
    #[inline]
    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// Someone waits for room that any newcomer could take.
    #[inline]
    pub fn has_line(&self) -> bool {
        !self.in_line.is_empty()
    }

    /// Any completion might let someone in.
    #[inline]
    pub fn depend_on_completions(&self) -> bool {
        self.has_line() || !self.awaiting_space.is_empty() || !self.by_group.is_empty()
    }

    pub fn tickets(&self) -> Vec<Ticket> {
        self.all.keys().copied().collect()
    }

    pub fn job(&self, ticket: Ticket) -> Option<&Job> {
        Some(&self.all.get(&ticket)?.job)
    }

    pub fn add(&mut self, job: Job, reason: RejectReason, place: Option<Place>) -> BlockedSubmit {
        self.last_ticket += 1;
        let (ticket, reply) = (self.last_ticket, Handoff::new());
        let mut is_first = true;
        if let Some(key) = job.key {
            let line = self.by_key.entry(key).or_default();
            is_first = line.is_empty();
            line.insert(ticket);
        }
        self.in_line.extend(is_first.then_some(ticket));
        self.all.insert(
            ticket,
            Submitter { job, reason, reply: reply.clone(), place, due_id: None, full_group: None },
        );
        BlockedSubmit { ticket, reply }
    }

    pub fn add_due(&mut self, id: TaskId, job: Job) -> Ticket {
        let ticket = self.add(job, RejectReason::Saturated, None).ticket;
        self.all.entry(ticket).and_modify(|submitter| submitter.due_id = Some(id));
        self.due.insert(id, ticket);
        ticket
    }

    /// How many are delayed tasks that are due.
    #[inline]
    pub fn due(&self) -> usize {
        self.due.len()
    }

    pub fn ticket_of_due(&self, id: TaskId) -> Option<Ticket> {
        self.due.get(&id).copied()
    }

    pub fn oldest_due(&self) -> Option<Ticket> {
        self.due.values().next().copied()
    }

    /// This due task, after those of its key that are ahead of it.
    pub fn due_up_to(&self, id: TaskId) -> Vec<Ticket> {
        let Some(ticket) = self.ticket_of_due(id) else { return Vec::new() };
        let line = self.job(ticket).and_then(|job| self.by_key.get(&job.key?));
        let ahead = line.into_iter().flat_map(|line| line.range(..ticket).copied());
        ahead.filter(|other| self.all[other].due_id.is_some()).chain([ticket]).collect()
    }

    pub fn remove(&mut self, ticket: Ticket) -> Option<Submitter> {
        self.leave_group(ticket);
        let submitter = self.all.remove(&ticket)?;
        submitter.due_id.inspect(|id| _ = self.due.remove(id));
        self.in_line.remove(&ticket);
        self.awaiting_space.remove(&ticket);
        if let Some(key) = submitter.job.key
            && let Some(line) = self.by_key.get_mut(&key)
        {
            line.remove(&ticket);
            if line.is_empty() {
                self.by_key.remove(&key);
            }
            self.retry(key);
        }
        Some(submitter)
    }

    /// The longest waiting of those that might get in. Of the groups, the one that needs least space counts.
    pub fn next_to_try(&self, free_space: usize) -> Option<(Ticket, &Job)> {
        let for_space = self.awaiting_space.first().filter(|_| free_space > 0);
        let for_share = self.by_space_needed.first().filter(|(needed, _)| *needed <= free_space);
        let aside = for_space.into_iter().chain(for_share.map(|(_, ticket)| ticket));
        let &ticket = self.in_line.first().into_iter().chain(aside).min()?;
        Some((ticket, self.job(ticket)?))
    }

    pub fn step_aside(&mut self, ticket: Ticket, awaits_space: bool) {
        self.leave_group(ticket);
        self.in_line.remove(&ticket);
        match awaits_space {
            true => self.awaiting_space.insert(ticket),
            false => self.awaiting_space.remove(&ticket),
        };
    }

    /// Lets other groups go by until this much of the queue is free, or the group is retried.
    pub fn step_aside_for_group(&mut self, ticket: Ticket, group: GroupId, space_needed: usize) {
        if self.all.get(&ticket).is_some_and(|submitter| submitter.full_group != Some(group)) {
            self.leave_group(ticket);
            self.all.entry(ticket).and_modify(|submitter| submitter.full_group = Some(group));
            self.by_group.entry(group).or_default().tickets.insert(ticket);
        }
        if let Some(line) = self.by_group.get_mut(&group)
            && let Some(&first) = line.tickets.first()
        {
            let old = line.needs.replace((space_needed, first));
            old.inspect(|old| _ = self.by_space_needed.remove(old));
            self.by_space_needed.insert((space_needed, first));
        }
        self.in_line.remove(&ticket);
        self.awaiting_space.remove(&ticket);
    }

    /// Puts the first of each group back in line. Each that gets in brings the next.
    pub fn retry_groups(&mut self) {
        self.in_line.extend(self.by_group.values().filter_map(|line| line.tickets.first()));
    }

    pub fn retry_group(&mut self, group: GroupId) {
        self.in_line.extend(self.by_group.get(&group).and_then(|line| line.tickets.first()));
    }

    fn leave_group(&mut self, ticket: Ticket) {
        if let Some(group) = self.all.get_mut(&ticket).and_then(|it| it.full_group.take())
            && let Some(line) = self.by_group.get_mut(&group)
        {
            line.tickets.remove(&ticket);
            line.needs.take().inspect(|old| _ = self.by_space_needed.remove(old));
            match line.tickets.first() {
                Some(&next) => _ = self.in_line.insert(next),
                None => _ = self.by_group.remove(&group),
            }
        }
    }

    pub fn retry(&mut self, key: Key) {
        self.in_line.extend(self.by_key.get(&key).and_then(BTreeSet::first));
    }

    /// For a change of settings or state, which can lift a key's limit without that key moving on.
    pub fn retry_all(&mut self) {
        self.in_line.extend(self.by_key.values().filter_map(BTreeSet::first));
        self.retry_groups();
    }
}
