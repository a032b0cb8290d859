//! A submit against a change of settings.

use crate::support::*;

#[test]
fn raising_core_starts_threads_for_queued_tasks() {
    check(|| {
        let pool = pool(1, 1, 4);
        race(|| resize(&pool, 3, 3), || meeting(3).for_each(|task| pool.execute(task).unwrap()));
        assert_eq!(finish(&pool).completed, 3);
    });
}

#[test]
fn threads_above_a_lowered_max_leave_and_strand_no_task() {
    check(|| {
        let pool = builder(3, 3, 4).prestart(true).build().unwrap();
        if maybe() {
            come_to_rest();
        }
        race(|| resize(&pool, 1, 1), || (0..3).for_each(|_| pool.execute(|| ()).unwrap()));
        let stats = finish(&pool);
        assert_eq!((stats.completed, stats.threads), (3, 1));
    });
}

#[test]
fn a_thread_above_a_lowered_max_starts_no_other_task() {
    check(|| {
        let pool = pool(2, 2, 4);
        let (first, second) = (hold(&pool), hold(&pool));
        let (third, task) = held_task();
        pool.execute(task).unwrap();
        pool.execute(|| ()).unwrap();
        // Its worker takes the third task, and leaves the fourth in the backlog.
        drop(first);
        come_to_rest();
        resize(&pool, 1, 1);
        drop(second);
        come_to_rest();
        assert_eq!((pool.stats().threads, pool.stats().queued), (1, 1));
        drop(third);
        assert_eq!(finish(&pool).completed, 4);
    });
}

#[test]
fn lowering_core_lets_sleeping_threads_time_out() {
    check(|| {
        let pool = builder(2, 2, 2).prestart(true).build().unwrap();
        race(|| resize(&pool, 0, 2), || pool.execute(|| ()).unwrap());
        tick_at_rest();
        let stats = finish(&pool);
        assert_eq!((stats.completed, stats.threads), (1, 0));
    });
}

#[test]
fn concurrent_reconfigures_lose_no_update() {
    check(|| {
        let pool = pool(1, 1, 1);
        let grow = || pool.reconfigure(|config| config.max_threads += 1).unwrap();
        race(grow, grow);
        assert_eq!(finish(&pool).max_threads, 3);
    });
}
