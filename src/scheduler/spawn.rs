//! A thread's life: reserve a slot, spawn outside the locks, roll back on failure, and count the
//! thread as gone only once it has exited.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;

use super::background::run_background;
use super::current;
use super::effects::{NewThread, Reservation};
use super::events;
use super::hooks::{Hooks, WorkerThread};
use super::invariants::check_terminated;
use super::locked::Locked;
use super::shared::Scheduler;
use super::sharing;
use super::slots::{Role, SlotIndex, Startup};
use super::stateful::make_state;
use super::timers::{BackgroundThread, Duty, Timer};
use super::worker::Worker;
use crate::config::PoolConfig;
use crate::os::ThreadPermit;
use crate::sync::thread::{self, JoinHandle};
use crate::sync::{contain, thread_local};
use crate::task::{Job, PoolScope, has_subscriber};
use crate::worker_state::StateScope;

/// `config` has been validated. No thread starts before `prestart` or the first task.
pub(crate) fn new_scheduler(name: Arc<str>, config: PoolConfig, hooks: Hooks) -> Arc<Scheduler> {
    Scheduler::new(name, config, hooks, |scheduler, thread| match thread {
        // A failure is counted and logged, and upkeep tries again.
        NewThread::Worker(reservation) => _ = spawn_worker(&scheduler, reservation),
        NewThread::Background(duty) => spawn_background(scheduler, duty),
    })
}

fn spawn_background(scheduler: Arc<Scheduler>, duty: Duty) {
    let suffix = if duty == Duty::Timers { "timers" } else { "cleanup" };
    let (own, name) = (scheduler.clone(), format!("{}-{suffix}", scheduler.name()));
    let spawn = move || thread::Builder::new().name(name).spawn(move || run_background(&own, duty));
    if let Err(error) = scheduler.thread_settings.spawn_as_builder(spawn) {
        let is_news = scheduler.update(|pool| {
            pool.state.background[duty as usize] = BackgroundThread::Failed;
            pool.state.counters.count_spawn_failure()
        });
        is_news.then(|| events::spawn_failed(scheduler.name(), &error));
    }
}

/// On failure, gives back a task that its submitter may still place some other way.
pub(super) fn spawn_worker(
    scheduler: &Scheduler,
    reservation: Reservation,
) -> Result<(), (io::Error, Option<Job>)> {
    let Reservation { slot, number } = reservation;
    let guard = ThreadGuard {
        scheduler: scheduler.to_arc(),
        reservation,
        has_arrived: false,
        _permit: None,
    };
    let (handle, error) = match start_thread(scheduler, guard) {
        Ok(handle) => (Some(handle), None),
        Err(error) => (None, Some(error)),
    };
    let rolled_back = scheduler.update(|pool| {
        pool.state.unfinished -= 1;
        pool.state.handles.extend(handle);
        match pool.state.slots.find(slot, number)?.startup {
            Startup::Confirmed => None,
            Startup::Pending if error.is_none() => {
                confirm(pool, slot);
                None
            }
            _ => Some((revoke_first_task(pool, slot), give_up(scheduler, pool, slot))),
        }
    });
    let Some((job, is_news)) = rolled_back else {
        scheduler.hooks.after_spawn.inspect(|hook| hook());
        return Ok(());
    };
    let error = error.unwrap_or_else(never_ran);
    is_news.then(|| events::spawn_failed(scheduler.name(), &error));
    Err((error, job))
}

fn start_thread(scheduler: &Scheduler, mut guard: ThreadGuard) -> io::Result<JoinHandle<()>> {
    guard._permit = Some(ThreadPermit::new(has_subscriber())?);
    let builder = scheduler.thread_settings.builder(guard.reservation.number);
    let (own, worker) =
        (scheduler.to_arc(), WorkerThread { builder, body: Box::new(|| guard.arrive()) });
    scheduler.thread_settings.spawn_as_builder(move || match &own.hooks.thread_factory {
        None => worker.spawn(),
        Some(factory) => current::on_behalf_of(own.id, || contain(|| factory(worker)))
            .unwrap_or_else(|| Err(never_ran())),
    })
}

fn never_ran() -> io::Error {
    io::Error::other("the thread factory panicked, or dropped the worker without running it")
}

fn confirm(pool: &mut Locked<'_>, slot: SlotIndex) {
    let before = std::mem::replace(&mut pool.state.slots.get(slot).startup, Startup::Confirmed);
    pool.state.counters.threads_started += u64::from(before != Startup::Confirmed);
}

