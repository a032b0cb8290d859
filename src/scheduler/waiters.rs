//! Submitters waiting for room, in order.
//!
//! A waiter leaves its task in the line, and whoever frees a place moves the task into the queue.
//! No place is ever set aside for a waiter, so one that gives up or is slow to wake costs nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::admission::{Admission, Refusal, Room};
use super::locked::Locked;
use super::state::Scheduler;
use crate::stats::{Remedy, Shortage};
use crate::task::{Job, JoinErrorKind, Key, Plan};
use crate::wait::{Handoff, Limit};

type Reply = Arc<Handoff<Result<u64, Refusal>>>;
type Line = BTreeMap<u64, Waiter>;

struct Waiter {
    job: Job,
    shortage: Shortage,
    reply: Reply,
}

/// The submitter's side of its wait.
pub(crate) struct Waiting {
    place: Place,
    reply: Reply,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    number: u64,
    key: Option<Key>,
}

/// What can lift a key's limit without that key moving on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Terms {
    key_limit: usize,
    queue_limit: usize,
    is_shut_down: bool,
}

#[derive(Default)]
pub(super) struct Waiters {
    line: Line,
    /// Those who reached the head of the line with their key full, and so let the rest go by.
    aside: BTreeMap<Key, Line>,
    /// The firsts of those lines that are worth trying again. The others watch their keys, so that
    /// giving away one place does not visit every key.
    due: BTreeSet<Place>,
    /// The firsts that lack only a queue slot.
    short_of_a_slot: BTreeSet<Place>,
    /// What they were all last tried under.
    terms: Terms,
    deadlines: BTreeSet<(u64, Place)>,
    count: usize,
    last_number: u64,
}

impl Waiters {
    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Someone waits for a place that any newcomer could take.
    pub fn has_line(&self) -> bool {
        !self.line.is_empty()
    }

    pub fn next_deadline(&self) -> Option<u64> {
        Some(self.deadlines.first()?.0)
    }

    fn set_head_aside(&mut self, key: Key) {
        self.aside.entry(key).or_default().extend(self.line.pop_first());
        self.retry(key);
    }

    fn retry(&mut self, key: Key) {
        self.due.extend(self.aside.get(&key).and_then(head).map(|(place, _)| place));
    }

    fn retry_all_if_changed(&mut self, terms: Terms) {
        if std::mem::replace(&mut self.terms, terms) != terms {
            self.due.extend(self.aside.values().filter_map(head).map(|(place, _)| place));
        }
    }

    /// The longest waiting of those set aside who might get in.
    fn next_aside(&self, has_slot: bool) -> Option<(Place, Plan)> {
        let for_slot = self.short_of_a_slot.first().filter(|_| has_slot);
        head(self.aside.get(&self.due.first().into_iter().chain(for_slot).min()?.key?)?)
    }

    fn unlist(&mut self, place: Place) {
        self.due.remove(&place);
        self.short_of_a_slot.remove(&place);
    }

    fn remove(&mut self, place: Place) -> Option<Waiter> {
        let waiter = self.line.remove(&place.number).or_else(|| {
            let key = place.key?;
            let line = self.aside.get_mut(&key)?;
            let waiter = line.remove(&place.number);
            if line.is_empty() {
                self.aside.remove(&key);
            }
            self.unlist(place);
            self.retry(key);
            waiter
        })?;
        if let Some(deadline) = waiter.job.plan().deadline {
            self.deadlines.remove(&(deadline, place));
        }
        self.count -= 1;
        Some(waiter)
    }
}

fn head(line: &Line) -> Option<(Place, Plan)> {
    let (&number, waiter) = line.first_key_value()?;
    let plan = waiter.job.plan();
    Some((Place { number, key: plan.key }, plan))
}

