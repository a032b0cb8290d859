//! The worker loop.

use std::sync::Arc;

use super::locked::Locked;
use super::nested::Membership;
use super::relay::TaskEnd;
use super::seat::{SeatIndex, Started, Unresolved, resolve};
use super::sprint::{Pace, WATCH_EVERY};
use super::state::{Front, Scheduler, Sleeper};
use crate::sync::{MutexGuard, contain, nanos, now, steady_now};
use crate::task::PoolScope;
use crate::wait::{Limit, SpinFor, skips_spin, spin_until};

/// Two, because one may only be waking. Were the running worker to sleep for that one's sake, the
/// two would swap places at every batch.
const MOST_SEARCHERS: usize = 2;

struct Worker {
    seat: SeatIndex,
    sleeper: Arc<Sleeper>,
    /// How the back lock knows this worker while it has no task.
    listed: Listed,
    /// When it first found nothing to do. A wake-up that brings no task does not reset it.
    idle_since: Option<u64>,
    pace: Pace,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Listed {
    No,
    Searching,
    Sleeping,
    Watching,
}

enum Step {
    Run(Started),
    Search,
    Sleep(Limit),
    Watch,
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
            pace: Pace::default(),
        };
        let mut step = self.locked(|pool| pool.take_first(seat)).map_or(Step::LookAgain, Step::Run);
        loop {
            match step {
                Step::Run(task) => {
                    step = self.run_tasks(&mut worker, task);
                    continue;
                }
                Step::Search => _ = spin_until(SpinFor::Work, || self.ends.has_arrivals()),
                Step::Sleep(limit) => worker.sleeper.sleep(limit),
                Step::Watch => self.watch(&worker),
                Step::LookAgain => {}
                Step::Leave => break,
            }
            step = self.locked(|pool| pool.next_step(&mut worker));
        }
        membership.leave_seat();
        if let Some(hook) = &self.hooks.on_thread_stop {
            contain(hook);
        }
    }

    /// Sleeps in short spells while the sprint lasts. Taking both locks after each would hold up
    /// the submitters, and draw the queue into this core's cache.
    fn watch(&self, worker: &Worker) {
        loop {
            worker.sleeper.sleep(Limit::after(WATCH_EVERY));
            let sprint = self.ends.front().sprint;
            if worker.sleeper.is_woken() || !sprint.is_run_by_other_than(worker.seat, now()) {
                return;
            }
        }
    }

    /// Counts a task and frees its place, and only then lets its handle see the result.
    pub(super) fn report(&self, seat: SeatIndex, promise: Unresolved) {
        let ended = now();
        self.locked(|pool| pool.report(seat, ended, promise));
    }

    /// The fast path: one task's end is the next one's start, under the front lock alone.
    #[inline(never)]
    fn run_tasks(&self, worker: &mut Worker, mut first: Started) -> Step {
        worker.idle_since = None;
        let seat = worker.seat;
        let promise = self.run_wrapped(&mut first.job, first.waited);
        drop(first);
        // The first task is not measured, since its start may have included waking another worker.
        worker.pace.start_task(u64::MAX);
        let mut last = self.end_task(promise);
        loop {
            let TaskEnd { at_once, ended, promise } = last;
            worker.pace.end_task(ended);
            let (mut front, mut at) = match at_once {
                Some(front) => (front, ended),
                None => (self.ends.front(), now()),
            };
            if worker.pace.gives_way(&mut front.sprint, seat, at) || front.attention {
                return self.step(front, worker, move |pool| pool.report(seat, ended, promise));
            }
            front.finish(self, seat, ended);
            if promise.is_some() {
                front.claim_work_ahead();
                let wakeups = resolve(promise);
                if !wakeups.is_empty() && front.must_choose {
                    // It may have passed on a key, and that task must not wait for a waker.
                    return self.step(front, worker, |pool| pool.later.wakeups.add(wakeups));
                } else if !wakeups.is_empty() {
                    drop(front);
                    wakeups.wake();
                    (front, at) = (self.ends.front(), now());
                }
            }
            let mut next = None;
            let id = if !front.is_unusual(self) && !front.lane.is_empty() {
                front.lane.pop_into(&mut next)
            } else if front.must_choose && !front.attention && front.can_choose(self.marks(), at) {
                let id = front.choose(&mut next);
                // Choosing takes long enough to make a short task look like a long one.
                at = now();
                id
            } else if let Some(refilled) = self.refill(front, &mut worker.pace) {
                (front, at) = (refilled, now());
                front.lane.pop_into(&mut next)
            } else {
                return Step::LookAgain;
            };
            let (Some(id), Some(job)) = (id, &mut next) else { return Step::LookAgain };
            let waited = front.open_frame(self, seat, id, job, at);
            let may_relay = !front.must_choose && self.hooks.around_task.is_none();
            drop(front);
            worker.pace.start_task(at);
            last = if may_relay && let Some(closure) = job.bare_closure() {
                // It leaves the job owning nothing, so that may be dropped under the lock.
                self.relay(seat, &mut worker.pace, closure)
            } else {
                let promise = self.run(job, waited);
                drop(next);
                self.end_task(promise)
            };
        }
    }

    /// Fetches plain tasks from the back. `None` if there are none, or more than that is due.
    #[inline(never)]
    fn refill<'a>(
        &'a self,
        mut front: MutexGuard<'a, Front>,
        pace: &mut Pace,
    ) -> Option<MutexGuard<'a, Front>> {
        if pace.gather.is_on() {
            drop(front);
            pace.gather.wait();
            front = self.ends.front();
        }
        let mut back = self.ends.back();
        pace.note_refill(back.lane.len(), back.gate.places);
        if front.attention || front.must_choose || back.marks.has_planned() || back.lane.is_empty()
        {
            return None;
        }
        front.lane.refill_from(&mut back.lane);
        if !front.shells.is_empty() {
            back.shells.refill_from(&mut front.shells);
        }
        Some(front)
    }

    #[inline(never)]
    fn step(
        &self,
        front: MutexGuard<'_, Front>,
        worker: &mut Worker,
        first: impl FnOnce(&mut Locked<'_>),
    ) -> Step {
        self.join_locks(front, self.ends.back()).apply(|pool| {
            first(pool);
            pool.next_step(worker)
        })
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
        let (job, frame) = (seat.first.take()?, &mut seat.frames.innermost);
        frame.waited = self.now.saturating_sub(frame.started);
        frame.started += frame.waited;
        Some(Started { job, waited: frame.waited })
    }

    fn report(&mut self, seat: SeatIndex, ended: u64, promise: Unresolved) {
        self.front.finish(self.pool, seat, ended);
        self.later.wakeups.add(resolve(promise));
    }

    fn next_step(&mut self, worker: &mut Worker) -> Step {
        match std::mem::replace(&mut worker.listed, Listed::No) {
            Listed::Searching => self.back.searching -= 1,
            Listed::Sleeping => self.back.get_up(&worker.sleeper),
            Listed::Watching => {
                self.back.watched = false;
                self.back.get_up(&worker.sleeper);
            }
            Listed::No => {}
        }
        self.catch_up();
        if self.later.runs_user_code() {
            return Step::LookAgain;
        }
        if self.back.threads > self.back.config.max_threads || self.is_drained() {
            return self.leave(worker);
        }
        if self.front.sprint.is_run_by_other_than(worker.seat, self.now) {
            if !self.back.watched {
                self.lie_down(worker, Listed::Watching);
                return Step::Watch;
            } else if self.can_start_one() {
                worker.idle_since = None;
                self.lie_down(worker, Listed::Sleeping);
                return Step::Sleep(self.keep_alive(steady_now()));
            }
        }
        match self.start_next(worker.seat) {
            Some(task) => Step::Run(task),
            None => self.rest(worker),
        }
    }

    /// Nothing can start: search for a moment if that has been paying, then sleep, and retire after
    /// the keep-alive.
    fn rest(&mut self, worker: &mut Worker) -> Step {
        if worker.idle_since.is_none()
            && self.back.searching < MOST_SEARCHERS
            && !skips_spin(SpinFor::Work)
        {
            worker.idle_since = Some(steady_now());
            worker.listed = Listed::Searching;
            self.back.searching += 1;
            self.pool.ends.set_arrivals(false);
            return Step::Search;
        }
        let limit = self.keep_alive(*worker.idle_since.get_or_insert_with(steady_now));
        if limit.has_passed() {
            return self.leave(worker);
        }
        self.lie_down(worker, Listed::Sleeping);
        Step::Sleep(limit)
    }

    fn keep_alive(&self, idle_since: u64) -> Limit {
        let config = &self.back.config;
        if self.back.threads > config.core_threads || config.allow_core_timeout {
            Limit::at(idle_since.saturating_add(nanos(config.keep_alive)))
        } else {
            Limit::NONE
        }
    }

    fn lie_down(&mut self, worker: &mut Worker, listed: Listed) {
        self.end_sprint(worker);
        worker.listed = listed;
        self.back.watched |= listed == Listed::Watching;
        self.back.sleepers.push(worker.sleeper.clone());
    }

    fn leave(&mut self, worker: &Worker) -> Step {
        self.end_sprint(worker);
        self.vacate(worker.seat);
        Step::Leave
    }

    /// With no sprinter to take it, the next task must not wait for the watcher's timer.
    fn end_sprint(&mut self, worker: &Worker) {
        if self.front.sprint.end(worker.seat) {
            self.back.watched = false;
        }
    }
}
