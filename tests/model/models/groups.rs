//! Sharing between groups.

use crewpool::RejectionPolicy::Block;
use crewpool::{Priority, ThreadPoolExecutor};

use crate::support::*;

/// Submits a task that resubmits itself until `stop` has run, and fails after `turns` times.
fn flood(pool: ThreadPoolExecutor, group: &'static str, stop: Runs, turns: u32) {
    let inner = pool.clone();
    _ = pool.task().group(group).try_execute(move || {
        advance(TICK / 100);
        if stop.count() == 0 {
            assert!(turns > 0, "a flood starves the other group");
            flood(inner, group, stop, turns - 1);
        }
    });
}

#[test]
fn no_group_starves_beside_floods() {
    check(|| {
        let (pool, quiet) = (pool(1, 1, 20), Runs::default());
        let held = hold(&pool);
        let floods = || {
            for group in ["a", "a", "b", "b"] {
                flood(pool.clone(), group, quiet.clone(), 2);
            }
        };
        // Its priority is the lowest, which must not matter outside its group.
        let task = pool.task().group("quiet").priority(Priority::Low);
        race(floods, || task.execute(quiet.task()).unwrap());
        drop(held);
        finish(&pool);
        assert_eq!(quiet.count(), 1);
    });
}

#[test]
fn a_flood_leaves_a_thread_and_a_space_for_another_group() {
    check(|| {
        let pool = builder(2, 2, 2).prestart(true).build().unwrap();
        pool.task().group("quiet").submit(dawdle).unwrap().join().unwrap();
        let flood = || {
            [held_task(), held_task()]
                .map(|(hold, task)| (hold, pool.task().group("flood").execute(task)))
        };
        let held = race(flood, flood);
        let (hold, task) = held_task();
        pool.task().group("quiet").execute(task).unwrap();
        come_to_rest();
        pool.task().group("quiet").execute(dawdle).unwrap();
        assert_eq!((pool.stats().active, pool.stats().queued), (2, 2));
        drop((held, hold));
        finish(&pool);
    });
}

#[test]
fn a_group_never_runs_more_than_its_cap_and_all_its_tasks_run() {
    check(|| {
        let pool = builder(any_of(&[1, 2]), 2, any_of(&[0, 1, 4])).rejection_policy(Block);
        let pool = pool.max_running_per_group(1).build().unwrap();
        let (begun, ended) = (Runs::default(), Runs::default());
        let submit = || {
            for _ in 0..2 {
                let (begun, ended) = (begun.clone(), ended.clone());
                let task = move || {
                    assert_eq!(begun.count(), ended.count(), "two run at once");
                    begun.add();
                    dawdle();
                    ended.add();
                };
                pool.task().group("capped").execute(task).unwrap();
            }
        };
        race(submit, || (pool.task().group("other").execute(dawdle).unwrap(), submit()));
        finish(&pool);
        assert_eq!(ended.count(), 4);
    });
}

#[test]
fn a_task_of_a_capped_group_can_wait_for_more_of_that_group() {
    check(|| {
        let pool = builder(2, 2, any_of(&[0, 1])).rejection_policy(Block);
        let (pool, runs) = (pool.max_running_per_group(1).build().unwrap(), Runs::default());
        let (held, inner, tasks) = (hold(&pool), pool.clone(), [runs.task(), runs.task()]);
        let parent = pool.task().group("a").submit(move || {
            let children = tasks.map(|task| inner.task().group("a").submit(task).unwrap());
            children.into_iter().for_each(|child| child.join().unwrap());
        });
        parent.unwrap().join().unwrap();
        drop(held);
        finish(&pool);
        assert_eq!(runs.count(), 2);
    });
}
