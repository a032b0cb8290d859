//! The queued tasks as one whole: the two plain lanes and the ordered set.
//!
//! A *ready* task could start now; a *held* one waits for its key. A ready task for which there is
//! an idle worker counts as *handed over*, not as queue depth, however long that worker takes to wake.

use smallvec::SmallVec;

use super::locked::Locked;
use super::planned::Marks;
use super::seat::{SeatIndex, Started};
use crate::queue::Holder;
use crate::stats::PoolState;
use crate::task::{DOOMED, Job, JoinErrorKind, Key, Priority};

impl Locked<'_> {
    pub fn ready(&self) -> usize {
        self.front.lane.len() + self.back.lane.len() + self.front.ordered.ready_len()
    }

    pub fn backlog(&self) -> usize {
        self.ready() + self.front.ordered.held_len()
    }

    pub fn is_paused(&self) -> bool {
        self.back.state == PoolState::Paused
    }

    pub fn can_start_one(&self) -> bool {
        !self.is_paused() && self.ready() > 0
    }

    /// Workers that would take a task: not those of a paused pool, nor those about to leave.
    pub fn idle(&self) -> usize {
        let staying = self.back.threads.min(self.back.config.max_threads);
        if self.is_paused() { 0 } else { staying.saturating_sub(self.front.active) }
    }

    pub fn depth(&self) -> usize {
        self.ready().saturating_sub(self.idle()) + self.front.ordered.held_len()
    }

    fn ready_at(&self, priority: Priority) -> usize {
        let plain = if priority == Priority::Normal {
            self.front.lane.len() + self.back.lane.len()
        } else {
            0
        };
        plain + self.front.ordered.ready(priority).len()
    }

    /// How many ready tasks of this priority the idle workers will take.
    fn handed_over_at(&self, priority: Priority) -> usize {
        let higher = Priority::ASCENDING.into_iter().filter(|&level| level > priority);
        let left = self.idle().saturating_sub(higher.map(|level| self.ready_at(level)).sum());
        left.min(self.ready_at(priority))
    }

    pub fn depth_at(&self, priority: Priority) -> usize {
        self.ready_at(priority) - self.handed_over_at(priority)
            + self.front.ordered.held(priority).len()
    }

    /// The ready task of this priority that has `skip` older ones.
    fn nth_ready(&self, priority: Priority, skip: usize) -> Option<(u64, &Job)> {
        let ordered = self.front.ordered.ready(priority).earliest(skip + 1);
        let mut oldest: SmallVec<[_; 4]> = ordered.collect();
        if priority == Priority::Normal {
            oldest.extend(self.front.lane.iter().chain(self.back.lane.iter()).take(skip + 1));
        }
        oldest.sort_unstable_by_key(|&(id, _)| id);
        oldest.get(skip).copied()
    }

    /// The oldest task of this priority that counts as queue depth.
    pub fn oldest_at(&self, priority: Priority) -> Option<(u64, &Job)> {
        let held = self.front.ordered.held(priority).earliest(1);
        let ready = self.nth_ready(priority, self.handed_over_at(priority));
        held.chain(ready).min_by_key(|&(id, _)| id)
    }

    /// What `DiscardOldest` drops for a newcomer: from the lowest level, and none above its own.
    pub fn victim(&self, newcomer: Priority, of_key: Option<Key>) -> Option<u64> {
        let mut levels = Priority::ASCENDING.into_iter().filter(|&level| level <= newcomer);
        levels.find_map(|level| match of_key {
            None => Some(self.oldest_at(level)?.0),
            Some(key) => self.front.ordered.waiting_for(key)?.oldest_at(level),
        })
    }

    pub fn is_ready(&self, id: u64) -> bool {
        self.front.lane.get(id).or(self.back.lane.get(id)).is_some()
            || self.front.ordered.is_ready(id)
    }

    pub fn enqueue(&mut self, mut job: Job) -> u64 {
        let id = self.back.next_id();
        job.accepted = self.now;
        if job.is_plain() {
            self.back.lane.push(id, job);
            self.back.mark(self.pool, Marks::PLAIN);
        } else {
            self.front.ordered.insert(id, job);
        }
        id
    }

    /// Accepts a task straight into a seat, past the queue.
    pub fn accept_into(&mut self, seat: SeatIndex, mut job: Job) -> (u64, Job) {
        let id = self.back.next_id();
        job.accepted = self.now;
        if let Some(key) = job.plan().key {
            self.front.ordered.hold(key, Holder::Task(id));
        }
        if job.plan().deadline.is_some() {
            self.back.timer.starting.push(seat);
        }
        (id, self.front.start(self.pool, seat, id, job, self.now).job)
    }

    pub fn start_next(&mut self, seat: SeatIndex) -> Option<Started> {
        if self.is_paused() {
            return None;
        }
        self.sort();
        if !self.back.lane.is_empty() {
            self.front.lane.refill_from(&mut self.back.lane);
        }
        let mut job = None;
        let id = self.front.choose(&mut job)?;
        Some(self.front.start(self.pool, seat, id, job?, self.now))
    }

    pub fn start_ready(&mut self, seat: SeatIndex, id: u64) -> Option<Started> {
        let job = self.take_plain(id).or_else(|| self.front.ordered.take_ready(id))?;
        Some(self.front.start(self.pool, seat, id, job, self.now))
    }

    fn take_plain(&mut self, id: u64) -> Option<Job> {
        self.front.lane.remove(id).or_else(|| self.back.lane.remove(id))
    }

    /// Drops a task for a named reason, if it is still queued.
    pub fn drop_queued(&mut self, id: u64, reason: JoinErrorKind) -> bool {
        let Some(job) = self.take_plain(id).or_else(|| self.front.ordered.remove(id)) else {
            return false;
        };
        self.count_dropped(&job, reason);
        self.later.dropped.push((job, reason));
        true
    }

    /// Takes every queued task, oldest first, as dropped by shutdown.
    pub fn drain(&mut self) -> Vec<Job> {
        let mut jobs = self.front.ordered.drain();
        jobs.extend(self.front.lane.drain().chain(self.back.lane.drain()));
        jobs.sort_by_key(|&(id, _)| id);
        jobs.iter().for_each(|(_, job)| self.count_dropped(job, JoinErrorKind::ShutDown));
        jobs.into_iter().map(|(_, job)| job).collect()
    }

    pub fn count_dropped(&mut self, job: &Job, reason: JoinErrorKind) {
        let dropped = &mut self.front.ledger.dropped;
        *match reason {
            JoinErrorKind::Cancelled => &mut dropped.cancelled,
            JoinErrorKind::Evicted => &mut dropped.evicted,
            JoinErrorKind::Expired => &mut dropped.expired,
            _ => &mut dropped.shutdown,
        } += 1;
        self.pool.ends.free_one();
        if let Some(promise) = job.work.promise() {
            promise.latch().mark(DOOMED);
        }
    }
}
