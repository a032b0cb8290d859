//! The worker loop.

use std::sync::Arc;

use super::locked::Locked;
use super::nested::Membership;
use super::seat::{Ended, SeatIndex, Started};
use super::state::{Scheduler, Sleeper};
use crate::sync::{contain, nanos, now, steady_now};
use crate::task::{PoolScope, RESOLVED};
use crate::wait::{Limit, SpinFor, spin_until};

struct Worker {
    seat: SeatIndex,
    sleeper: Arc<Sleeper>,
    /// How the back lock knows this worker while it has no task.
    listed: Listed,
    /// When it first found nothing to do. A wake-up that brings no task does not reset it.
    idle_since: Option<u64>,
    /// When the task that it has not yet reported ended.
    ended: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Listed {
    No,
    Searching,
    Sleeping,
}

enum Step {
    Run(Started),
    Search,
    Sleep(Limit),
    /// It had user code to run first, which must not happen while others count on it.
    LookAgain,
    Leave,
}

impl Scheduler {
    pub(super) fn work(&self, seat: SeatIndex) {
        let membership = Membership::begin(self, seat);
        let _scope = PoolScope::enter(Some(self.stop.clone()));
        if let Some(hook) = &self.hooks.on_thread_start {
            contain(hook);
        }
        let mut worker = Worker {
            seat,
            sleeper: Sleeper::current(),
            listed: Listed::No,
            idle_since: None,
            ended: None,
        };
        let mut step = self.locked(|pool| pool.take_first(seat)).map_or(Step::LookAgain, Step::Run);
        loop {
            match step {
                Step::Run(task) => {
                    worker.idle_since = None;
                    match self.run(task) {
                        // With nobody to tell, it is reported while fetching the next.
                        Ended { at, promise: None } => worker.ended = Some(at),
                        ended => self.report(seat, ended),
                    }
                }
                Step::Search => _ = spin_until(SpinFor::Work, || self.ends.has_arrivals()),
                Step::Sleep(limit) => while !worker.sleeper.is_woken() && limit.park() {},
                Step::LookAgain => {}
                Step::Leave => break,
            }
            step = self.next_step(&mut worker);
        }
        membership.leave_seat();
        if let Some(hook) = &self.hooks.on_thread_stop {
            contain(hook);
        }
    }

    /// Counts a task and frees its place, and only then lets its handle see the result.
    pub(super) fn report(&self, seat: SeatIndex, ended: Ended) {
        let mut front = self.ends.front();
        if front.attention {
            self.join_locks(front, self.ends.back()).apply(|pool| pool.finish(seat, ended.at));
        } else {
            front.finish(self, seat, ended.at);
            drop(front);
        }
        if let Some(promise) = ended.promise {
            promise.latch().set(RESOLVED).wake();
        }
    }

    /// The fast path: one task's end is the next one's start, under the front lock alone.
    #[inline]
    fn next_step(&self, worker: &mut Worker) -> Step {
        let (mut front, just_now) = match self.ends.try_front() {
            Some(front) => (front, worker.ended),
            None => (self.ends.front(), None),
        };
        if front.attention || worker.listed != Listed::No {
            return self.join_locks(front, self.ends.back()).apply(|pool| pool.next_step(worker));
        }
        if let Some(at) = worker.ended.take() {
            front.finish(self, worker.seat, at);
        }
        let Some((id, job)) = front.lane.pop() else {
            return self.join_locks(front, self.ends.back()).apply(|pool| pool.next_step(worker));
        };
        Step::Run(front.start(self, worker.seat, id, job, just_now.unwrap_or_else(now)))
    }
}

impl Locked<'_> {
    /// The task that this thread was started for, unless it may no longer start.
    fn take_first(&mut self, index: SeatIndex) -> Option<Started> {
        let deadline = self.front.seats[index].first.as_ref()?.plan().deadline;
        if deadline.is_some_and(|deadline| deadline <= self.now) {
            self.requeue_first(index);
        }
        let seat = &mut self.front.seats[index];
        let (job, frame) = (seat.first.take()?, &mut seat.frames[0]);
        frame.waited = self.now.saturating_sub(frame.started);
        frame.started += frame.waited;
        Some(Started { job, waited: frame.waited })
    }

    fn next_step(&mut self, worker: &mut Worker) -> Step {
        match std::mem::replace(&mut worker.listed, Listed::No) {
            Listed::Searching => self.back.searching -= 1,
            Listed::Sleeping => self.back.get_up(&worker.sleeper),
            Listed::No => {}
        }
        if let Some(at) = worker.ended.take() {
            self.finish(worker.seat, at);
        }
        self.catch_up();
        if self.later.runs_user_code() {
            return Step::LookAgain;
        }
        if self.back.threads > self.back.config.max_threads || self.is_drained() {
            self.vacate(worker.seat);
            return Step::Leave;
        }
        match self.start_next(worker.seat) {
            Some(task) => Step::Run(task),
            None => self.rest(worker),
        }
    }

    /// Nothing can start: search for a moment, then sleep, and retire after the keep-alive.
    fn rest(&mut self, worker: &mut Worker) -> Step {
        if worker.idle_since.is_none() && self.back.searching == 0 {
            worker.idle_since = Some(steady_now());
            worker.listed = Listed::Searching;
            self.back.searching += 1;
            self.pool.ends.set_arrivals(false);
            return Step::Search;
        }
        let config = &self.back.config;
        let idle_since = *worker.idle_since.get_or_insert_with(steady_now);
        let may_retire = self.back.threads > config.core_threads || config.allow_core_timeout;
        let limit = if may_retire {
            Limit::at(idle_since.saturating_add(nanos(config.keep_alive)))
        } else {
            Limit::NONE
        };
        if limit.has_passed() {
            self.vacate(worker.seat);
            return Step::Leave;
        }
        worker.listed = Listed::Sleeping;
        self.back.sleepers.push(worker.sleeper.clone());
        Step::Sleep(limit)
    }
}
