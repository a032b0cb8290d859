//! A thread's life: reserve a seat, spawn outside the locks, roll back on failure, and count the
//! thread as gone only once it has exited.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;

use super::events;
use super::hooks::WorkerThread;
use super::locked::Locked;
use super::nested::Membership;
use super::seat::{Seat, SeatIndex, Startup};
use super::state::Scheduler;
use crate::sync::thread::{self, JoinHandle};
use crate::sync::{contain, thread_local};
use crate::task::Job;

/// A seat whose thread is yet to be spawned.
pub(super) struct Vacancy {
    pub seat: SeatIndex,
    number: u64,
    name: Arc<str>,
    stack_size: Option<usize>,
}

/// Travels to the new thread, and is dropped when that thread exits or if it never runs.
struct Presence {
    pool: Arc<Scheduler>,
    seat: SeatIndex,
    number: u64,
    has_arrived: bool,
}

thread_local! {
    /// Destructors run latest first, so this one outlasts the thread-locals of tasks and hooks.
    static PRESENCES: RefCell<Vec<Presence>> = const { RefCell::new(Vec::new()) };
}

impl Presence {
    fn work(mut self) {
        self.has_arrived = true;
        let (pool, seat, number) = (self.pool.clone(), self.seat, self.number);
        PRESENCES.with(|presences| presences.borrow_mut().push(self));
        if pool.locked(|pool| pool.arrive(seat, number)) {
            pool.work(seat);
        }
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        if !self.has_arrived && self.pool.locked(|pool| pool.desert(self.seat, self.number)) {
            events::spawn_failed(&self.pool.name, &never_ran());
        }
        // Other thread-locals are gone, so this avoids `locked`, which may run tasks' destructors.
        let mut pool = self.pool.lock();
        pool.back.alive -= 1;
        pool.check_terminated();
        let wakeups = std::mem::take(&mut pool.later.wakeups);
        drop(pool);
        wakeups.wake();
    }
}

fn never_ran() -> io::Error {
    io::Error::other("the thread factory panicked, or dropped the worker without running it")
}

impl Scheduler {
    /// On failure, gives back the task that the thread was for.
    pub(super) fn spawn(&self, vacancy: Vacancy) -> Result<(), (io::Error, Option<Job>)> {
        let Vacancy { seat, number, name, stack_size } = vacancy;
        let pool = self.me.upgrade().expect("the caller holds the scheduler");
        let presence = Presence { pool, seat, number, has_arrived: false };
        let mut builder = thread::Builder::new().name(name.to_string());
        if let Some(size) = stack_size {
            builder = builder.stack_size(size);
        }
        let worker = WorkerThread { builder, body: Box::new(move || presence.work()) };
        let (handle, error) = match self.start_thread(worker, seat) {
            Ok(handle) => (Some(handle), None),
            Err(error) => (None, Some(error)),
        };
        let rolled_back = self.locked(|pool| {
            pool.back.alive -= 1;
            pool.back.handles.extend(handle);
            match pool.startup(seat, number) {
                None | Some(Startup::Confirmed) => None,
                Some(Startup::Pending) if error.is_none() => {
                    pool.confirm(seat);
                    None
                }
                Some(_) => Some(pool.roll_back(seat)),
            }
        });
        let Some((job, is_news)) = rolled_back else {
            self.hooks.after_spawn.inspect(|hook| hook());
            return Ok(());
        };
        let error = error.unwrap_or_else(never_ran);
        if is_news {
            events::spawn_failed(&self.name, &error);
        }
        Err((error, job))
    }

    fn start_thread(&self, worker: WorkerThread, seat: SeatIndex) -> io::Result<JoinHandle<()>> {
        let Some(factory) = &self.hooks.thread_factory else { return worker.spawn() };
        let mut spawned = None;
        Membership::visiting(|| {
            // Termination waits for the factory, so like a worker it must not wait for termination.
            if !self.is_own_thread() {
                Membership::begin(self, seat).leave_seat();
            }
            spawned = contain(|| factory(worker));
        });
        spawned.unwrap_or_else(|| Err(never_ran()))
    }
}

