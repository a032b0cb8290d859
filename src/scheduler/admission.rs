//! The one path by which a task gets into a pool, or does not.

use std::io;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::locked::Locked;
use super::nested::{self, Need, Stall};
use super::planned::Marks;
use super::state::{Back, Scheduler};
use super::threads::Vacancy;
use super::waiters::Waiting;
use crate::config::{QueueCapacity, RejectionPolicy};
use crate::queue::Holder;
use crate::stats::{Remedy, Shortage};
use crate::sync::{MutexGuard, nanos, now, thread};
use crate::task::{Job, JoinErrorKind, Plan};
use crate::wait::{Handoff, Limit};

/// What the submitter will put up with if there is no room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    /// Whatever the pool's policy says.
    Policy,
    /// The same, with the user's handler in the policy's place.
    Handler,
    /// Waiting on this thread, up to a limit.
    Until(Limit),
    /// Waiting in a future.
    Async,
}

pub(crate) enum Admission {
    /// With the task's id.
    Accepted(u64),
    /// Run by the submitter, or discarded. Its handle is resolved.
    Settled,
    Refused(Refusal),
    ForHandler(Refusal),
    /// Only for `Patience::Async`.
    Waiting(Waiting),
}

/// A task that did not get in, and the pool as it stood.
pub(crate) struct Refusal {
    pub job: Job,
    pub shortage: Shortage,
    pub threads: usize,
    pub max_threads: usize,
    pub queued: usize,
    pub capacity: QueueCapacity,
    pub spawn_error: Option<io::Error>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Room {
    NewThread,
    Queue,
    None(Shortage),
}

/// What was decided under a lock, to be carried out after it.
enum Decision {
    Done(Admission),
    Spawn(u64, Vacancy),
    RunHere(Job),
    Discard(Job),
    Wait(Waiting),
    /// One of the pool's own workers waits, and then asks again.
    Stall(Job, Arc<Handoff<()>>),
}

/// One submission's history, across its tries.
struct Attempt {
    patience: Patience,
    /// It found no room before, and has waited.
    waited_for: Option<Shortage>,
    spawn_error: Option<io::Error>,
}

impl Scheduler {
    /// The fast path: a plain task and a free place need only the back lock.
    #[inline(always)]
    pub fn admit(&self, job: Job, patience: Patience) -> Admission {
        let mut job = ManuallyDrop::new(job);
        let mut back = self.ends.back_to_push();
        job.accepted = now();
        if job.is_plain() && back.has_plain_place(self) {
            return Admission::Accepted(self.push(back, ManuallyDrop::into_inner(job)));
        }
        self.admit_slowly(back, ManuallyDrop::into_inner(job), patience)
    }

    #[inline(always)]
    fn push(&self, mut back: MutexGuard<'_, Back>, job: Job) -> u64 {
        let job = ManuallyDrop::new(job);
        let shell = if job.work.is_boxed() { back.take_shell() } else { None };
        let id = back.next_id();
        back.lane.push(id, ManuallyDrop::into_inner(job));
        let sleeper = back.call_searcher(self);
        drop(back);
        if let Some(sleeper) = sleeper {
            sleeper.thread.unpark();
        }
        drop(shell);
        id
    }

    #[inline(never)]
    fn admit_slowly<'a>(
        &'a self,
        mut back: MutexGuard<'a, Back>,
        mut job: Job,
        patience: Patience,
    ) -> Admission {
        let mut attempt = Attempt { patience, waited_for: None, spawn_error: None };
        if let Some(allowed) = back.config.start_deadline {
            job.extras.default_deadline(job.accepted.saturating_add(nanos(allowed)));
        }
        let plan = job.plan();
        if !job.is_plain()
            && back.needs_only_a_place(self, plan, job.accepted)
            && back.has_place(self)
        {
            back.gate.is_exact = false;
            back.mark(self, Marks::of(plan));
            return Admission::Accepted(self.push(back, job));
        }
        // A pool that is certainly full is dealt with here, away from the workers' lock.
        if job.is_plain() && back.gate.is_exact && job.accepted < back.saturation_due {
            let (remedy, queued) = (back.remedy(patience), back.config.queue_limit());
            let is_ordinary_caller = !nested::is_inside_a_task_of(self);
            match remedy {
                Remedy::Block if patience != Patience::Async && is_ordinary_caller => {
                    let (admitted, places) = (back.admitted, back.gate.places);
                    drop(back);
                    self.ends.spin_for_room(admitted, places);
                    attempt.waited_for = Some(Shortage::Saturated);
                    job.accepted = now();
                    back = self.ends.back();
                    if back.has_plain_place(self) {
                        back.rejected.count(Remedy::Block, Shortage::Saturated);
                        return Admission::Accepted(self.push(back, job));
                    }
                }
                Remedy::Block | Remedy::DiscardOldest => {}
                Remedy::CallerRuns if !is_ordinary_caller => {}
                _ => {
                    let decision = back.turn_away(job, remedy, Shortage::Saturated, queued);
                    drop(back);
                    return self.carry_out(decision, attempt);
                }
            }
        }
        drop(back);
        self.carry_out(self.locked(|pool| pool.decide(job, &mut attempt)), attempt)
    }

