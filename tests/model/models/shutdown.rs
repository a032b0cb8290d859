//! A submit against shutdown.

use crewpool::RejectionPolicy::{Abort, Block, CallerRuns, Discard, DiscardOldest};
use crewpool::{JoinErrorKind, RejectReason};

use crate::support::*;

#[test]
fn a_task_that_races_shutdown_runs_once_or_is_accounted_for() {
    check(|| {
        let policy = any_of(&[Abort, Block, CallerRuns, Discard, DiscardOldest]);
        let pool = builder(any_of(&[0, 1]), 2, 1).rejection_policy(policy).build().unwrap();
        let runs = Runs::default();
        let submit = || (0..4).filter(|_| pool.execute(runs.task()).is_err()).count() as u64;
        let (refused, ()) = race(submit, || pool.shutdown());
        let stats = finish(&pool);
        assert_eq!(runs.count(), stats.completed + stats.rejected.ran_on_caller());
        assert_eq!(runs.count() + refused + stats.rejected.discarded() + stats.dropped.evicted, 4);
    });
}

#[test]
fn nothing_is_accepted_once_shutdown_has_returned() {
    check(|| {
        let pool = pool(1, 1, 4);
        // After a deep queue, submitters are allowed several tasks without looking at the gate.
        assert_all_room_is_free(&pool, 5);
        come_to_rest();
        race(
            || (0..2).for_each(|_| _ = pool.execute(|| ())),
            || {
                pool.shutdown();
                assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::ShutDown);
            },
        );
        finish(&pool);
    });
}

#[test]
fn shutdown_now_hands_back_exactly_the_tasks_that_never_ran() {
    check(|| {
        let (pool, runs) = (pool(1, 1, 4), Runs::default());
        let submit = || (0..3).filter_map(|_| pool.submit(runs.task()).ok()).collect::<Vec<_>>();
        let (handles, unstarted) = race(submit, || pool.shutdown_now());
        let ends: Vec<_> = handles.into_iter().map(outcome).collect();
        let mut expected = vec![Ok(()); runs.count() as usize];
        expected.extend(unstarted.iter().map(|_| Err(JoinErrorKind::ShutDown)));
        assert_eq!(ends, expected);
        assert_eq!(finish(&pool).dropped.shutdown, unstarted.len() as u64);
    });
}

#[test]
fn terminated_means_that_every_task_ran_and_every_thread_stopped() {
    check(|| {
        let (runs, stops) = (Runs::default(), Runs::default());
        let stopped = stops.clone();
        let pool = builder(2, 2, 4).on_thread_stop(move || {
            dawdle();
            stopped.add();
        });
        let pool = pool.build().unwrap();
        let (accepted, at_termination) = race(
            || (0..3).filter(|_| pool.execute(runs.task()).is_ok()).count() as u64,
            || {
                pool.shutdown();
                // Asked first, because the wait also joins the threads and would hide an early flag.
                assert!(pool.is_terminated() || pool.await_termination(TICK));
                (runs.count(), stops.count())
            },
        );
        assert_eq!(at_termination, (accepted, finish(&pool).threads_started));
    });
}

#[test]
fn dropping_the_last_handle_drains_the_queue_even_from_a_task() {
    check(|| {
        let (pool, runs) = (pool(any_of(&[1, 2]), 2, 4), Runs::default());
        let clone = pool.clone();
        pool.execute(move || drop(clone)).unwrap();
        (0..2).for_each(|_| pool.execute(runs.task()).unwrap());
        drop(pool);
        // A worker that never leaves is reported as a deadlock.
        come_to_rest();
        assert_eq!(runs.count(), 2);
    });
}

#[test]
fn a_close_that_runs_out_of_time_stops_what_runs_and_hands_back_the_rest() {
    check(|| {
        let pool = builder(1, 1, 2).await_termination_timeout(TICK).build().unwrap();
        let running = pool.submit(|| crewpool::sleep(TICK * 100).is_err()).unwrap();
        let queued = pool.submit(|| ()).unwrap();
        let (report, ()) = race(|| pool.close(), tick_at_rest);
        assert_eq!((report.still_running.len(), report.unstarted.len()), (1, 1));
        assert_eq!((outcome(running), outcome(queued)), (Ok(true), Err(JoinErrorKind::ShutDown)));
        finish(&pool);
    });
}

#[test]
fn an_async_close_resolves_after_the_last_task() {
    check(|| {
        let (pool, runs) = (pool(1, 1, 2), Runs::default());
        (0..2).for_each(|_| pool.execute(runs.task()).unwrap());
        assert!(shuttle::future::block_on(pool.close_async()).terminated);
        assert_eq!(runs.count(), 2);
    });
}