/// Undoes the acceptance of a task that the stats have not yet shown.
fn revoke_first_task(pool: &mut Locked<'_>, slot: SlotIndex) -> Option<Job> {
    let is_provisional = pool.state.slots.get(slot).is_provisional();
    let (id, job) =
        is_provisional.then(|| sharing::unassign(&mut pool.state, slot, pool.now))??;
    pool.inbox.revoke();
    pool.state.timers.remove(job.deadline, Timer::Task(id));
    job.key.inspect(|&key| pool.state.backlog.release_key(key));
    Some(job)
}

/// Counts a failed spawn, and returns whether to log it. The slot's task goes to the queue.
fn give_up(scheduler: &Scheduler, pool: &mut Locked<'_>, slot: SlotIndex) -> bool {
    scheduler.vacate(pool, slot);
    pool.state.is_spawn_failing = true;
    pool.state.counters.count_spawn_failure()
}

/// Runs the thread hooks and the worker's loop on this thread. False if `on_thread_start` panicked.
pub(super) fn serve(scheduler: &Scheduler, slot: SlotIndex, role: Role) -> bool {
    current::set_worker(Some((scheduler.id, Some(slot))));
    let is_ready =
        scheduler.hooks.on_thread_start.as_ref().is_none_or(|hook| contain(hook).is_some());
    if is_ready {
        let _scope = PoolScope::enter(Some(scheduler.stop.clone()), scheduler.hooks.clock.clone());
        let state = StateScope::enter();
        while make_state(scheduler, &state, slot, role) {
            scheduler.update(|pool| {
                pool.state.has_retried_spawn = false;
                pool.state.allow_spawns();
            });
            if !Worker::new(scheduler, slot, role).work() {
                break;
            }
        }
        // The state's destructor may use the pool, in which this thread no longer has a slot.
        current::set_worker(Some((scheduler.id, None)));
    }
    current::set_worker(Some((scheduler.id, None)));
    if is_ready {
        scheduler.hooks.on_thread_stop.as_ref().and_then(contain);
    } else if scheduler.update(|pool| give_up(scheduler, pool, slot)) {
        events::spawn_failed(scheduler.name(), &io::Error::other("on_thread_start panicked"));
    }
    is_ready
}

/// Travels to the new thread, and is dropped when that thread exits or if it never runs.
struct ThreadGuard {
    scheduler: Arc<Scheduler>,
    reservation: Reservation,
    has_arrived: bool,
    _permit: Option<ThreadPermit>,
}

thread_local! {
    /// Destructors run latest first, so this one outlasts the thread-locals of tasks and hooks.
    static GUARDS: RefCell<Vec<ThreadGuard>> = const { RefCell::new(Vec::new()) };
}

impl ThreadGuard {
    fn arrive(mut self) {
        self.has_arrived = true;
        let (scheduler, Reservation { slot, number }) = (self.scheduler.clone(), self.reservation);
        GUARDS.with(|guards| guards.borrow_mut().push(self));
        let role = scheduler.update(|pool| {
            // The slot is gone if the factory reported a failure.
            let own = pool.state.slots.find(slot, number)?;
            own.note_thread();
            current::set_depth(own.depth);
            let role = own.role();
            confirm(pool, slot);
            Some(role)
        });
        if let Some(role) = role {
            scheduler.thread_settings.set_short_name(number);
            serve(&scheduler, slot, role);
        }
    }

    /// The worker was dropped unrun. Returns whether to log that.
    fn note_dropped_unrun(&self, pool: &mut Locked<'_>) -> bool {
        let Reservation { slot, number } = self.reservation;
        match pool.state.slots.find(slot, number) {
            Some(own) if own.startup == Startup::Confirmed => {
                return give_up(&self.scheduler, pool, slot);
            }
            Some(own) => own.startup = Startup::DroppedUnrun,
            None => {}
        }
        false
    }
}

impl Drop for ThreadGuard {
    fn drop(&mut self) {
        let scheduler = &*self.scheduler;
        if !self.has_arrived && scheduler.update(|pool| self.note_dropped_unrun(pool)) {
            events::spawn_failed(scheduler.name(), &never_ran());
        }
        // Other thread-locals are gone, so this avoids `update`, which may run the user's factory.
        let mut pool = scheduler.lock();
        pool.state.unfinished -= 1;
        check_terminated(&mut pool);
        scheduler.unlock(pool);
    }
}

/// For a thread that calls `exit` from a task: that task never ends, so the pool stops waiting for it.
///
/// Call it on that thread. The invariants are restored by the pool's next change, on another thread.
pub(crate) fn leave_pool_at_exit(scheduler: &Scheduler) {
    drop(GUARDS.try_with(RefCell::take));
    let mut pool = scheduler.lock();
    for slot in pool.state.slots.own_slots() {
        pool.state.unfinished -= usize::from(pool.state.slots.get(slot).role() == Role::Caller);
        scheduler.vacate(&mut pool, slot);
    }
}
