//! A task that is asked to stop does not go on waiting for a pool.

use std::sync::mpsc;
use std::thread;

use crewpool::RejectionPolicy::Block;
use crewpool::{Rejected, TaskHandle, ThreadPoolExecutor};

use crate::child::{alone, each_alone, pairs};
use crate::fixtures::{A_WHILE, FOREVER, Gate};
use crate::support::*;

#[derive(Clone, Copy, Debug)]
enum Stop {
    Cancel,
    DropTheHandle,
    ShutdownNow,
    CloseAtItsLimit,
}

const STOPS: [Stop; 4] =
    [Stop::Cancel, Stop::DropTheHandle, Stop::ShutdownNow, Stop::CloseAtItsLimit];

impl Stop {
    /// Runs `wait` as a task, stops it while it waits, and returns what it returned.
    fn during<T: Send + 'static>(
        self,
        pool: &ThreadPoolExecutor,
        wait: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let ((start, started), (end, ended)) = (mpsc::channel(), mpsc::channel());
        let task = move || {
            start.send(()).unwrap();
            end.send(wait()).unwrap();
        };
        let handle = pool.task().cancel_on_drop().submit(task).unwrap();
        started.recv().unwrap();
        assert!(!handle.wait_timeout(5 * MOMENT), "the wait ended by itself");
        match self {
            Self::Cancel => assert!(!handle.cancel()),
            Self::DropTheHandle => drop(handle),
            Self::ShutdownNow => drop(pool.shutdown_now()),
            Self::CloseAtItsLimit => drop(pool.close()),
        }
        ended.recv_timeout(PATIENCE).expect("the wait ends")
    }
}

fn two_threads(name: &str) -> ThreadPoolExecutor {
    one_thread(name, 4).max_threads(2).await_termination_timeout(MOMENT).build().unwrap()
}

fn running(pool: &ThreadPoolExecutor) -> (Held, TaskHandle<()>) {
    let (held, task) = Held::task();
    let handle = pool.task().key(1).submit(task).unwrap();
    held.wait_until_started();
    (held, handle)
}

#[test]
fn a_join_ends_as_interrupted() {
    let targets = ["running here", "running elsewhere", "queued elsewhere"];
    each_alone(pairs(&STOPS, &targets), |(stop, target)| {
        let (pool, other) = (two_threads("test"), two_threads("other"));
        let (held, mut handle) = running(if target == "running here" { &pool } else { &other });
        if target == "queued elsewhere" {
            handle = other.task().key(1).submit(|| ()).unwrap();
        }
        let error = stop.during(&pool, || handle.join()).unwrap_err();
        assert_eq!(format!("{:?}", error.kind()), "Interrupted");
        drop(held);
        assert_unharmed(&other);
        assert_eq!(other.stats().dropped.total(), 0, "the joined task is left alone");
    });
}

#[test]
fn a_timed_wait_for_a_result_ends_early() {
    each_alone(STOPS, |stop| {
        let (pool, other) = (two_threads("test"), two_threads("other"));
        let (_held, handle) = running(&other);
        assert!(!stop.during(&pool, move || handle.wait_timeout(FOREVER)));
    });
}

#[test]
fn a_wait_for_room_is_refused_as_interrupted_and_gives_the_task_back() {
    let calls = ["execute", "submit", "execute_timeout", "submit_timeout"];
    each_alone(pairs(&STOPS, &calls), |(stop, call)| {
        let (pool, log) = (two_threads("test"), Log::new());
        let full = one_thread("full", 0).rejection_policy(Block).build().unwrap();
        let (held, target, task) = (hold(&full), full.clone(), log.task("ran"));
        let submit = move || match call {
            "execute" => target.execute(task),
            "submit" => target.submit(task).map(drop),
            "execute_timeout" => target.execute_timeout(task, FOREVER),
            _ => target.submit_timeout(task, FOREVER).map(drop),
        };
        let rejected: Rejected = stop.during(&pool, submit).unwrap_err();
        assert_eq!(format!("{:?}", rejected.reason()), "Interrupted");
        assert_eq!(full.stats().blocked_submitters, 0);
        rejected.into_task().run();
        drop(held);
        assert_unharmed(&full);
        assert_eq!(log.entries(), ["ran"]);
    });
}

#[test]
fn a_task_that_is_already_cancelled_gets_finished_results_and_starts_no_wait() {
    alone(|| {
        let (pool, other) = (two_threads("test"), two_threads("other"));
        let ((_held, unfinished), finished) = (running(&other), other.submit(|| 42).unwrap());
        assert!(finished.wait_timeout(PATIENCE));
        let (finished, unfinished) = Stop::Cancel.during(&pool, || {
            crewpool::sleep(FOREVER).unwrap_err();
            (finished.join(), unfinished.join())
        });
        assert_eq!(finished.unwrap(), 42);
        assert_eq!(format!("{:?}", unfinished.unwrap_err().kind()), "Interrupted");
    });
}

#[test]
fn a_graceful_shutdown_interrupts_no_join() {
    alone(|| {
        let (pool, other, gate) = (two_threads("test"), two_threads("other"), Gate::closed());
        let child = other.submit(gate.passing()).unwrap();
        let parent = pool.submit(|| child.join()).unwrap();
        pool.shutdown();
        thread::sleep(A_WHILE);
        gate.open();
        parent.join().unwrap().unwrap();
    });
}