impl Locked<'_> {
    pub fn join_line(&mut self, job: Job, shortage: Shortage) -> Waiting {
        let (waiters, plan, reply) = (&mut self.back.waiters, job.plan(), Handoff::new());
        waiters.last_number += 1;
        waiters.count += 1;
        let place = Place { number: waiters.last_number, key: plan.key };
        waiters.deadlines.extend(plan.deadline.map(|deadline| (deadline, place)));
        waiters.line.insert(place.number, Waiter { job, shortage, reply: reply.clone() });
        Waiting { place, reply }
    }

    pub fn admit_waiters(&mut self) {
        for key in self.front.ordered.take_moved() {
            self.back.waiters.retry(key);
        }
        // Those set aside have waited longest.
        if self.back.waiters.is_empty() || self.admit_those_aside().is_err() {
            return;
        }
        while let Some((place, plan)) = head(&self.back.waiters.line) {
            let follows_another =
                plan.key.is_some_and(|key| self.back.waiters.aside.contains_key(&key));
            let Err(shortage) =
                (if follows_another { Err(Shortage::KeyLimit) } else { self.serve(place, plan) })
            else {
                continue;
            };
            // A task behind its key needs a queue slot, where the next may need only an idle worker.
            let is_behind = |key: &Key| {
                shortage == Shortage::KeyLimit || self.front.ordered.holder(*key).is_some()
            };
            let Some(key) = plan.key.filter(is_behind) else { break };
            self.back.waiters.set_head_aside(key);
        }
    }

    /// An error if no task could get in, whatever its key.
    fn admit_those_aside(&mut self) -> Result<(), Shortage> {
        let (key_limit, queue_limit) =
            (self.back.config.key_limit(), self.back.config.queue_limit());
        let is_shut_down = self.back.state.is_shutdown();
        self.back.waiters.retry_all_if_changed(Terms { key_limit, queue_limit, is_shut_down });
        while let Some((place, plan)) = self.back.waiters.next_aside(self.depth() < queue_limit) {
            let Err(shortage) = self.serve(place, plan) else { continue };
            if !plan.key.is_some_and(|key| self.front.ordered.watch(key)) {
                return Err(shortage);
            }
            self.back.waiters.unlist(place);
            if shortage != Shortage::KeyLimit {
                self.back.waiters.short_of_a_slot.insert(place);
            }
        }
        Ok(())
    }

    /// Admits or refuses one waiter, or says why it must go on waiting.
    fn serve(&mut self, place: Place, plan: Plan) -> Result<(), Shortage> {
        // Its thread is spawned after it is accepted, so failed spawns must not swell the queue.
        let may_spawn = !self.back.spawn_failing || self.depth() <= self.back.config.queue_limit();
        let room = self.room_for(plan, may_spawn);
        if let Room::None(shortage) = room
            && shortage != Shortage::ShutDown
        {
            return Err(shortage);
        }
        let Some(Waiter { job, shortage, reply }) = self.back.waiters.remove(place) else {
            return Ok(());
        };
        let answer = if room == Room::None(Shortage::ShutDown) {
            Err(self.refuse(job, Shortage::ShutDown))
        } else {
            if room == Room::NewThread {
                self.add_thread();
            }
            self.back.rejected.count(Remedy::Block, shortage);
            Ok(self.enqueue(job))
        };
        self.later.wakeups.add(reply.fill(answer));
        Ok(())
    }

    /// A task whose deadline passes in the line is accepted and expires at once.
    pub fn expire_waiters(&mut self) {
        while let Some(&(deadline, place)) = self.back.waiters.deadlines.first()
            && deadline <= self.now
            && let Some(Waiter { job, shortage, reply }) = self.back.waiters.remove(place)
        {
            self.back.rejected.count(Remedy::Block, shortage);
            let id = self.accept_expired(job);
            self.later.wakeups.add(reply.fill(Ok(id)));
        }
    }
}

fn admission(answer: Result<u64, Refusal>) -> Admission {
    answer.map_or_else(Admission::Refused, Admission::Accepted)
}

impl Waiting {
    pub fn poll(&self, waker: &Waker) -> Poll<Admission> {
        self.reply.poll(waker).map(admission)
    }
}

impl Scheduler {
    #[expect(clippy::result_large_err, reason = "a refusal carries its task, and this path waits")]
    pub(super) fn wait_in_line(&self, waiting: Waiting, limit: Limit) -> Admission {
        let give_up = |pool: &mut Locked<'_>| match pool.back.waiters.remove(waiting.place) {
            Some(waiter) => Err(pool.refuse(waiter.job, waiter.shortage)),
            None => waiting.reply.take().expect("a waiter leaves the line with its answer"),
        };
        admission(waiting.reply.wait(limit).unwrap_or_else(|| self.locked(give_up)))
    }

    /// Takes a dropped future's task out of the line. Returns its id if it had already got in.
    pub fn withdraw(&self, waiting: Waiting) -> Option<u64> {
        waiting.reply.latch.forget_future();
        let job = match self.locked(|pool| pool.back.waiters.remove(waiting.place)) {
            Some(waiter) => waiter.job,
            None => match waiting.reply.take()? {
                Ok(id) => return Some(id),
                Err(refusal) => refusal.job,
            },
        };
        job.discard(JoinErrorKind::Cancelled);
        None
    }
}
