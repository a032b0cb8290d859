//! Pause, priorities, keys and deadlines: the tasks that may not start yet, or any more.

use crewpool::{JoinErrorKind, Priority, RejectionPolicy};

use crate::support::*;

#[test]
fn a_paused_pool_starts_nothing_and_resume_starts_everything() {
    check(|| {
        let pool = builder(2, 2, 4).prestart(maybe()).allow_core_timeout(true).build().unwrap();
        pool.pause();
        meeting(2).for_each(|task| pool.execute(task).unwrap());
        come_to_rest();
        assert_eq!((pool.stats().active, pool.stats().queued), (0, 2));
        race(|| advance(TICK), || pool.resume());
        assert_eq!(finish(&pool).completed, 2);
    });
}

#[test]
fn a_task_accepted_for_an_idle_worker_gets_one_even_if_that_retires_in_a_pause() {
    check(|| {
        let pool = pool(1, 2, 0);
        meeting(2).for_each(|task| pool.execute(task).unwrap());
        come_to_rest();
        meeting(2).for_each(|task| pool.execute(task).unwrap());
        pool.pause();
        race(|| advance(TICK), || pool.resume());
        assert_eq!(finish(&pool).completed, 4);
    });
}

#[test]
fn no_queued_task_starts_once_pause_has_returned() {
    check(|| {
        let pool = pool(1, 1, 4);
        let held = hold(&pool);
        (0..3).for_each(|_| pool.execute(dawdle).unwrap());
        drop(held);
        pool.pause();
        let queued = pool.stats().queued;
        come_to_rest();
        assert_eq!(pool.stats().queued, queued);
        if maybe() {
            pool.resume()
        } else {
            pool.shutdown()
        }
        assert_eq!(finish(&pool).completed, 4);
    });
}

#[test]
fn no_lower_task_starts_once_a_higher_one_has_been_accepted() {
    check(|| {
        let (pool, runs) = (pool(1, 1, 8), Runs::default());
        let (lower, higher) =
            any_of(&[(Priority::Low, Priority::Normal), (Priority::Normal, Priority::High)]);
        let held = hold(&pool);
        (0..6).for_each(|_| pool.task().priority(lower).execute(runs.task()).unwrap());
        drop(held);
        let seen = runs.clone();
        let urgent = pool.task().priority(higher).submit(move || seen.count()).unwrap();
        // One more may have left the queue and not yet run. `stats` would tell, but takes both locks.
        let limit = runs.count() + 1;
        assert!(outcome(urgent).unwrap() <= limit);
        finish(&pool);
    });
}

#[test]
fn a_task_that_inherits_a_key_gets_a_worker() {
    check(|| {
        let pool = builder(2, 2, 8).prestart(true).build().unwrap();
        if maybe() {
            come_to_rest();
        }
        pool.task().key("a").execute(dawdle).unwrap();
        for (key, task) in ["a", "b"].into_iter().zip(meeting(2)) {
            let priority = any_of(&[Priority::Normal, Priority::High]);
            pool.task().key(key).priority(priority).execute(task).unwrap();
        }
        assert_eq!(finish(&pool).completed, 3);
    });
}

#[test]
fn tasks_of_one_key_run_in_order_and_one_at_a_time() {
    check(|| {
        let policy = any_of(&[RejectionPolicy::Block, RejectionPolicy::CallerRuns]);
        let pool = builder(2, 2, any_of(&[0, 1, 4])).rejection_policy(policy);
        let (pool, ended) =
            (pool.max_queued_per_key(any_of(&[1, 4])).build().unwrap(), Runs::default());
        let submit_turn = |turn| {
            let ended = ended.clone();
            pool.task().key("key").execute(move || {
                assert_eq!(ended.count(), turn);
                dawdle();
                ended.add();
            })
        };
        race(
            || (0..3).try_for_each(submit_turn).unwrap(),
            || (0..2).try_for_each(|_| pool.execute(dawdle)).unwrap(),
        );
        finish(&pool);
        assert_eq!(ended.count(), 3);
    });
}

#[test]
fn a_key_never_has_more_waiting_than_its_limit() {
    check(|| {
        let pool = builder(2, 2, 8).prestart(true).max_queued_per_key(2).build().unwrap();
        let submit = || {
            [held_task(), held_task()]
                .map(|(hold, task)| (hold, pool.task().key("a").execute(task)))
        };
        let held = race(submit, submit);
        assert_eq!((pool.stats().queued_behind_key, pool.stats().rejected.refused()), (2, 1));
        drop(held);
        assert_eq!(finish(&pool).completed, 3);
    });
}

#[test]
fn a_cancelled_task_passes_its_key_on() {
    check(|| {
        let (pool, runs) = (builder(2, 2, 4).prestart(true).build().unwrap(), Runs::default());
        let handles = [(); 3].map(|()| pool.task().key("key").submit(runs.task()).unwrap());
        let (first, second) = race(|| handles[0].cancel(), || handles[1].cancel());
        finish(&pool);
        assert_eq!(runs.count(), 3 - u64::from(first) - u64::from(second));
    });
}

#[test]
fn a_task_runs_or_expires_but_not_both() {
    check(|| {
        let (pool, runs) = (pool(1, 1, 2), Runs::default());
        let held = maybe().then(|| hold(&pool));
        let handle = pool.task().start_deadline(TICK).submit(runs.task()).unwrap();
        race(|| drop(held), || advance(TICK));
        let end = outcome(handle);
        assert_eq!(finish(&pool).dropped.expired, 1 - runs.count());
        assert_eq!(end, if runs.count() == 1 { Ok(()) } else { Err(JoinErrorKind::Expired) });
    });
}

#[test]
fn a_task_expires_on_time_while_every_worker_is_stuck() {
    check(|| {
        let pool = builder(1, 1, any_of(&[1, 2])).rejection_policy(RejectionPolicy::Block);
        let pool = pool.build().unwrap();
        let held = hold(&pool);
        let late = pool.task().start_deadline(TICK * 5).submit(|| ()).unwrap();
        // This one may wait for room, and the timer may be asleep until the later deadline.
        let (soon, ()) =
            race(|| pool.task().start_deadline(TICK).submit(|| ()).unwrap(), tick_at_rest);
        assert_eq!((outcome(soon), late.is_finished()), (Err(JoinErrorKind::Expired), false));
        come_to_rest();
        advance(TICK * 4);
        assert_eq!(outcome(late), Err(JoinErrorKind::Expired));
        drop(held);
        assert_eq!(finish(&pool).dropped.expired, 2);
    });
}

#[test]
fn a_deadline_is_not_lost_to_a_timer_that_is_leaving() {
    check(|| {
        let pool = pool(1, 1, 2);
        let held = hold(&pool);
        let submit = || pool.task().start_deadline(TICK).submit(|| ()).unwrap();
        drop(submit());
        tick_at_rest();
        come_to_rest();
        // Long enough for the timer's thread to give up.
        advance(TICK * 60);
        let handle = submit();
        tick_at_rest();
        assert_eq!(outcome(handle), Err(JoinErrorKind::Expired));
        drop(held);
        finish(&pool);
    });
}
