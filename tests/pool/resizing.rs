//! `reconfigure` on a live pool, and keep-alive.

use std::thread;
use std::time::Duration;

use crewpool::{ConfigError, QueueCapacity, RejectionPolicy, ThreadPoolExecutor};

use crate::support::*;

fn resize(pool: &ThreadPoolExecutor, core: usize, max: usize) -> Result<(), ConfigError> {
    pool.reconfigure(|config| (config.core_threads, config.max_threads) = (core, max))
}

#[test]
fn a_change_is_applied_whole_or_not_at_all() {
    let _guard = fail_if_hung();
    let pool = sized(2, 2, 0).build().unwrap();
    for threads in [8, 1] {
        resize(&pool, threads, threads).unwrap();
        let held = Vec::from_iter((0..threads).map(|_| hold(&pool)));
        assert!(pool.execute(|| ()).is_err());
        drop(held);
        eventually("the pool is idle", || pool.stats().active == 0);
    }
    let before = pool.config();
    let refused = pool.reconfigure(|config| {
        (config.core_threads, config.max_threads) = (5, 3);
        config.queue_capacity = 100.into();
    });
    assert_eq!(refused.unwrap_err().key(), "core_threads");
    assert_eq!((pool.config(), pool.stats().reconfigurations), (before, 2));
}

#[test]
fn changing_what_cannot_change_live_is_an_error() {
    let pool = sized(1, 1, 1).build().unwrap();
    let prefix = pool.reconfigure(|config| config.thread_name_prefix = Some("new-".into()));
    let stack = pool.reconfigure(|config| config.stack_size = Some(1 << 20));
    assert_eq!(prefix.unwrap_err().key(), "thread_name_prefix");
    assert!(stack.unwrap_err().to_string().contains("stack_size cannot change on a live pool"));
}

#[test]
fn concurrent_changes_lose_no_update() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 1).build().unwrap();
    let grow = |pool: ThreadPoolExecutor| {
        for _ in 0..25 {
            let changed = pool.reconfigure(|config| {
                config.max_threads += 1;
                thread::yield_now();
            });
            changed.unwrap();
        }
    };
    [(); 4].map(|()| from_thread(&pool, grow)).into_iter().for_each(|one| one.join().unwrap());
    assert_eq!(pool.config().max_threads, 101);
}

#[test]
fn raising_core_starts_threads_for_queued_tasks_at_once() {
    let _guard = fail_if_hung();
    let pool = sized(1, 8, 8).build().unwrap();
    let _held = hold(&pool);
    let queued = [(); 2].map(|()| {
        let (held, task) = Held::task();
        pool.execute(task).unwrap();
        held
    });
    resize(&pool, 8, 8).unwrap();
    assert_eq!(pool.stats().threads, 3, "one for each queued task, and no more");
    queued.iter().for_each(Held::wait_until_started);
}

#[test]
fn lowering_core_lets_keep_alive_do_the_work() {
    let _guard = fail_if_hung();
    let pool = sized(4, 4, 0).prestart(true).keep_alive(PATIENCE * 10).build().unwrap();
    resize(&pool, 1, 4).unwrap();
    thread::sleep(MOMENT);
    assert_eq!(pool.stats().threads, 4);
    pool.reconfigure(|config| config.keep_alive = Duration::from_millis(1)).unwrap();
    eventually("three threads retire", || pool.stats().threads == 1);
    thread::sleep(MOMENT);
    assert_eq!(pool.stats().threads, 1, "the core thread stays");
    pool.reconfigure(|config| config.allow_core_timeout = true).unwrap();
    eventually("the core thread retires", || pool.stats().threads == 0);
    assert_eq!(pool.submit(|| 42).unwrap().join().unwrap(), 42);
}

#[test]
fn threads_above_a_lowered_max_leave_as_soon_as_they_are_free() {
    let _guard = fail_if_hung();
    let pool = sized(3, 3, 4).keep_alive(PATIENCE * 10).build().unwrap();
    let [first, second, last] = [(); 3].map(|()| hold(&pool));
    let queued = pool.submit(|| ()).unwrap();
    resize(&pool, 1, 1).unwrap();
    assert_eq!(pool.stats().threads, 3);
    drop((first, second));
    eventually("two threads leave", || pool.stats().threads == 1);
    assert!(!queued.is_finished(), "a thread that must leave takes no task");
    drop(last);
    queued.join().unwrap();
}

#[test]
fn raising_max_wakes_blocked_submitters() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 0).rejection_policy(RejectionPolicy::Block).build().unwrap();
    let _held = hold(&pool);
    let producer = from_thread(&pool, |pool| pool.submit(|| 42));
    until_blocked(&pool, 1);
    resize(&pool, 1, 2).unwrap();
    assert_eq!(producer.join().unwrap().unwrap().join().unwrap(), 42);
}

#[test]
fn shrinking_the_queue_drops_nothing_and_raising_it_wakes_blocked_submitters() {
    let _guard = fail_if_hung();
    let (pool, log) = (ThreadPoolExecutor::fixed("test", 1, 4).unwrap(), Log::new());
    let held = hold(&pool);
    (0..4).for_each(|n| pool.execute(log.task(n)).unwrap());
    pool.reconfigure(|config| config.queue_capacity = 2.into()).unwrap();
    let task = log.task(4);
    let producer = from_thread(&pool, |pool| pool.execute(task));
    until_blocked(&pool, 1);
    assert_eq!(pool.stats().queued, 4);

    pool.reconfigure(|config| config.queue_capacity = 8.into()).unwrap();
    producer.join().unwrap().unwrap();
    pool.reconfigure(|config| config.queue_capacity = QueueCapacity::Unbounded).unwrap();
    (5..20).for_each(|n| pool.try_execute(log.task(n)).unwrap());
    drop(held);
    pool.close();
    assert_eq!(log.entries(), Vec::from_iter(0..20));
}
