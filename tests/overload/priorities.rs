//! High, normal and low, in one queue.

use crewpool::Priority::{self, High, Low, Normal};
use crewpool::RejectionPolicy::DiscardOldest;
use crewpool::{JoinErrorKind, RejectReason, ThreadPoolExecutor};

use crate::support::*;
use crate::{DISTANT, PRIORITIES};

/// Queues tasks behind the one worker, and returns their positions in the order that they ran.
fn order_of(pool: &ThreadPoolExecutor, priorities: &[Priority]) -> Vec<usize> {
    let (held, log) = (hold(pool), Log::new());
    for (position, &priority) in priorities.iter().enumerate() {
        pool.task().priority(priority).execute(log.task(position)).unwrap();
    }
    drop(held);
    eventually("all have run", || log.entries().len() == priorities.len());
    log.entries()
}

#[test]
fn higher_levels_start_first_and_each_is_first_in_first_out() {
    let pool = sized(1, 1, 8).build().unwrap();
    assert_eq!(order_of(&pool, &[Low, Normal, High, Low, Normal, High]), [2, 5, 1, 4, 0, 3]);
}

#[test]
fn normal_tasks_keep_their_order_with_or_without_other_options() {
    let (pool, log) = (sized(1, 1, 8).build().unwrap(), Log::new());
    let held = hold(&pool);
    let plain = || pool.task();
    let options = [plain(), plain().key(1), plain(), plain().start_deadline(DISTANT), plain()];
    for (position, options) in options.into_iter().enumerate() {
        options.execute(log.task(position)).unwrap();
    }
    drop(held);
    pool.close();
    assert_eq!(log.entries(), [0, 1, 2, 3, 4]);
}

#[test]
fn the_levels_share_one_capacity() {
    let pool = sized(1, 1, 3).build().unwrap();
    let _held = hold(&pool);
    let submit = |priority| pool.task().priority(priority).execute(|| ());
    PRIORITIES.into_iter().for_each(|priority| submit(priority).unwrap());
    for priority in PRIORITIES {
        assert_eq!(submit(priority).unwrap_err().reason(), RejectReason::Saturated);
    }
    let stats = pool.stats();
    assert_eq!((stats.queued, stats.queued_high, stats.queued_low), (3, 1, 1));
}

#[test]
fn a_lower_level_gets_a_turn_after_sixteen_others() {
    for (lower, higher) in [(Low, Normal), (Low, High), (Normal, High)] {
        let pool = sized(1, 1, 64).build().unwrap();
        let order = order_of(&pool, &[vec![lower; 2], vec![higher; 50]].concat());
        assert_eq!((order[16], order[33]), (0, 1), "{lower} under {higher}");
    }
}

#[test]
fn low_and_normal_both_get_turns_under_high() {
    let pool = sized(1, 1, 64).build().unwrap();
    let order = order_of(&pool, &[vec![Low, Normal], vec![High; 50]].concat());
    assert_eq!(order[16..18], [0, 1]);
}

#[test]
fn a_turn_that_was_owed_long_ago_does_not_delay_a_high_task() {
    let (pool, log) = (sized(1, 1, 64).build().unwrap(), Log::new());
    let first = hold(&pool);
    let (passed_over, task) = Held::task();
    pool.execute(task).unwrap();
    (0..16).for_each(|_| pool.task().priority(High).execute(|| ()).unwrap());
    drop(first);
    passed_over.wait_until_started();
    for priority in [Normal, High] {
        pool.task().priority(priority).execute(log.task(priority)).unwrap();
    }
    drop(passed_over);
    pool.close();
    assert_eq!(log.entries(), [High, Normal]);
}

#[test]
fn discard_oldest_evicts_from_the_lowest_level_first() {
    let pool = sized(1, 1, 5).rejection_policy(DiscardOldest).build().unwrap();
    let _held = hold(&pool);
    let submit = |priority| pool.task().priority(priority).submit(|| ()).unwrap();
    let [high, normal, low, later_normal, later_low] = [High, Normal, Low, Normal, Low].map(submit);
    for (evicted, victim) in (1..).zip([low, later_low, normal, later_normal, high]) {
        _ = submit(High);
        assert_eq!(fate(victim), JoinErrorKind::Evicted);
        assert_eq!(pool.stats().dropped.evicted, evicted);
    }
}

#[test]
fn discard_oldest_never_evicts_a_task_above_the_newcomer() {
    for (queued, newcomer) in [(High, Normal), (High, Low), (Normal, Low)] {
        let pool = sized(1, 1, 1).rejection_policy(DiscardOldest).build().unwrap();
        let _held = hold(&pool);
        let [kept, turned_away] =
            [queued, newcomer].map(|level| pool.task().priority(level).submit(|| ()).unwrap());
        assert_eq!(fate(turned_away), JoinErrorKind::Discarded);
        assert!(!kept.is_finished());
        assert_eq!((pool.stats().rejected.discarded(), pool.stats().dropped.evicted), (1, 0));
    }
}