    fn carry_out(&self, mut decision: Decision, mut attempt: Attempt) -> Admission {
        loop {
            let job = match decision {
                Decision::Done(admission) => return admission,
                Decision::RunHere(job) => {
                    self.run_on_submitter(job);
                    return Admission::Settled;
                }
                Decision::Discard(job) => {
                    job.discard(JoinErrorKind::Discarded);
                    return Admission::Settled;
                }
                Decision::Wait(waiting) => {
                    return match attempt.patience {
                        Patience::Async => Admission::Waiting(waiting),
                        Patience::Until(limit) => self.wait_in_line(waiting, limit),
                        _ => self.wait_in_line(waiting, Limit::NONE),
                    };
                }
                Decision::Spawn(id, vacancy) => match self.spawn(vacancy) {
                    Err((error, Some(job))) => {
                        attempt.spawn_error = Some(error);
                        job
                    }
                    _ => return Admission::Accepted(id),
                },
                Decision::Stall(job, resumed) => {
                    resumed.wait(Limit::NONE);
                    job
                }
            };
            decision = self.locked(|pool| pool.decide(job, &mut attempt));
        }
    }
}

impl Back {
    /// If so, the lane is marked for the task, which must then be pushed.
    #[inline(always)]
    fn has_plain_place(&mut self, pool: &Scheduler) -> bool {
        self.admitted < self.plain_credit || self.renew_plain_credit(pool)
    }

    #[inline(never)]
    fn renew_plain_credit(&mut self, pool: &Scheduler) -> bool {
        let has_place = self.gate.leaves_tasks_plain && self.has_place(pool);
        if has_place {
            self.mark(pool, Marks::PLAIN);
            self.plain_credit = self.credit;
        }
        has_place
    }

    #[inline(always)]
    fn has_place(&mut self, pool: &Scheduler) -> bool {
        self.admitted < self.credit || self.renew_credit(pool.ends.freed())
    }

    /// Whether a task fits now. If so, also works out how many more will without looking.
    fn renew_credit(&mut self, freed: u64) -> bool {
        let taken = self.admitted - freed;
        if taken >= self.gate.places {
            if self.gate.is_exact {
                self.peak_queued = self.peak_queued.max(taken as usize - self.threads);
            }
            return false;
        }
        self.peak_queued = self.peak_queued.max((taken as usize + 1).saturating_sub(self.threads));
        // Stopping just past the peak depth is what keeps that figure true.
        let near_peak = self.threads + self.peak_queued + self.peak_queued / 65;
        self.credit = freed + self.gate.places.min(near_peak as u64);
        true
    }

    fn remedy(&self, patience: Patience) -> Remedy {
        match (patience, self.config.rejection_policy) {
            (Patience::Handler, _) => Remedy::Custom,
            (Patience::Until(limit), _) if limit.has_passed() => Remedy::Abort,
            (Patience::Until(_) | Patience::Async, _) | (_, RejectionPolicy::Block) => {
                Remedy::Block
            }
            (_, RejectionPolicy::Abort) => Remedy::Abort,
            (_, RejectionPolicy::CallerRuns) => Remedy::CallerRuns,
            (_, RejectionPolicy::Discard) => Remedy::Discard,
            (_, RejectionPolicy::DiscardOldest) => Remedy::DiscardOldest,
        }
    }

    /// Counts a task that will not be accepted, and says what to do with it.
    fn turn_away(
        &mut self,
        job: Job,
        remedy: Remedy,
        shortage: Shortage,
        queued: usize,
    ) -> Decision {
        self.rejected.count(remedy, shortage);
        match remedy {
            Remedy::CallerRuns => Decision::RunHere(job),
            Remedy::Discard => Decision::Discard(job),
            Remedy::Custom => {
                Decision::Done(Admission::ForHandler(self.refusal(job, shortage, queued)))
            }
            _ => Decision::Done(Admission::Refused(self.refusal(job, shortage, queued))),
        }
    }

    fn refusal(&self, job: Job, shortage: Shortage, queued: usize) -> Refusal {
        let (max_threads, capacity) = (self.config.max_threads, self.config.queue_capacity);
        Refusal {
            job,
            shortage,
            threads: self.threads,
            max_threads,
            queued,
            capacity,
            spawn_error: None,
        }
    }
}

