//! A pool with both of its locks held, and the steps that involve more than one of its parts.

use super::effects::{Effects, NewThread, Reservation};
use super::inbox::{Inbox, Signals};
use super::slots::{Role, SlotIndex};
use super::state::State;
use super::submitters::{Submitter, Ticket};
use super::timers::Timer;
use crate::stats::{AppliedPolicy, RunOutcome};
use crate::sync::MutexGuard;
use crate::task::{Job, JoinErrorKind, TaskId};
use crate::wait::Latch;

/// The inbox has been emptied into the backlog, so `state` shows every task.
pub(super) struct Locked<'a> {
    pub inbox: MutexGuard<'a, Inbox>,
    pub state: MutexGuard<'a, State>,
    pub signals: &'a Signals,
    pub terminated: &'a Latch,
    /// Read once, so that nothing expires between two decisions.
    pub now: u64,
    pub effects: Effects,
}

impl Locked<'_> {
    /// Accepts a task into the backlog. Its group has been looked up.
    pub fn enqueue(&mut self, job: Job) -> TaskId {
        let id = self.inbox.accept(self.now);
        self.enqueue_as(id, job);
        id
    }

    /// The same for a task that has been counted as accepted.
    pub fn enqueue_as(&mut self, id: TaskId, job: Job) {
        self.state.timers.add(job.deadline, Timer::Task(id));
        self.state.backlog.insert(id, job);
    }

    /// Accepts a task that was late before it got in. It takes no space and displaces nothing.
    pub fn accept_expired(&mut self, job: Job) -> TaskId {
        self.drop_unrun(job, JoinErrorKind::Expired);
        self.inbox.accept(self.now)
    }

    /// Accepts a task that waits for room, has `put` place it, and tells its submitter.
    /// One that waits for a permit gets that instead.
    pub fn accept_blocked(
        &mut self,
        ticket: Ticket,
        put: impl FnOnce(&mut Self, TaskId, Job),
    ) -> Option<TaskId> {
        let Submitter { job, reason, reply, place, due_id, .. } =
            self.state.remove_submitter(ticket)?;
        if due_id.is_none() {
            self.state.counters.count_rejected(job.label, AppliedPolicy::Block, reason);
        }
        // `run` has nothing to do until its task has ended, which wakes it.
        let awaits_result = job.work.promise().is_some_and(|promise| promise.latch().is_prompt());
        let id = due_id.unwrap_or_else(|| self.inbox.next_id(self.now));
        if let Some(place) = place {
            self.state.permits.add(place);
        } else {
            self.inbox.count_accepted();
            put(self, id, job);
        }
        match awaits_result {
            true => reply.fill_without_waking(Ok(id)),
            false => self.effects.wakeups.add(reply.fill(Ok(id))),
        }
        Some(id)
    }

    /// Drops a task for a named reason. False if it is not in the backlog.
    pub fn drop_queued(&mut self, id: TaskId, reason: JoinErrorKind) -> bool {
        self.take_queued(id).map(|job| self.drop_unrun(job, reason)).is_some()
    }

    pub fn take_queued(&mut self, id: TaskId) -> Option<Job> {
        let job = self.state.backlog.remove(id)?;
        self.state.timers.remove(job.deadline, Timer::Task(id));
        Some(job)
    }

    /// Takes every queued task, oldest first.
    pub fn take_queue(&mut self) -> Vec<Job> {
        let tasks = self.state.backlog.drain();
        tasks.iter().for_each(|(id, job)| self.state.timers.remove(job.deadline, Timer::Task(*id)));
        tasks.into_iter().map(|(_, job)| job).collect()
    }

    /// Takes every queued task, and resolves its handle. The caller owns the closures.
    pub fn hand_back_queue(&mut self) -> Vec<Job> {
        let jobs = self.take_queue();
        jobs.iter().for_each(|job| self.resolve_unrun(job, JoinErrorKind::ShutDown));
        jobs
    }

    /// Counts a task that will not run, and resolves its handle.
    pub fn resolve_unrun(&mut self, job: &Job, reason: JoinErrorKind) {
        self.state.counters.count_dropped(job.label, reason);
        self.effects.wakeups.add(job.fail(reason));
    }

    /// Counts the task, resolves its handle, and gives its closure one owner: the thread that
    /// cancelled or evicted it, or else the cleanup thread. Termination waits for either.
    pub fn drop_unrun(&mut self, job: Job, reason: JoinErrorKind) {
        if reason != JoinErrorKind::Cancelled
            && self.state.schedules.has(&job)
            && !job.is_cancelled()
        {
            self.state.counters.count_dropped(job.label, reason);
            return self.run_again(job, RunOutcome::Dropped);
        }
        self.resolve_unrun(&job, reason);
        match reason {
            JoinErrorKind::Expired => self.leave_to_cleanup(job),
            _ => self.release_closure(job, reason),
        }
    }

    /// Has a task that is not yet accepted wait for its time, under a new id.
    pub fn delay(&mut self, job: Job, due: u64) -> TaskId {
        let id = self.inbox.next_id(self.now);
        job.follow_with_handle(id);
        self.state.timers.delay(id, job, due);
        id
    }

    /// Has a periodic task wait for its next run, unless its schedule has ended.
    pub fn run_again(&mut self, mut job: Job, outcome: RunOutcome) {
        let Some(next) = self.state.schedules.after_run(&mut job, outcome, self.now) else {
            return self.release_closure(job, JoinErrorKind::ShutDown);
        };
        self.state.counters.count_skipped(job.label, next.skipped);
        self.delay(job, next.due);
    }

    /// Has this thread drop the closure after the unlock, and then resolve the handle if that is still to do.
    pub fn release_closure(&mut self, job: Job, reason: JoinErrorKind) {
        self.state.schedules.end(&job);
        self.state.unfinished += 1;
        self.effects.dropped.push((job, reason));
    }

    /// Has the cleanup thread drop a task whose handle has resolved, so that its destructor holds up no caller.
    pub fn leave_to_cleanup(&mut self, job: Job) {
        self.state.schedules.end(&job);
        self.state.unfinished += 1;
        self.state.expired.push_back(job);
    }

    /// Reserves a slot. The caller must have its thread spawned.
    pub fn reserve_thread(&mut self, role: Role) -> Reservation {
        // One for the thread, and one for the call that spawns it.
        self.state.unfinished += 2;
        let slot = self.state.slots.reserve(role);
        if role == Role::Worker
            && self.state.slots.counts().workers == self.state.config.core_threads + 1
        {
            // Those asleep had no keep-alive to count, and now do.
            self.wake_all_workers();
        }
        Reservation { slot, number: self.state.slots.get(slot).number }
    }

    /// Reserves a slot, whose thread is spawned after the unlock.
    pub fn add_thread(&mut self, role: Role) -> SlotIndex {
        let reservation = self.reserve_thread(role);
        self.effects.threads.push(NewThread::Worker(reservation));
        reservation.slot
    }

    /// Has every sleeping worker look again at whether it should stay.
    pub fn wake_all_workers(&mut self) {
        while let Some(thread) = self.inbox.idle.wake_one() {
            self.effects.wakeups.add_thread(thread);
        }
    }
}
