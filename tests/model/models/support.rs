//! What the models share.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

pub use crewpool::model_clock::advance;
use crewpool::{ExecutorBuilder, JoinErrorKind, Stats, TaskHandle, ThreadPoolExecutor};
use shuttle::sync::{Barrier, mpsc};
use shuttle::thread;

pub use crate::explore::{any_of, check, come_to_rest, maybe};

/// Every keep-alive, deadline and time limit in the models.
pub const TICK: Duration = Duration::from_secs(1);

pub fn builder(core: usize, max: usize, queue: usize) -> ExecutorBuilder {
    ThreadPoolExecutor::builder("model")
        .core_threads(core)
        .max_threads(max)
        .queue_capacity(queue)
        .keep_alive(TICK)
}

pub fn pool(core: usize, max: usize, queue: usize) -> ThreadPoolExecutor {
    builder(core, max, queue).build().unwrap()
}

pub fn resize(pool: &ThreadPoolExecutor, core: usize, max: usize) {
    pool.reconfigure(|config| (config.core_threads, config.max_threads) = (core, max)).unwrap();
}

/// Runs both at once.
pub fn race<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap(), second)
    })
}

/// Moves time on once everyone has begun to wait.
pub fn tick_at_rest() {
    come_to_rest();
    advance(TICK);
}

/// Runs `body`, and calls `tick` as the monitor would whenever nothing else can happen.
///
/// `body` may not use `come_to_rest`. The ticks run out, so that a hang still shows as a deadlock.
pub fn with_monitor<R: Send>(tick: impl Fn(), body: impl FnOnce() -> R + Send) -> R {
    let returns = Runs::default();
    let body = || (body(), returns.add()).0;
    let monitor = || {
        for _ in 0..8 {
            come_to_rest();
            if returns.count() > 0 {
                return;
            }
            tick();
        }
    };
    race(body, monitor).0
}

/// Lets other threads go first, or not.
pub fn dawdle() {
    thread::sleep(Duration::ZERO);
}

/// Counts the runs of its tasks, without adding to the schedule.
#[derive(Clone, Default)]
pub struct Runs(Arc<AtomicU64>);

impl Runs {
    pub fn task(&self) -> impl FnOnce() + Send + use<> {
        let runs = self.clone();
        move || runs.add()
    }

    pub fn add(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub fn count(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// Keeps a task from ending until it is dropped.
pub struct Hold(#[expect(dead_code, reason = "dropping it is the signal")] mpsc::Sender<()>);

pub fn held_task() -> (Hold, impl FnOnce() + Send) {
    let (hold, released) = mpsc::channel();
    (Hold(hold), move || _ = released.recv())
}

/// Takes up one worker.
pub fn hold(pool: &ThreadPoolExecutor) -> Hold {
    let (hold, task) = held_task();
    pool.execute(task).unwrap();
    come_to_rest();
    hold
}

/// Tasks that end only if all of them run at once.
pub fn meeting(tasks: usize) -> impl Iterator<Item = impl FnOnce() + Send> {
    std::iter::repeat_n(Arc::new(Barrier::new(tasks)), tasks).map(|all| move || _ = all.wait())
}

/// Calls back when dropped, as the destructor of something that a task captured.
pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

pub fn poll_once<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

pub fn outcome<T>(handle: TaskHandle<T>) -> Result<T, JoinErrorKind> {
    handle.join().map_err(|error| error.kind())
}

/// Checks that the pool comes to take exactly `places` held tasks, and to start all that it can.
#[track_caller]
pub fn assert_all_room_is_free(pool: &ThreadPoolExecutor, places: usize) {
    // A pool that has been full once decides the next time without the workers' lock.
    for _ in 0..2 {
        come_to_rest();
        let tasks = std::iter::repeat_with(held_task);
        let held: Vec<_> =
            tasks.map_while(|(hold, task)| pool.try_execute(task).ok().map(|()| hold)).collect();
        come_to_rest();
        let stats = pool.stats();
        assert_eq!((held.len(), stats.active), (places, stats.max_threads));
    }
}

/// Checks that the pool runs out of work unaided and that its counts agree, then closes it.
///
/// The check comes first because closing wakes every worker, which would hide a lost wake-up.
#[track_caller]
pub fn finish(pool: &ThreadPoolExecutor) -> Stats {
    come_to_rest();
    let stats = pool.stats();
    assert_eq!((stats.active, stats.queued), (0, 0), "work is left at rest");
    assert_eq!(stats.accepted, stats.completed + stats.dropped.total(), "a task never ended");
    assert_eq!((stats.blocked_submitters, stats.active_keys), (0, 0), "a waiter or a key is left");
    assert_eq!(stats.overdue, 0, "a task that is due is left waiting for room");
    assert_eq!(stats.active_groups, 0, "a group still has work");
    assert!(stats.threads - stats.spare_threads <= stats.max_threads, "too many workers are left");
    if stats.spare_threads > 0 {
        advance(TICK);
        come_to_rest();
        assert_eq!(pool.stats().spare_threads, 0, "a spare thread outlasts its keep-alive");
    }
    assert!(pool.close().terminated);
    assert_eq!(pool.stats().threads, 0);
    stats
}
