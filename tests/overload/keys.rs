//! Tasks with equal keys run one at a time, in order.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crewpool::Priority::{High, Low};
use crewpool::{JoinErrorKind, RejectReason, ThreadPoolExecutor};

use crate::support::*;
use crate::{fail, hold_as, keyed};

#[test]
fn equal_keys_run_one_at_a_time_in_order() {
    let _guard = fail_if_hung();
    let pool = ThreadPoolExecutor::fixed("test", 8, 64).unwrap();
    let finished = Arc::new([const { AtomicUsize::new(0) }; 5]);
    for (turn, key) in (0..400).flat_map(|turn| (0..5).map(move |key| (turn, key))) {
        let finished = finished.clone();
        let task = move || {
            assert_eq!(finished[key].load(SeqCst), turn);
            std::thread::yield_now();
            finished[key].store(turn + 1, SeqCst);
        };
        pool.task().key(key).execute(task).unwrap();
    }
    assert_eq!((pool.close().completed, pool.stats().failed.total()), (2000, 0));
}

#[test]
fn a_string_and_its_slice_are_one_key() {
    let pool = sized(2, 2, 4).build().unwrap();
    let _held = hold_as(pool.task().key(String::from("ann")));
    pool.task().key("ann").execute(|| ()).unwrap();
    assert_eq!(pool.stats().queued_behind_key, 1);
}

#[test]
fn other_keys_are_not_held_up_and_no_worker_waits_for_a_key() {
    let pool = sized(3, 3, 16).prestart(true).build().unwrap();
    let _held = hold_as(keyed(&pool, "a"));
    (0..8).for_each(|_| keyed(&pool, "a").execute(|| ()).unwrap());
    let _others = [hold_as(keyed(&pool, "b")), hold(&pool)];
    let stats = pool.stats();
    assert_eq!((stats.active, stats.queued_behind_key, stats.active_keys), (3, 8, 2));
}

#[test]
fn waiting_tasks_count_toward_capacity() {
    let pool = sized(2, 2, 2).max_queued_per_key(10).build().unwrap();
    let _held = hold_as(keyed(&pool, "a"));
    (0..2).for_each(|_| keyed(&pool, "a").execute(|| ()).unwrap());
    assert_eq!(keyed(&pool, "a").execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
    // A thread is still room for a task that can start.
    let _other = hold(&pool);
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
    assert_eq!(pool.stats().queued, 2);
}

#[test]
fn one_key_cannot_fill_the_queue() {
    for (builder, limit) in [(sized(1, 1, 9), 5), (sized(1, 1, 9).max_queued_per_key(2), 2)] {
        let pool = builder.build().unwrap();
        let _held = hold_as(keyed(&pool, "hot"));
        (0..limit).for_each(|_| keyed(&pool, "hot").execute(|| ()).unwrap());
        let refused = keyed(&pool, "hot").execute(|| ()).unwrap_err();
        assert_eq!(refused.reason(), RejectReason::KeyLimit);
        assert!(refused.to_string().contains("max_queued_per_key"));
        (limit..9).for_each(|key| pool.task().key(key).execute(|| ()).unwrap());
    }
}

#[test]
fn order_outranks_priority_and_the_task_ahead_inherits_it() {
    let (pool, log) = (sized(1, 1, 8).build().unwrap(), Log::new());
    let held = hold(&pool);
    keyed(&pool, "a").priority(Low).execute(log.task("low")).unwrap();
    keyed(&pool, "a").priority(High).execute(log.task("high, behind low")).unwrap();
    pool.execute(log.task("normal")).unwrap();
    drop(held);
    pool.close();
    assert_eq!(log.entries(), ["low", "high, behind low", "normal"]);
}

#[test]
fn order_survives_a_panic() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(4, 4, 8).build().unwrap(), Log::new());
    let held = hold_as(keyed(&pool, "a"));
    for turn in 1..=2 {
        keyed(&pool, "a").execute(fail).unwrap();
        keyed(&pool, "a").execute(log.task(turn)).unwrap();
    }
    drop(held);
    pool.close();
    assert_eq!((log.entries(), pool.stats().failed.panicked), (vec![1, 2], 2));
}

