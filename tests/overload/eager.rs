//! An idle worker, else a new thread, and only then the queue.

use std::time::Duration;

use crewpool::RejectReason;

use crate::support::*;
use crate::{hold_as, keyed};

#[test]
fn threads_come_before_the_queue() {
    let pool = sized(1, 3, 1).eager_growth(true).build().unwrap();
    let _held = [(); 3].map(|()| hold(&pool));
    assert_eq!((pool.stats().threads, pool.stats().queued), (3, 0));
    pool.execute(|| ()).unwrap();
    assert_eq!((pool.stats().threads, pool.stats().queued), (3, 1));
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
}

#[test]
fn an_idle_worker_comes_before_a_new_thread() {
    let _guard = fail_if_hung();
    let pool = sized(1, 8, 8).eager_growth(true).build().unwrap();
    let _held = hold(&pool);
    for _ in 0..1000 {
        pool.submit(|| ()).unwrap().join().unwrap();
    }
    assert_eq!(pool.stats().threads_started, 2);
}

#[test]
fn queue_first_is_the_default() {
    let pool = sized(1, 3, 1).build().unwrap();
    let _held = hold(&pool);
    pool.execute(|| ()).unwrap();
    let stats = pool.stats();
    assert_eq!((stats.eager_growth, stats.threads, stats.queued), (false, 1, 1));
}

#[test]
fn an_unbounded_queue_may_have_max_above_core() {
    let unbounded = || sized(1, 3, 0).unbounded_queue();
    assert!(unbounded().build().unwrap_err().to_string().contains("turn on eager_growth"));
    let pool = unbounded().eager_growth(true).build().unwrap();
    let _held = [(); 3].map(|()| hold(&pool));
    (0..5000).for_each(|_| pool.execute(|| ()).unwrap());
    assert_eq!((pool.stats().threads, pool.stats().queued), (3, 5000));
    let refused = pool.reconfigure(|config| config.eager_growth = false).unwrap_err();
    assert_eq!(refused.key(), "max_threads");
}

#[test]
fn turning_it_on_starts_threads_for_the_queue() {
    let pool = sized(1, 8, 8).build().unwrap();
    let _held = hold(&pool);
    let queued = [(); 2].map(|()| {
        let (held, task) = Held::task();
        pool.execute(task).unwrap();
        held
    });
    pool.reconfigure(|config| config.eager_growth = true).unwrap();
    queued.iter().for_each(Held::wait_until_started);
    assert_eq!(pool.stats().threads, 3);
}

#[test]
fn no_thread_starts_for_a_task_that_waits_for_its_key() {
    let pool = sized(1, 8, 8).eager_growth(true).build().unwrap();
    let _held = hold_as(keyed(&pool, "a"));
    keyed(&pool, "a").execute(|| ()).unwrap();
    assert_eq!((pool.stats().threads, pool.stats().queued), (1, 1));
}

#[test]
fn retiring_threads_strand_nothing() {
    let _guard = fail_if_hung();
    let keep_alive = Duration::from_micros(100);
    let pool = sized(0, 3, 8).eager_growth(true).keep_alive(keep_alive).build().unwrap();
    // With one worker stuck, a task left in the queue would stay there.
    let _stuck = hold(&pool);
    for round in 0..300 {
        drop([hold(&pool), hold(&pool)]);
        // Aims the next arrival at the moment of retirement.
        std::thread::sleep(keep_alive * (round % 10) / 5);
    }
    eventually("the surplus retires", || pool.stats().threads == 1);
    assert_eq!(pool.stats().completed, 600);
}
