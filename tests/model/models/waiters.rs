//! Submitters that wait for room, on a thread or in a future.

use crewpool::{RejectReason, RejectionPolicy, ThreadPoolExecutor};
use shuttle::future::block_on;

use crate::support::*;

fn blocking_pool(queue: usize) -> ThreadPoolExecutor {
    builder(1, 1, queue).rejection_policy(RejectionPolicy::Block).build().unwrap()
}

#[test]
fn every_blocked_submitter_gets_in() {
    check(|| {
        let (pool, runs) = (blocking_pool(any_of(&[0, 1, 2])), Runs::default());
        race(
            || (0..3).for_each(|_| pool.execute(runs.task()).unwrap()),
            || (0..2).for_each(|_| block_on(pool.execute_async(runs.task())).unwrap()),
        );
        assert_eq!((finish(&pool).completed, runs.count()), (5, 5));
    });
}

#[test]
fn a_freed_slot_goes_to_a_blocked_submitter_while_the_worker_is_busy() {
    check(|| {
        let pool = blocking_pool(2);
        let first = hold(&pool);
        let [(second, a), (third, b)] = [held_task(), held_task()];
        pool.execute(a).and(pool.execute(b)).unwrap();
        drop(first);
        pool.execute(|| ()).unwrap();
        // The third task is now in the backlog, where starting it needs no other lock.
        race(|| drop(second), || pool.execute(|| ()).unwrap());
        drop(third);
        assert_eq!(finish(&pool).completed, 5);
    });
}

#[test]
fn a_newcomer_does_not_overtake_a_blocked_submitter() {
    check(|| {
        let (pool, runs) = (blocking_pool(any_of(&[0, 1])), Runs::default());
        let held = hold(&pool);
        while pool.try_execute(|| ()).is_ok() {}
        let before = runs.clone();
        race(
            || pool.execute(runs.task()).unwrap(),
            || {
                come_to_rest();
                drop(held);
                pool.execute(move || assert_eq!(before.count(), 1)).unwrap();
            },
        );
        finish(&pool);
    });
}

#[test]
fn shutdown_releases_blocked_submitters() {
    check(|| {
        let pool = blocking_pool(0);
        let held = hold(&pool);
        let submit = || pool.execute(|| ()).unwrap_err().reason();
        let (reasons, ()) = race(|| race(submit, submit), || pool.shutdown());
        assert_eq!(reasons, (RejectReason::ShutDown, RejectReason::ShutDown));
        drop(held);
        assert_eq!(finish(&pool).completed, 1);
    });
}

#[test]
fn raising_max_or_capacity_releases_a_blocked_submitter() {
    check(|| {
        let pool = blocking_pool(0);
        let held = hold(&pool);
        race(
            || pool.execute(|| ()).unwrap(),
            || match maybe() {
                true => resize(&pool, 1, 2),
                false => pool.reconfigure(|config| config.queue_capacity = 1.into()).unwrap(),
            },
        );
        drop(held);
        assert_eq!(finish(&pool).completed, 2);
    });
}

#[test]
fn a_submit_that_times_out_is_refused_or_runs_but_not_both() {
    check(|| {
        let (pool, runs) = (blocking_pool(0), Runs::default());
        let held = hold(&pool);
        let (accepted, _) = race(
            || pool.execute_timeout(runs.task(), TICK).is_ok(),
            || {
                come_to_rest();
                race(|| drop(held), || advance(TICK))
            },
        );
        finish(&pool);
        assert_eq!(runs.count(), u64::from(accepted));
    });
}

#[test]
fn a_dropped_async_waiter_leaks_no_room_and_passes_on_its_turn() {
    check(|| {
        let (pool, runs) = (blocking_pool(0), Runs::default());
        let held = hold(&pool);
        let mut abandoned = Box::pin(pool.execute_async(runs.task()));
        assert!(poll_once(abandoned.as_mut()).is_pending());
        race(|| pool.execute(|| ()).unwrap(), || race(|| drop(held), || drop(abandoned)));
        come_to_rest();
        assert_eq!(pool.stats().completed, 2 + runs.count());
        assert_all_room_is_free(&pool, 1);
        finish(&pool);
    });
}

#[test]
fn a_waiter_dropped_before_its_task_starts_never_runs() {
    check(|| {
        let (pool, runs) = (blocking_pool(1), Runs::default());
        let held = hold(&pool);
        let queued = pool.submit(|| ()).unwrap();
        let mut abandoned = Box::pin(pool.execute_async(runs.task()));
        assert!(poll_once(abandoned.as_mut()).is_pending());
        race(|| queued.cancel(), || drop(abandoned));
        drop(held);
        assert_eq!((finish(&pool).completed, runs.count()), (1, 0));
    });
}

#[test]
fn run_is_woken_for_its_result_whatever_becomes_of_its_task() {
    check(|| {
        let (pool, runs) = (blocking_pool(any_of(&[0, 1, 2])), Runs::default());
        let run = || block_on(pool.task().start_deadline(TICK).run(runs.task())).is_ok();
        let meddle = || match any_of(&[0, 1, 2]) {
            0 => drop(pool.shutdown_now()),
            1 => advance(TICK),
            _ => {}
        };
        let ((first, second), ()) = race(|| race(run, || [run(), run()]), meddle);
        finish(&pool);
        assert_eq!(runs.count(), second.into_iter().chain([first]).map(u64::from).sum());
    });
}