#[test]
fn order_survives_cancellation_and_expiry() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(4, 4, 16).build().unwrap(), Log::new());
    pool.pause();
    let [head, _, middle, _] = [0, 1, 2, 3].map(|turn| keyed(&pool, "a").submit(log.task(turn)));
    let late = keyed(&pool, "a").start_deadline(MOMENT).submit(log.task(4)).unwrap();
    keyed(&pool, "a").execute(log.task(5)).unwrap();
    assert!(middle.unwrap().cancel() && head.unwrap().cancel());
    assert_eq!(fate(late), JoinErrorKind::Expired);
    assert_eq!((pool.stats().queued, pool.stats().queued_behind_key), (3, 2));
    pool.close();
    assert_eq!(log.entries(), [1, 3, 5]);
}

#[test]
fn a_cancelled_task_keeps_its_key_until_it_returns() {
    let pool = sized(2, 2, 4).build().unwrap();
    let (held, task) = Held::task();
    let running = keyed(&pool, "a").submit(task).unwrap();
    held.wait_until_started();
    let next = keyed(&pool, "a").submit(|| ()).unwrap();
    assert!(!running.cancel() && !next.wait_timeout(MOMENT));
    drop(held);
    assert!(next.wait_timeout(PATIENCE));
}

#[test]
fn order_survives_shutdown() {
    let (pool, log) = (sized(4, 4, 64).prestart(true).build().unwrap(), Log::new());
    let held = hold_as(keyed(&pool, "a"));
    (0..30).for_each(|turn| keyed(&pool, "a").execute(log.task(turn)).unwrap());
    pool.shutdown();
    assert!(!pool.await_termination(MOMENT) && log.entries().is_empty());
    drop(held);
    assert!(pool.await_termination(PATIENCE));
    assert_eq!(log.entries(), Vec::from_iter(0..30));
}

#[test]
fn shutdown_now_hands_a_keys_tasks_back_in_order() {
    let (pool, log) = (sized(1, 1, 8).build().unwrap(), Log::new());
    let _held = hold_as(keyed(&pool, "a"));
    for (turn, (key, level)) in
        [("a", Low), ("b", Low), ("a", High), ("b", High)].iter().enumerate()
    {
        keyed(&pool, key).priority(*level).execute(log.task(turn)).unwrap();
    }
    pool.shutdown_now().into_iter().for_each(|task| task.run());
    assert_eq!((log.entries(), pool.stats().active_keys), (vec![0, 1, 2, 3], 1));
}

#[test]
fn a_worker_that_joins_runs_the_tasks_ahead_first() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 8).build().unwrap(), Log::new());
    let tasks = [1, 2, 3].map(|turn| log.task(turn));
    let outer = from_task(&pool, |pool| {
        let [.., last] = tasks.map(|task| keyed(&pool, "a").submit(task).unwrap());
        last.join().unwrap();
    });
    outer.join().unwrap();
    assert_eq!(log.entries(), [1, 2, 3]);
}

#[test]
fn a_worker_that_joins_waits_for_a_key_held_by_another() {
    let _guard = fail_if_hung();
    let pool = sized(2, 2, 8).build().unwrap();
    let held = hold_as(keyed(&pool, "a"));
    let inner = keyed(&pool, "a").submit(|| 42).unwrap();
    let outer = pool.submit(|| inner.join().unwrap()).unwrap();
    assert!(!outer.wait_timeout(MOMENT));
    drop(held);
    assert_eq!(outer.join().unwrap(), 42);
}

#[test]
fn joining_a_later_task_of_ones_own_key_is_an_error_and_that_task_still_runs() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(2, 2, 8).build().unwrap(), Log::new());
    let (own, inner, outer) = (pool.clone(), log.task("inner"), log.task("outer"));
    let joined = keyed(&pool, "a").submit(move || {
        let error = keyed(&own, "a").submit(inner).unwrap().join().unwrap_err();
        outer();
        error.kind()
    });
    assert_eq!(joined.unwrap().join().unwrap(), JoinErrorKind::WouldDeadlock);
    pool.close();
    assert_eq!(log.entries(), ["outer", "inner"]);
}
