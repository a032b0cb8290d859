//! What follows a burst of short tasks, which one worker may take while the others stay idle.

use crewpool::ThreadPoolExecutor;

use crate::support::*;

/// Three threads, of which one may be working through a burst when this returns.
fn pool_in_a_burst(core: usize) -> ThreadPoolExecutor {
    let pool = builder(core, 3, 8).eager_growth(true).build().unwrap();
    meeting(3).for_each(|task| pool.execute(task).unwrap());
    come_to_rest();
    (0..4).for_each(|_| pool.execute(|| ()).unwrap());
    pool
}

#[test]
fn long_tasks_that_follow_a_burst_all_get_a_thread() {
    check(|| {
        let pool = pool_in_a_burst(3);
        meeting(3).for_each(|task| pool.execute(task).unwrap());
        assert_eq!(finish(&pool).completed, 10);
    });
}

#[test]
fn idle_workers_still_wake_after_a_burst() {
    check(|| {
        let pool = pool_in_a_burst(3);
        let held = maybe().then(|| hold(&pool));
        come_to_rest();
        meeting(2).for_each(|task| pool.execute(task).unwrap());
        come_to_rest();
        assert_eq!(pool.stats().active, usize::from(held.is_some()));
        drop(held);
        finish(&pool);
    });
}

#[test]
fn a_burst_strands_no_task_when_its_workers_leave_or_pause() {
    check(|| {
        let pool = pool_in_a_burst(1);
        let disturb = || match any_of(&["resize", "pause", "shutdown", "time"]) {
            "resize" => resize(&pool, 1, 1),
            "pause" => {
                pool.pause();
                pool.resume();
            }
            "shutdown" => pool.shutdown(),
            _ => advance(TICK),
        };
        let ((), accepted) = race(disturb, || pool.execute(|| ()).is_ok());
        assert_eq!(finish(&pool).completed, 7 + u64::from(accepted));
    });
}

#[test]
fn idle_threads_still_retire_after_a_burst() {
    check(|| {
        let pool = pool_in_a_burst(1);
        tick_at_rest();
        assert_eq!(finish(&pool).threads, 1);
    });
}
