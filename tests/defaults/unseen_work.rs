//! Work that runs on a submitter is accounted for, and so is a worker that could not get ready.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};

use crewpool::RejectionPolicy::CallerRuns;
use crewpool::{ExecutorBuilder, RunningTask, ThreadPoolExecutor};

use crate::child::{alone, each_alone};
use crate::fixtures::{A_WHILE, LogPipe};
use crate::support::*;

const CALLS: [&str; 3] = ["execute", "submit", "keyed"];

/// A pool whose only work is a task named `overflow`, which its submitter runs until it is released.
fn running_on_a_caller(
    pool: ExecutorBuilder,
    call: &'static str,
) -> (ThreadPoolExecutor, Held, JoinHandle<()>) {
    let pool = pool.rejection_policy(CallerRuns).build().unwrap();
    let (worker, (overflow, task)) = (hold(&pool), Held::task());
    let caller = from_thread(&pool, move |pool| {
        let named = pool.task().name("overflow");
        match call {
            "execute" => named.execute(task).unwrap(),
            "submit" => named.submit(task).unwrap().join().unwrap(),
            _ => named.key(1).execute(task).unwrap(),
        }
    });
    overflow.wait_until_started();
    drop(worker);
    eventually("the worker's task ends", || pool.stats().completed == 1);
    (pool, overflow, caller)
}

fn names(tasks: &[RunningTask]) -> Vec<&str> {
    tasks.iter().filter_map(|task| task.name.as_deref()).collect()
}

#[test]
fn a_task_on_its_caller_is_listed_and_can_be_stuck() {
    each_alone(CALLS, |call| {
        let log = LogPipe::install();
        let pool = sized(1, 1, 0).stuck_task_threshold(MOMENT);
        let (pool, overflow, caller) = running_on_a_caller(pool, call);
        assert_eq!(names(&pool.running_tasks()), ["overflow"]);
        log.until_line(&["overflow", "stuck_task_threshold"]);
        assert_eq!(pool.stats().stuck, 1);
        assert!(pool.stats().longest_running >= MOMENT);
        drop(overflow);
        caller.join().unwrap();
        assert_eq!((pool.running_tasks().len(), pool.stats().stuck), (0, 0));
    });
}

#[test]
fn close_waits_for_a_task_on_its_caller() {
    each_alone(CALLS, |call| {
        let (pool, overflow, _) = running_on_a_caller(sized(1, 1, 0), call);
        let closing = from_thread(&pool, |pool| pool.close());
        eventually("the pool shuts down", || pool.is_shutdown());
        assert!(!pool.await_termination(A_WHILE), "terminated while the task runs");
        assert!(!closing.is_finished());
        drop(overflow);
        assert!(closing.join().unwrap().terminated);
    });
}

#[test]
fn at_its_limit_close_names_a_task_on_its_caller() {
    each_alone(CALLS, |call| {
        let pool = sized(1, 1, 0).await_termination_timeout(A_WHILE);
        let (pool, _overflow, _) = running_on_a_caller(pool, call);
        let report = pool.close();
        assert!(!report.terminated, "{report}");
        assert_eq!(names(&report.still_running), ["overflow"]);
    });
}

#[test]
fn a_thread_whose_start_hook_panics_is_a_failed_spawn_and_runs_no_task() {
    static STARTS: AtomicUsize = AtomicUsize::new(0);
    thread_local! {
        static IS_READY: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
    }
    each_alone(["first task", "keyed", "prestart", "spare"], |thread_for| {
        let failing = usize::from(thread_for == "spare");
        let pool = sized(1, 1, 4).prestart(thread_for == "prestart").on_thread_start(move || {
            if STARTS.fetch_add(1, SeqCst) == failing {
                panic_quietly();
            }
            IS_READY.set(true);
        });
        let (pool, is_ready) = (pool.build().unwrap(), || IS_READY.get());
        let handle = match thread_for {
            "keyed" => pool.task().key(1).submit(is_ready).unwrap(),
            "spare" => from_task(&pool, move |pool| pool.submit(is_ready).unwrap().join().unwrap()),
            _ => pool.submit(is_ready).unwrap(),
        };
        assert!(handle.join().unwrap(), "the task ran on a thread whose hook had failed");
        assert_eq!(pool.stats().spawn_failures, 1);
        assert_unharmed(&pool);
    });
}

#[test]
fn a_join_whose_spare_never_starts_ends_in_an_error() {
    static STARTS: AtomicUsize = AtomicUsize::new(0);
    alone(|| {
        let pool = sized(1, 1, 4).on_thread_start(|| {
            if STARTS.fetch_add(1, SeqCst) > 0 {
                panic_quietly();
            }
        });
        let pool = pool.build().unwrap();
        let joined = from_task(&pool, |pool| pool.submit(|| ()).unwrap().join());
        let error = joined.join().unwrap().unwrap_err();
        assert_eq!(error.kind(), crewpool::JoinErrorKind::WouldDeadlock);
        assert!(pool.stats().spawn_failures >= 2, "the spawn was tried again first");
        assert_unharmed(&pool);
    });
}

#[test]
fn while_the_start_hook_always_panics_tasks_wait_and_close_hands_them_back() {
    alone(|| {
        let log = LogPipe::install();
        let pool = sized(1, 1, 4).on_thread_start(panic_quietly).await_termination_timeout(MOMENT);
        let pool = pool.build().unwrap();
        let handle = pool.submit(thread::current).unwrap();
        assert!(!handle.wait_timeout(A_WHILE), "the task ran");
        log.until_line(&["could not start a thread"]);
        let failures = pool.stats().spawn_failures;
        assert!((1..1_000).contains(&failures), "{failures} tries");
        assert_eq!(pool.close().unstarted.len(), 1);
    });
}