impl Locked<'_> {
    /// The admission rules, in order.
    pub fn room_for(&self, plan: Plan, may_spawn: bool) -> Room {
        let (config, threads) = (&self.back.config, self.back.threads);
        if self.back.state.is_shutdown() {
            return Room::None(Shortage::ShutDown);
        }
        let behind_key = plan.key.and_then(|key| self.front.ordered.waiting_for(key));
        if behind_key.is_some_and(|line| line.len() >= config.key_limit())
            && config.queue_limit() > 0
        {
            return Room::None(Shortage::KeyLimit);
        }
        let could_start = behind_key.is_none() && !self.is_paused();
        let has_idle_worker = could_start && self.ready() < self.idle();
        let has_slot = has_idle_worker || self.depth() < config.queue_limit();
        let wants_thread = threads < config.core_threads.max(1)
            || !has_slot
            || (config.eager_growth && !has_idle_worker);

        if may_spawn && could_start && wants_thread && threads < config.max_threads {
            Room::NewThread
        } else if !may_spawn
            && could_start
            && (threads == 0 || (!has_slot && threads < config.max_threads))
        {
            Room::None(Shortage::SpawnFailed)
        } else if has_slot {
            Room::Queue
        } else {
            Room::None(Shortage::Saturated)
        }
    }

    fn decide(&mut self, job: Job, attempt: &mut Attempt) -> Decision {
        self.end_stall();
        // Those already waiting go first.
        self.catch_up();
        let room = self.room_for(job.plan(), attempt.spawn_error.is_none());
        let is_late = room != Room::None(Shortage::ShutDown)
            && job.plan().deadline.is_some_and(|deadline| deadline <= self.now);
        if let Room::None(shortage) = room
            && !is_late
        {
            return self.decide_without_room(job, shortage, attempt);
        }
        if let Some(shortage) = attempt.waited_for.take() {
            self.back.rejected.count(Remedy::Block, shortage);
        }
        if is_late {
            return Decision::Done(Admission::Accepted(self.accept_expired(job)));
        }
        if room == Room::Queue {
            return Decision::Done(Admission::Accepted(self.enqueue(job)));
        }
        let vacancy = self.reserve_thread();
        let (id, job) = self.accept_into(vacancy.seat, job);
        self.front.seats[vacancy.seat].first = Some(job);
        Decision::Spawn(id, vacancy)
    }

    fn decide_without_room(
        &mut self,
        job: Job,
        shortage: Shortage,
        attempt: &mut Attempt,
    ) -> Decision {
        let (plan, queued) = (job.plan(), self.depth());
        let remedy = self.back.remedy(attempt.patience);
        if shortage == Shortage::Saturated {
            self.note_saturation();
        }
        let is_hopeless = shortage == Shortage::ShutDown
            || (shortage == Shortage::SpawnFailed && self.back.threads == 0);
        if is_hopeless || remedy == Remedy::Abort {
            let refusal =
                Refusal { spawn_error: attempt.spawn_error.take(), ..self.refuse(job, shortage) };
            return Decision::Done(Admission::Refused(refusal));
        }
        match remedy {
            Remedy::DiscardOldest => {
                let of_key = plan.key.filter(|_| shortage == Shortage::KeyLimit);
                let Some(victim) = self.victim(plan.priority, of_key) else {
                    return self.back.turn_away(job, Remedy::Discard, shortage, queued);
                };
                self.drop_queued(victim, JoinErrorKind::Evicted);
                self.back.rejected.count(remedy, shortage);
                Decision::Done(Admission::Accepted(self.enqueue(job)))
            }
            Remedy::Block | Remedy::CallerRuns if attempt.patience == Patience::Policy => {
                self.run_here_or_wait(job, remedy, shortage, attempt)
            }
            Remedy::Block => Decision::Wait(self.join_line(job, shortage)),
            _ => self.back.turn_away(job, remedy, shortage, queued),
        }
    }

    /// A worker that would block runs the task instead, and a caller that may not run it blocks.
    fn run_here_or_wait(
        &mut self,
        job: Job,
        remedy: Remedy,
        shortage: Shortage,
        attempt: &mut Attempt,
    ) -> Decision {
        let (plan, seat) = (job.plan(), nested::own_seat(self.pool));
        if (remedy == Remedy::CallerRuns || seat.is_some())
            && self.may_run_here(plan, seat.is_some())
        {
            if let Some(key) = plan.key {
                self.front.ordered.hold(key, Holder::Caller(thread::current().id()));
            }
            return self.back.turn_away(job, Remedy::CallerRuns, shortage, 0);
        }
        match self.stall(Need::Room(plan)) {
            Stall::Forever => {
                Decision::Done(Admission::Refused(self.refuse(job, Shortage::WouldDeadlock)))
            }
            Stall::Until(resumed) => {
                attempt.waited_for = Some(shortage);
                Decision::Stall(job, resumed)
            }
            Stall::NotAWorker => Decision::Wait(self.join_line(job, shortage)),
        }
    }

    pub fn refuse(&mut self, job: Job, shortage: Shortage) -> Refusal {
        self.back.rejected.count(Remedy::Abort, shortage);
        self.back.refusal(job, shortage, self.depth())
    }
}
