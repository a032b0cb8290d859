//! One worker sprints through short tasks while the others stand back. A model's lap is two tasks.

use crewpool::ThreadPoolExecutor;

use crate::support::*;

/// Three threads, of which one may be sprinting when this returns.
fn sprinting_pool(core: usize) -> ThreadPoolExecutor {
    let pool = builder(core, 3, 8).eager_growth(true).build().unwrap();
    meeting(3).for_each(|task| pool.execute(task).unwrap());
    come_to_rest();
    (0..4).for_each(|_| pool.execute(|| ()).unwrap());
    pool
}

#[test]
fn no_task_waits_behind_a_sprinter_that_meets_a_long_task() {
    check(|| {
        let pool = sprinting_pool(3);
        meeting(3).for_each(|task| pool.execute(task).unwrap());
        assert_eq!(finish(&pool).completed, 10);
    });
}

#[test]
fn a_sprint_leaves_no_worker_deaf_to_later_tasks() {
    check(|| {
        let pool = sprinting_pool(3);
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
fn a_sprint_strands_no_task_when_its_workers_leave_or_pause() {
    check(|| {
        let pool = sprinting_pool(1);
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
fn threads_that_stood_back_for_a_sprint_still_retire() {
    check(|| {
        let pool = sprinting_pool(1);
        tick_at_rest();
        assert_eq!(finish(&pool).threads, 1);
    });
}
