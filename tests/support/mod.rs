//! Small pools, tasks that hold their workers, and waits that fail instead of hanging.

#![allow(dead_code, reason = "each test binary uses a part of it")]

use std::io::{self, Write};
use std::pin::Pin;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Barrier, Mutex};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};
use std::{process, thread};

use crewpool::RejectionPolicy::{self, *};
use crewpool::{ExecutorBuilder, JoinErrorKind, TaskHandle, ThreadPoolExecutor};

/// The limit of a wait that should end at once, on however loaded a machine.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// The limit of a wait that should run out.
pub const MOMENT: Duration = Duration::from_millis(20);
pub const POLICIES: [RejectionPolicy; 5] = [Abort, CallerRuns, Discard, DiscardOldest, Block];

/// A pool named `test` with these core threads, max threads and queue slots.
pub fn sized(core: usize, max: usize, queue: usize) -> ExecutorBuilder {
    ThreadPoolExecutor::builder("test").core_threads(core).max_threads(max).queue_capacity(queue)
}

/// A pool of one thread, for tests that tell pools apart by name.
pub fn one_thread(name: &str, queue: usize) -> ExecutorBuilder {
    ThreadPoolExecutor::builder(name).max_threads(1).queue_capacity(queue)
}

/// Ends its task when dropped. Declared after its pool, it also does so when a test fails.
#[must_use]
pub struct Held {
    _release: mpsc::Sender<()>,
    started: mpsc::Receiver<()>,
}

impl Held {
    /// A task that runs until the `Held` is dropped, cancelled or not.
    pub fn task() -> (Self, impl FnOnce() + Send + 'static) {
        let ((_release, released), (start, started)) = (mpsc::channel(), mpsc::channel());
        let task = move || {
            let _ = start.send(());
            let _ = released.recv();
        };
        (Self { _release, started }, task)
    }

    #[track_caller]
    pub fn wait_until_started(&self) {
        self.started.recv_timeout(PATIENCE).expect("the held task starts");
    }
}

/// Returns once a task named `held`, submitted at the caller's line, is running.
#[track_caller]
pub fn hold(pool: &ThreadPoolExecutor) -> Held {
    let (held, task) = Held::task();
    pool.task().name("held").execute(task).unwrap();
    held.wait_until_started();
    held
}

/// What happened, in order. Clones share it.
#[derive(Clone)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone + Send + 'static> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    /// A task that adds `entry`.
    pub fn task(&self, entry: T) -> impl FnOnce() + Send + use<T> {
        let log = self.clone();
        move || log.push(entry)
    }

    pub fn entries(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let (started, mut pause) = (Instant::now(), Duration::from_micros(20));
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "never happened: {what}");
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(5));
    }
}

/// Why the task gave no value.
#[track_caller]
pub fn fate<T>(handle: TaskHandle<T>) -> JoinErrorKind {
    assert!(handle.wait_timeout(PATIENCE), "the handle never resolved");
    handle.join().err().expect("the task gives no value").kind()
}

/// Every accepted task is in exactly one place.
#[track_caller]
pub fn assert_balanced(pool: &ThreadPoolExecutor) {
    let stats = pool.stats();
    let placed = stats.completed + stats.dropped.total() + (stats.queued + stats.active) as u64;
    assert_eq!(stats.accepted, placed, "{stats:#?}");
}

#[must_use]
pub struct HangGuard(mpsc::Sender<()>);

/// Names this test and ends the process, unless the guard is dropped within twice `PATIENCE`.
///
/// Declare it first, so that it also covers the drop of the test's pools.
pub fn fail_if_hung() -> HangGuard {
    let (guard, dropped) = mpsc::channel();
    let test = thread::current();
    thread::spawn(move || {
        if dropped.recv_timeout(2 * PATIENCE) == Err(RecvTimeoutError::Timeout) {
            // `eprintln!` would be captured by the harness, and lost with it.
            let _ = writeln!(io::stderr(), "test {} hangs", test.name().unwrap_or_default());
            process::exit(1);
        }
    });
    HangGuard(guard)
}

/// Runs a closure as its destructor.
pub struct OnDrop(Option<Box<dyn FnOnce() + Send + Sync>>);

impl OnDrop {
    pub fn new(destructor: impl FnOnce() + Send + Sync + 'static) -> Self {
        Self(Some(Box::new(destructor)))
    }

    /// A task that does nothing but own this.
    pub fn in_task(self) -> impl FnOnce() + Send {
        move || drop(self)
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// Returns once `count` threads or futures wait for room.
#[track_caller]
pub fn until_blocked(pool: &ThreadPoolExecutor, count: usize) {
    eventually("submitters wait for room", || pool.stats().blocked_submitters == count);
}

/// Calls `call` with a clone of the pool, on a new thread.
pub fn from_thread<T: Send + 'static>(
    pool: &ThreadPoolExecutor,
    call: impl FnOnce(ThreadPoolExecutor) -> T + Send + 'static,
) -> thread::JoinHandle<T> {
    let pool = pool.clone();
    thread::spawn(move || call(pool))
}

/// Calls `call` with a clone of the pool, as one of its tasks.
#[track_caller]
pub fn from_task<T: Send + 'static>(
    pool: &ThreadPoolExecutor,
    call: impl FnOnce(ThreadPoolExecutor) -> T + Send + 'static,
) -> TaskHandle<T> {
    let own = pool.clone();
    pool.submit(move || call(own)).unwrap()
}

/// Polls the future once, to put it in the line.
#[track_caller]
pub fn waiting<F: Future>(future: F) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    assert!(future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    future
}

/// Returns once this many tasks have all run at the same time.
pub fn meet(pool: &ThreadPoolExecutor, tasks: usize) {
    let barrier = Arc::new(Barrier::new(tasks));
    let handles = Vec::from_iter((0..tasks).map(|_| {
        let barrier = barrier.clone();
        pool.submit(move || barrier.wait()).unwrap()
    }));
    handles.into_iter().for_each(|handle| _ = handle.join().unwrap());
}

/// The pool still runs a task, and then closes with every task accounted for.
#[track_caller]
pub fn assert_unharmed(pool: &ThreadPoolExecutor) {
    assert_eq!(pool.submit_timeout(|| 42, PATIENCE).unwrap().join().unwrap(), 42);
    pool.shutdown();
    assert!(pool.await_termination(PATIENCE));
    assert_eq!((pool.stats().active, pool.stats().queued), (0, 0));
    assert_balanced(pool);
}

/// Without the panic hook's report.
pub fn panic_quietly() {
    std::panic::resume_unwind(Box::new("on purpose"));
}