impl Locked<'_> {
    pub fn reserve_thread(&mut self) -> Vacancy {
        let back = &mut *self.back;
        back.threads += 1;
        back.alive += 2;
        back.last_thread_number += 1;
        let (number, stack_size) = (back.last_thread_number, back.config.stack_size);
        let name: Arc<str> = match &back.config.thread_name_prefix {
            Some(prefix) => format!("{prefix}{number}").into(),
            None => format!("{}-{number}", self.pool.name).into(),
        };
        if back.threads == back.config.core_threads + 1 {
            // Those asleep had no keep-alive to count, and now do.
            self.wake_all();
        }
        Vacancy {
            seat: self.front.seats.insert(Seat::new(number, name.clone())),
            number,
            name,
            stack_size,
        }
    }

    /// Starts a thread that has no first task.
    pub fn add_thread(&mut self) {
        let vacancy = self.reserve_thread();
        self.later.vacancies.push(vacancy);
    }

    /// Starts threads for ready tasks that admission would have started one for.
    #[inline]
    pub fn staff(&mut self) {
        while self.back.threads < self.threads_wanted()
            && !self.back.spawn_failing
            && self.can_start_one()
            && self.ready() > self.idle()
        {
            self.add_thread();
        }
    }

    fn threads_wanted(&mut self) -> usize {
        if self.back.owes_threads {
            self.back.owes_threads = self.depth() > self.back.config.queue_limit();
        }
        let config = &self.back.config;
        let grows = config.eager_growth || self.back.owes_threads;
        if grows { config.max_threads } else { config.core_threads.max(1) }
    }

    fn startup(&self, seat: SeatIndex, number: u64) -> Option<Startup> {
        self.front.seats.get(seat).filter(|seat| seat.number == number).map(|seat| seat.startup)
    }

    fn confirm(&mut self, seat: SeatIndex) {
        if std::mem::replace(&mut self.front.seats[seat].startup, Startup::Confirmed)
            != Startup::Confirmed
        {
            self.front.ledger.threads_started += 1;
        }
    }

    /// False if the factory reported a failure, and the seat has been given up.
    fn arrive(&mut self, seat: SeatIndex, number: u64) -> bool {
        let is_expected = self.startup(seat, number).is_some();
        if is_expected {
            self.confirm(seat);
            self.back.spawn_failing = false;
            self.front.seats[seat].thread = Some(thread::current().id());
        }
        is_expected
    }

    /// A worker was dropped unrun. Returns whether that is news to log.
    fn desert(&mut self, seat: SeatIndex, number: u64) -> bool {
        match self.startup(seat, number) {
            Some(Startup::Confirmed) => {
                self.requeue_first(seat);
                return self.give_up_seat(seat);
            }
            Some(_) => self.front.seats[seat].startup = Startup::Deserted,
            None => {}
        }
        false
    }

    /// Undoes a reservation. Returns the task that it was for, and whether the failure is news.
    fn roll_back(&mut self, seat: SeatIndex) -> (Option<Job>, bool) {
        let job = self.unseat_first(seat).map(|(_, job)| job);
        if let Some(job) = &job {
            self.front.ledger.revoked += 1;
            self.pool.ends.free_one();
            job.plan().key.into_iter().for_each(|key| self.front.ordered.release(key));
        }
        (job, self.give_up_seat(seat))
    }

    fn give_up_seat(&mut self, seat: SeatIndex) -> bool {
        self.vacate(seat);
        self.front.ledger.spawn_failures += 1;
        self.back.spawn_failing = true;
        // Logging the first, second, fourth and so on keeps a lasting failure to a few lines.
        self.front.ledger.spawn_failures.is_power_of_two()
    }

    fn unseat_first(&mut self, seat: SeatIndex) -> Option<(u64, Job)> {
        let seat = &mut self.front.seats[seat];
        let (job, id) = (seat.first.take()?, seat.frames.innermost.id);
        seat.frames.close();
        self.front.active -= 1;
        Some((id, job))
    }

    /// Moves a seat's first task to the queue, where its id keeps its place.
    pub fn requeue_first(&mut self, seat: SeatIndex) {
        if let Some((id, job)) = self.unseat_first(seat) {
            self.front.ordered.insert(id, job);
        }
    }

    pub fn vacate(&mut self, seat: SeatIndex) {
        let mut seat = self.front.seats.remove(seat);
        self.front.ledger.collect_from(&mut seat);
        self.back.threads -= 1;
        self.back.owes_threads |= self.back.threads < self.back.config.max_threads;
    }

    /// Gives the calling thread a seat, for when no other can be had.
    pub fn seat_this_thread(&mut self) -> SeatIndex {
        let seat = self.reserve_thread().seat;
        self.back.alive -= 1;
        self.front.seats[seat].startup = Startup::Confirmed;
        self.front.seats[seat].thread = Some(thread::current().id());
        seat
    }
}
