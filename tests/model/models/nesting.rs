//! Tasks and destructors that call back into their own pool.

use crewpool::{JoinErrorKind, RejectionPolicy, ThreadPoolExecutor};

use crate::support::*;

/// Counts the tasks of a chain in which each submits the next and joins it.
fn chain(pool: &ThreadPoolExecutor, length: u32) -> u32 {
    let inner = pool.clone();
    let rest = move || if length > 1 { chain(&inner, length - 1) } else { 0 };
    1 + outcome(pool.submit(rest).unwrap()).unwrap()
}

#[test]
fn workers_that_submit_and_join_on_their_own_pool_finish() {
    check(|| {
        let pool = builder(1, any_of(&[1, 2]), any_of(&[0, 1, 4]));
        let pool = pool.rejection_policy(RejectionPolicy::Block).build().unwrap();
        assert_eq!(race(|| chain(&pool, 3), || chain(&pool, 2)), (3, 2));
        let stats = finish(&pool);
        assert_eq!(stats.completed + stats.rejected.ran_on_caller(), 5);
    });
}

#[test]
fn a_join_held_up_by_a_pause_goes_on_at_resume() {
    check(|| {
        let pool = builder(1, 1, any_of(&[0, 2])).rejection_policy(RejectionPolicy::Block);
        let pool = pool.build().unwrap();
        let (length, ()) = race(
            || chain(&pool, 2),
            || {
                pool.pause();
                pool.resume();
            },
        );
        assert_eq!(length, 2);
        finish(&pool);
    });
}

#[test]
fn joins_that_cross_on_two_keys_end_in_an_error_and_not_a_hang() {
    check(|| {
        let pool = pool(2, 2, 4);
        let handles: Vec<_> = meeting(2)
            .zip([("a", "b"), ("b", "a")])
            .map(|(meet, (own, other))| {
                let inner = pool.clone();
                let task = move || {
                    meet();
                    outcome(inner.task().key(other).submit(|| ()).unwrap())
                };
                pool.task().key(own).submit(task).unwrap()
            })
            .collect();
        let join_all = || handles.into_iter().map(|handle| outcome(handle).unwrap()).collect();
        let ends: Vec<_> = with_monitor(|| pool.upkeep(), join_all);
        assert!(ends.contains(&Err(JoinErrorKind::WouldDeadlock)), "{ends:?}");
        assert_eq!(finish(&pool).completed, 4);
    });
}

#[test]
fn a_caller_that_holds_a_key_and_a_worker_that_needs_it_do_not_wait_for_each_other() {
    check(|| {
        let pool = builder(1, 1, 1).rejection_policy(RejectionPolicy::CallerRuns).build().unwrap();
        let ((held, wait), inner) = (held_task(), pool.clone());
        let needs_key = move || {
            wait();
            inner.task().key("key").execute(|| ()).is_ok()
        };
        let on_worker = pool.submit(needs_key).unwrap();
        let queued = pool.submit(|| ()).unwrap();
        let joins_queued = move || {
            drop(held);
            outcome(queued).is_ok()
        };
        let submit = || pool.task().key("key").submit(joins_queued).unwrap();
        let on_caller = with_monitor(|| pool.upkeep(), submit);
        let went_on = [on_worker, on_caller].map(|handle| outcome(handle).unwrap());
        assert!(went_on.contains(&true), "one error is enough to break the cycle");
        finish(&pool);
    });
}

#[test]
fn a_destructor_may_submit_to_the_pool_that_drops_it() {
    check(|| {
        let (pool, runs) = (pool(1, 1, 4), Runs::default());
        let (inner, counted) = (pool.clone(), runs.clone());
        let captured = OnDrop(move || inner.execute(counted.task()).unwrap());
        pool.execute(|| ()).unwrap();
        let handle = pool.task().start_deadline(TICK).submit(move || drop(captured)).unwrap();
        race(|| advance(TICK), || handle.cancel());
        finish(&pool);
        assert_eq!(runs.count(), 1);
    });
}

#[test]
fn a_destructor_that_submits_does_not_end_its_workers_wait() {
    check(|| {
        let (pool, (held, wait)) = (pool(1, 1, 4), held_task());
        let inner = pool.clone();
        let outer = pool.submit(move || {
            let joined = inner.submit(|| 42).unwrap();
            wait();
            outcome(joined)
        });
        come_to_rest();
        pool.pause();
        let inner = pool.clone();
        let captured = OnDrop(move || inner.task().key("key").execute(|| ()).unwrap());
        pool.task().start_deadline(TICK).execute(move || drop(captured)).unwrap();
        // That task may expire just as the worker begins to wait.
        race(|| drop(held), || advance(TICK));
        come_to_rest();
        pool.resume();
        assert_eq!(outcome(outer.unwrap()), Ok(Ok(42)));
        finish(&pool);
    });
}
