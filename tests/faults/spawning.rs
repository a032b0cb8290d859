//! Thread factories that fail.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::{io, iter};

use crewpool::{
    ExecutorBuilder, JoinErrorKind, RejectReason, RejectionPolicy, ThreadPoolExecutor, WorkerThread,
};
use futures_lite::future::block_on;

use crate::support::*;

type Failure = fn(WorkerThread) -> io::Result<JoinHandle<()>>;

const REFUSES: Failure = |_| Err(io::Error::other("no threads today"));
const PANICS: Failure = |worker| {
    panic_quietly();
    worker.spawn()
};
const FORGETS_THE_WORKER: Failure = |_| thread::Builder::new().spawn(|| ());
const FAILURES: [Failure; 3] = [REFUSES, PANICS, FORGETS_THE_WORKER];
/// Whether the submitter learns of these two depends on who is quicker.
const DIES_ON_ITS_THREAD: Failure = |worker| {
    thread::Builder::new().spawn(move || {
        let _unrun = worker;
        panic_quietly();
    })
};
const DISOWNS_ITS_THREAD: Failure = |worker| worker.spawn().and(Err(io::ErrorKind::Other.into()));

/// A pool whose next spawns fail, as many as `fail` was last told.
struct Flaky {
    pool: ThreadPoolExecutor,
    failures_left: Arc<AtomicUsize>,
}

impl Flaky {
    fn new(builder: ExecutorBuilder, failure: Failure) -> Self {
        let failures_left = Arc::new(AtomicUsize::new(0));
        let left = failures_left.clone();
        let builder = builder.thread_factory(move |worker| {
            let fails = left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_ok();
            if fails { failure(worker) } else { worker.spawn() }
        });
        Self { pool: builder.build().unwrap(), failures_left }
    }

    fn fail(&self, spawns: usize) -> &ThreadPoolExecutor {
        self.failures_left.store(spawns, SeqCst);
        &self.pool
    }

    /// Accepts a task while paused, and then finds that no thread will start for it.
    fn strand<T: Send + 'static>(&self, task: fn() -> T) -> crewpool::TaskHandle<T> {
        self.pool.pause();
        let handle = self.pool.submit(task).unwrap();
        self.fail(usize::MAX).resume();
        assert!(self.pool.stats().spawn_failures > 0 && !handle.is_finished());
        handle
    }
}

#[test]
fn a_failed_thread_spawn_strands_no_task_and_does_not_lower_the_limit() {
    let _guard = fail_if_hung();
    for failure in FAILURES {
        let flaky = Flaky::new(sized(3, 3, 8), failure);
        let stranded = flaky.strand(|| 42);
        // Nothing is submitted from here on: the pool must try again by itself.
        flaky.fail(0);
        assert_eq!(stranded.join().unwrap(), 42);
        meet(&flaky.pool, 3);
        assert_eq!(flaky.pool.stats().threads_started, 3);
        assert_unharmed(&flaky.pool);
    }
}

#[test]
fn with_no_thread_at_all_every_policy_gives_the_task_back_with_the_cause() {
    let _guard = fail_if_hung();
    for (policy, failure) in POLICIES.into_iter().flat_map(|one| iter::repeat(one).zip(FAILURES)) {
        let flaky = Flaky::new(sized(0, 2, 8).rejection_policy(policy), failure);
        let (pool, log) = (flaky.fail(1), Log::new());
        let rejected = pool.task().key(1).submit(log.task(())).unwrap_err();
        assert_eq!(rejected.reason(), RejectReason::SpawnFailed);
        let cause = rejected.source().unwrap().to_string();
        assert!(cause == "no threads today" || cause.contains("thread factory"), "{cause}");
        rejected.into_task().run();
        pool.task().key(1).submit(log.task(())).unwrap().join().unwrap();

        let stats = pool.stats();
        assert_eq!((log.entries().len(), stats.accepted, stats.completed), (2, 1, 1));
        assert_eq!(
            (stats.rejected.total(), stats.spawn_failures, stats.threads_started),
            (1, 1, 1)
        );
        assert_unharmed(pool);
    }
}

