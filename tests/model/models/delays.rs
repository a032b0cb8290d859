//! A timer that fires while something else happens to its task or its pool.

use crewpool::JoinErrorKind::{Cancelled, ShutDown};

use crate::support::*;

#[test]
fn a_timer_that_races_cancel_runs_its_task_or_drops_it() {
    check(|| {
        let (pool, runs, drops) = (pool(1, 1, any_of(&[0, 1])), Runs::default(), Runs::default());
        let held = maybe().then(|| hold(&pool));
        let (run, own) = (runs.task(), drops.clone());
        let captured = OnDrop(move || own.add());
        let handle = pool.task().delay(TICK).submit(move || drop((run(), captured))).unwrap();
        let ((), is_cancelled) = race(|| advance(TICK), || handle.cancel());
        assert!(is_cancelled || held.is_none(), "it could not have started");
        assert!(!is_cancelled || drops.count() == 1, "its closure outlasts the cancel");
        drop(held);
        assert_eq!(outcome(handle), if is_cancelled { Err(Cancelled) } else { Ok(()) });
        assert_eq!(finish(&pool).delayed, 0);
        assert_eq!((runs.count(), drops.count()), (u64::from(!is_cancelled), 1));
    });
}

#[test]
fn a_timer_that_races_shutdown_runs_its_task_or_hands_it_back() {
    check(|| {
        let (pool, runs) = (pool(any_of(&[0, 1]), 1, any_of(&[0, 1])), Runs::default());
        if maybe() {
            pool.pause();
        }
        let later = || pool.task().delay(TICK).submit(runs.task());
        let (first, stops) = (later().unwrap(), maybe());
        let (second, handed_back) = race(
            || (later(), advance(TICK)).0,
            || if stops { pool.shutdown_now().len() } else { pool.close().unstarted.len() },
        );
        let outcomes = Vec::from_iter([first].into_iter().chain(second).map(outcome));
        let count = |wanted| outcomes.iter().filter(|it| **it == wanted).count();
        assert_eq!((count(Ok(())), count(Err(ShutDown))), (runs.count() as usize, handed_back));
        assert_eq!(count(Ok(())) + handed_back, outcomes.len());
        assert_eq!(finish(&pool).dropped.shutdown, handed_back as u64);
    });
}

#[test]
fn a_task_that_is_due_before_close_runs() {
    check(|| {
        let pool = pool(1, 1, 0);
        let handle = pool.task().delay(TICK).submit(|| ()).unwrap();
        advance(TICK);
        assert!(pool.close().unstarted.is_empty());
        assert_eq!(outcome(handle), Ok(()));
    });
}

#[test]
fn an_earlier_timer_wakes_the_timer_thread_and_none_fires_early() {
    check(|| {
        let (pool, runs) = (pool(1, 1, 0), Runs::default());
        let later = |ticks| pool.task().delay(TICK * ticks).execute(runs.task()).unwrap();
        race(|| later(2), || later(1));
        for ticks in 0..=2 {
            come_to_rest();
            assert_eq!(runs.count(), ticks);
            advance(TICK);
        }
        finish(&pool);
    });
}

#[test]
fn a_worker_that_joins_a_delayed_task_gets_it_past_a_full_queue() {
    check(|| {
        let pool = pool(1, 1, 1);
        let inner = pool.clone();
        let outer = pool.submit(move || {
            inner.execute(dawdle).unwrap();
            let handle = inner.task().delay(TICK).submit(dawdle).unwrap();
            if maybe() {
                advance(TICK);
            }
            outcome(handle)
        });
        tick_at_rest();
        assert_eq!(outcome(outer.unwrap()), Ok(Ok(())));
        finish(&pool);
    });
}
