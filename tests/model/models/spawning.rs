//! Threads that fail to start.

use std::io;

use crewpool::{ExecutorBuilder, JoinErrorKind, RejectionPolicy, ThreadPoolExecutor};

use crate::support::*;

#[derive(Clone, Copy, Debug)]
enum Failure {
    Refuses,
    /// The factory reports success, but its thread ends without running the worker.
    Deserts,
    /// The factory reports an error, but has started the worker.
    Misreports,
}

/// The spawns with these numbers, counted from 0, fail.
pub fn failing(builder: ExecutorBuilder, numbers: std::ops::Range<u64>) -> ThreadPoolExecutor {
    let spawns = Runs::default();
    let failure = any_of(&[Failure::Refuses, Failure::Deserts, Failure::Misreports]);
    let builder = builder.thread_factory(move |worker| {
        let fails = numbers.contains(&spawns.count());
        spawns.add();
        match failure {
            _ if !fails => return worker.spawn(),
            Failure::Deserts => return Ok(shuttle::thread::spawn(move || drop(worker))),
            Failure::Misreports => drop(worker.spawn()),
            Failure::Refuses => {}
        }
        Err(io::Error::other("no thread"))
    });
    builder.build().unwrap()
}

/// Two ticks of the monitor thread, which outlast any model's failures.
pub fn retry(pool: &ThreadPoolExecutor) {
    for _ in 0..2 {
        come_to_rest();
        pool.upkeep();
    }
}

#[test]
fn a_failed_spawn_strands_no_task() {
    check(|| {
        let policy = any_of(&[RejectionPolicy::Abort, RejectionPolicy::Block]);
        let pool = builder(any_of(&[0, 1, 2]), 2, any_of(&[0, 2])).rejection_policy(policy);
        let (pool, runs) = (failing(pool, 0..any_of(&[1, 2])), Runs::default());
        let submit = || u64::from(pool.execute(runs.task()).is_ok());
        let ((first, second), ()) = race(|| race(submit, submit), || retry(&pool));
        assert_eq!((finish(&pool).accepted, runs.count()), (first + second, first + second));
    });
}

#[test]
fn a_failed_spawn_does_not_lower_the_limit() {
    check(|| {
        let pool = failing(builder(any_of(&[0, 2]), 2, 0), 0..1);
        _ = race(|| pool.execute(|| ()), || pool.execute(|| ()));
        retry(&pool);
        assert_all_room_is_free(&pool, 2);
        finish(&pool);
    });
}

#[test]
fn a_task_whose_thread_failed_to_start_does_not_wait_behind_another() {
    check(|| {
        let (pool, runs) = (failing(builder(1, 2, 0), 1..2), Runs::default());
        let held = hold(&pool);
        let accepted = pool.execute(runs.task()).is_ok();
        retry(&pool);
        come_to_rest();
        assert_eq!(runs.count(), u64::from(accepted));
        drop(held);
        finish(&pool);
    });
}

#[test]
fn a_join_for_which_no_thread_can_start_ends_and_its_task_still_runs() {
    check(|| {
        let (pool, runs) = (failing(builder(1, 2, 0), 1..u64::MAX), Runs::default());
        let (inner, child) = (pool.clone(), runs.task());
        let outer = pool.submit(move || inner.submit(child).ok().map(outcome)).unwrap();
        let joined = with_monitor(|| pool.upkeep(), || outcome(outer).unwrap());
        assert!(matches!(joined, None | Some(Ok(()) | Err(JoinErrorKind::WouldDeadlock))));
        finish(&pool);
        assert_eq!(runs.count(), u64::from(joined.is_some()));
    });
}

#[test]
fn close_runs_the_queue_itself_when_no_thread_can_start() {
    check(|| {
        let (pool, runs) = (failing(builder(1, 1, 2), 0..u64::MAX), Runs::default());
        pool.pause();
        (0..2).for_each(|_| pool.execute(runs.task()).unwrap());
        let (report, ()) = race(
            || pool.close(),
            || {
                come_to_rest();
                while !pool.is_terminated() {
                    advance(TICK);
                    come_to_rest();
                }
            },
        );
        assert_eq!((report.terminated, runs.count()), (true, 2));
    });
}