#[test]
fn with_a_thread_the_task_is_queued_and_after_that_goes_to_the_policy() {
    let _guard = fail_if_hung();
    let flaky = Flaky::new(sized(2, 4, 1), REFUSES);
    let held = hold(&flaky.pool);
    let pool = flaky.fail(usize::MAX);
    let queued = pool.submit(|| ()).unwrap();
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::SpawnFailed);
    pool.reconfigure(|config| config.rejection_policy = RejectionPolicy::CallerRuns).unwrap();
    assert!(pool.submit(|| ()).unwrap().is_finished());
    pool.reconfigure(|config| config.rejection_policy = RejectionPolicy::Block).unwrap();
    let blocked = from_thread(pool, |pool| pool.submit(|| ()));
    let awaited = pool.submit_async(|| ());
    drop(held);
    queued.join().unwrap();
    blocked.join().unwrap().unwrap().join().unwrap();
    block_on(awaited).unwrap().join().unwrap();
    assert_unharmed(pool);
}

#[test]
fn a_factory_that_misreports_runs_the_task_once_or_gives_it_back() {
    let _guard = fail_if_hung();
    for failure in [DIES_ON_ITS_THREAD, DISOWNS_ITS_THREAD].repeat(20) {
        let (flaky, log) = (Flaky::new(sized(2, 2, 8), failure), Log::new());
        if let Err(rejected) = flaky.fail(1).execute(log.task(())) {
            rejected.into_task().run();
        }
        assert_unharmed(&flaky.pool);
        assert_eq!(log.entries().len(), 1);
    }
}

#[test]
fn with_no_thread_to_be_had_close_runs_the_queue_itself() {
    let _guard = fail_if_hung();
    let flaky = Flaky::new(sized(1, 1, 8), REFUSES);
    let stranded = flaky.strand(|| thread::current().id());
    let report = flaky.pool.close();
    assert_eq!((report.terminated, report.completed), (true, 1));
    assert_eq!(stranded.join().unwrap(), thread::current().id());
}

#[test]
fn with_no_thread_to_be_had_a_timed_close_hands_the_queue_back() {
    let _guard = fail_if_hung();
    let flaky = Flaky::new(sized(1, 1, 8).await_termination_timeout(MOMENT), REFUSES);
    let stranded = flaky.strand(|| ());
    assert_eq!(flaky.pool.close().unstarted.len(), 1);
    assert_eq!(fate(stranded), JoinErrorKind::ShutDown);
    assert!(flaky.pool.await_termination(PATIENCE));
}

#[test]
fn no_task_is_lost_while_every_other_spawn_fails() {
    let _guard = fail_if_hung();
    for policy in POLICIES {
        let spawns = AtomicUsize::new(0);
        let builder = sized(0, 4, 1).keep_alive(Default::default()).rejection_policy(policy);
        let builder = builder.thread_factory(move |worker| match spawns.fetch_add(1, SeqCst) % 6 {
            n @ (0 | 2 | 4) => FAILURES[n / 2](worker),
            _ => worker.spawn(),
        });
        let (pool, log) = (builder.build().unwrap(), Log::new());
        let producers = [(); 3].map(|()| {
            let log = log.clone();
            from_thread(&pool, move |pool| {
                Vec::from_iter((0..50).filter_map(|_| pool.submit(log.task(())).ok()))
            })
        });
        let handles = Vec::from_iter(producers.into_iter().flat_map(|one| one.join().unwrap()));
        assert!(pool.close().terminated);
        let values = handles.into_iter().filter_map(|handle| handle.join().ok()).count();
        assert_eq!(log.entries().len(), values, "{policy}");
        assert_balanced(&pool);
    }
}
