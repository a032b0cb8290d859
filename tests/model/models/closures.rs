//! Who owns the closure of a task that never ran, and what termination waits for besides workers.

use crewpool::JoinErrorKind::Expired;
use crewpool::RejectionPolicy::{Block, CallerRuns, DiscardOldest};
use crewpool::ThreadPoolExecutor;
use shuttle::thread;

use crate::support::*;

/// A task that calls `on_drop` when its closure is dropped, whether it has run or not.
fn owning(on_drop: impl FnMut() + Send) -> impl FnOnce() + Send {
    let captured = OnDrop(on_drop);
    move || drop(captured)
}

/// A task whose destructor does not return until the `Hold` is dropped.
fn slow_to_drop() -> (Hold, impl FnOnce() + Send) {
    let (held, wait) = held_task();
    let mut wait = Some(wait);
    (held, owning(move || wait.take().unwrap()()))
}

/// Checks that the pool terminates once `held` is dropped, and no sooner.
#[track_caller]
fn assert_termination_waits_for(pool: &ThreadPoolExecutor, held: Hold) {
    come_to_rest();
    assert!(!pool.is_terminated());
    drop(held);
    come_to_rest();
    assert!(pool.is_terminated());
}

#[test]
fn a_closure_is_dropped_once_before_termination_whatever_ends_its_task() {
    check(|| {
        let pool = builder(1, 1, 1).rejection_policy(DiscardOldest).build().unwrap();
        let (held, drops) = (hold(&pool), Runs::default());
        let counted = drops.clone();
        let task = owning(move || {
            (0..8).for_each(|_| dawdle());
            counted.add();
        });
        let handle = pool.task().start_deadline(TICK).submit(task).unwrap();
        let end_it = || match any_of(&["cancel", "expire", "evict"]) {
            "cancel" => _ = handle.cancel(),
            "expire" => advance(TICK),
            _ => _ = pool.execute(|| ()),
        };
        let terminate = || {
            (0..any_of(&[0, 10])).for_each(|_| dawdle());
            let unstarted = if maybe() { pool.shutdown_now() } else { Vec::new() };
            pool.shutdown();
            drop((held, unstarted));
            assert!(pool.is_terminated() || pool.await_termination(TICK * 100));
            drops.count()
        };
        assert_eq!(race(|| race(end_it, end_it), terminate).1, 1);
        assert!(handle.is_finished());
        finish(&pool);
        assert_eq!(drops.count(), 1);
    });
}

#[test]
fn termination_waits_for_the_destructor_of_a_closure_that_never_ran() {
    check(|| {
        let pool = builder(1, 1, 1).rejection_policy(DiscardOldest).build().unwrap();
        let (running, (dropping, task)) = (hold(&pool), slow_to_drop());
        let handle = pool.task().start_deadline(TICK).submit(task).unwrap();
        let end_it = || match any_of(&["cancel", "expire", "evict"]) {
            "cancel" => assert!(handle.cancel()),
            "expire" => advance(TICK),
            _ => pool.execute(|| ()).unwrap(),
        };
        race(end_it, || {
            assert!(handle.wait_timeout(TICK * 100), "the handle does not wait for the destructor");
            race(|| drop(running), || pool.shutdown());
            assert_termination_waits_for(&pool, dropping);
        });
        assert_eq!(finish(&pool).dropped.total(), 1);
    });
}

#[test]
fn a_bounded_call_never_drops_another_tasks_closure() {
    check(|| {
        let pool = builder(1, 1, 1).rejection_policy(any_of(&[Block, DiscardOldest]));
        let (pool, drops) = (pool.build().unwrap(), Runs::default());
        let (held, caller, counted) = (hold(&pool), thread::current().id(), drops.clone());
        let task = owning(move || {
            assert_ne!(thread::current().id(), caller);
            counted.add();
        });
        let handle = pool.task().start_deadline(TICK).submit(task).unwrap();
        // Any of these may be the first to find that the task has expired.
        let call = || match any_of(&["try", "timed", "upkeep"]) {
            "try" => _ = pool.try_execute(|| ()),
            "timed" => _ = pool.execute_timeout(|| (), TICK * 100),
            _ => pool.upkeep(),
        };
        race(|| advance(TICK), call);
        assert_eq!(outcome(handle), Err(Expired));
        drop(held);
        finish(&pool);
        assert_eq!(drops.count(), 1);
    });
}

#[test]
fn a_stuck_destructor_holds_up_no_deadline_and_no_worker() {
    check(|| {
        let pool = builder(1, 1, any_of(&[1, 2])).rejection_policy(Block).build().unwrap();
        let (running, (dropping, task)) = (hold(&pool), slow_to_drop());
        let first = pool.task().start_deadline(TICK).submit(task).unwrap();
        advance(TICK);
        assert_eq!(outcome(first), Err(Expired));
        let drops = Runs::default();
        let counted = drops.clone();
        let second = pool.task().start_deadline(TICK).submit(owning(move || counted.add()));
        race(|| advance(TICK), || pool.upkeep());
        drop(running);
        assert_eq!(outcome(second.unwrap()), Err(Expired));
        assert_eq!(outcome(pool.submit(|| 42).unwrap()), Ok(42));
        drop(dropping);
        come_to_rest();
        assert_eq!(drops.count(), 1);
        finish(&pool);
    });
}

#[test]
fn an_expired_closure_is_not_lost_to_a_cleanup_thread_that_is_leaving() {
    check(|| {
        let (pool, drops) = (pool(1, 1, 2), Runs::default());
        let held = hold(&pool);
        for expired in 1..=2 {
            let counted = drops.clone();
            pool.task().start_deadline(TICK).execute(owning(move || counted.add())).unwrap();
            // The longer time makes the thread that dropped the first closure give up.
            advance(any_of(&[TICK, TICK * 60]));
            come_to_rest();
            assert_eq!(drops.count(), expired);
            advance(any_of(&[TICK, TICK * 60]));
        }
        drop(held);
        finish(&pool);
    });
}

#[test]
fn a_destructor_may_wait_for_the_termination_that_waits_for_it() {
    check(|| {
        let (pool, drops) = (pool(1, 1, 2), Runs::default());
        let (held, inner, counted) = (hold(&pool), pool.clone(), drops.clone());
        let task = owning(move || {
            assert!(!inner.close().terminated);
            counted.add();
        });
        let handle = pool.task().start_deadline(TICK).submit(task).unwrap();
        race(|| drop(held), || if maybe() { advance(TICK) } else { _ = handle.cancel() });
        finish(&pool);
        assert_eq!(drops.count(), 1);
    });
}

#[test]
fn termination_waits_for_a_task_that_runs_on_its_submitter() {
    check(|| {
        let pool = builder(1, 1, 0).rejection_policy(CallerRuns).build().unwrap();
        let (on_worker, (on_caller, wait)) = (hold(&pool), held_task());
        let (started, has_started) = held_task();
        race(
            || pool.execute(move || (drop(started), wait()).1).unwrap(),
            || {
                has_started();
                race(|| drop(on_worker), || pool.shutdown());
                assert_termination_waits_for(&pool, on_caller);
            },
        );
        assert_eq!(finish(&pool).rejected.ran_on_caller(), 1);
    });
}
