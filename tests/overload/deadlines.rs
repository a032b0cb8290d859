//! A task that has not started in time is dropped as expired.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crewpool::JoinErrorKind::Expired;
use crewpool::RejectionPolicy::Block;
use crewpool::{RejectReason, is_past_deadline};

use crate::support::*;
use crate::{DISTANT, POLICIES, hold_as, keyed};

#[test]
fn a_handle_resolves_as_expired_while_every_worker_is_stuck() {
    let (pool, log) = (sized(1, 1, 4).build().unwrap(), Log::new());
    let held = hold(&pool);
    let submitted = Instant::now();
    let late = pool.task().start_deadline(MOMENT).submit(log.task("ran")).unwrap();
    assert_eq!(fate(late), Expired);
    // The task clock is calibrated against the system's, not equal to it.
    assert!(submitted.elapsed() >= MOMENT.mul_f64(0.95), "it expired early");
    let stats = pool.stats();
    assert_eq!((stats.accepted, stats.dropped.expired, stats.queued), (2, 1, 0));
    drop(held);
    pool.close();
    assert!(log.entries().is_empty());
}

/// The monitor's upkeep expires tasks too, but up to a quarter of a second late.
#[test]
fn the_timer_expires_a_task_that_is_due_before_those_it_waits_for() {
    let pool = sized(1, 1, 4).build().unwrap();
    let _held = hold(&pool);
    pool.task().start_deadline(DISTANT).execute(|| ()).unwrap();
    let late = pool.task().start_deadline(MOMENT).submit(|| ()).unwrap();
    // Nothing else calls into the pool, and the monitor expires no task.
    assert_eq!(fate(late), Expired);
}

#[test]
fn a_task_that_starts_in_time_runs() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 4).build().unwrap();
    let held = hold(&pool);
    let handles = [DISTANT, Duration::MAX]
        .map(|within| pool.task().start_deadline(within).submit(is_past_deadline).unwrap());
    drop(held);
    assert_eq!(handles.map(|handle| handle.join().unwrap()), [false; 2]);
}

#[test]
fn the_pools_default_applies_unless_the_task_has_its_own() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 4).start_deadline(MOMENT).build().unwrap();
    let held = hold_as(pool.task().start_deadline(DISTANT));
    let own = pool.task().start_deadline(DISTANT).submit(|| 42).unwrap();
    assert_eq!(fate(pool.submit(|| ()).unwrap()), Expired);
    drop(held);
    assert_eq!(own.join().unwrap(), 42);
}

#[test]
fn a_new_default_applies_to_later_tasks_only() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 4).build().unwrap();
    let held = hold(&pool);
    let earlier = pool.submit(|| 42).unwrap();
    pool.reconfigure(|config| config.start_deadline = Some(MOMENT)).unwrap();
    assert_eq!(fate(pool.submit(|| ()).unwrap()), Expired);
    drop(held);
    assert_eq!(earlier.join().unwrap(), 42);
}

#[test]
fn an_expired_task_leaves_its_place_to_a_live_one() {
    let _guard = fail_if_hung();
    for policy in POLICIES {
        let pool = sized(1, 1, 2).rejection_policy(policy).build().unwrap();
        let _held = hold(&pool);
        pool.execute(|| ()).unwrap();
        let within = Duration::from_millis(1);
        pool.task().start_deadline(within).execute(|| ()).unwrap();
        // Whether or not the timer has had a turn, the place is free from the deadline on.
        std::thread::sleep(2 * within);
        pool.execute(|| ()).unwrap();
        let stats = pool.stats();
        assert_eq!((stats.queued, stats.dropped.expired, stats.rejected.total()), (2, 1, 0));
    }
}

#[test]
fn a_task_that_arrives_late_neither_runs_nor_displaces_another() {
    let _guard = fail_if_hung();
    for policy in POLICIES {
        let pool = sized(1, 1, 1).rejection_policy(policy).build().unwrap();
        let late = || pool.task().start_deadline(Duration::ZERO).submit(|| ());
        assert_eq!((fate(late().unwrap()), pool.stats().threads_started), (Expired, 0));
        let held = hold(&pool);
        let live = pool.submit(|| 42).unwrap();
        assert_eq!(fate(late().unwrap()), Expired, "{policy}");
        assert_eq!((pool.stats().dropped.expired, pool.stats().rejected.total()), (2, 0));
        pool.shutdown();
        assert_eq!(late().unwrap_err().reason(), RejectReason::ShutDown);
        drop(held);
        assert_eq!(live.join().unwrap(), 42);
    }
}

#[test]
fn a_submitter_waits_for_room_no_longer_than_the_deadline() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 0).rejection_policy(Block).build().unwrap();
    let _held = hold(&pool);
    let soon = || pool.task().start_deadline(MOMENT);
    let awaited = futures_lite::future::block_on(soon().submit_async(|| ()));
    for handle in [awaited, soon().submit(|| ()), soon().submit_timeout(|| (), DISTANT)] {
        assert_eq!(fate(handle.unwrap()), Expired);
    }
    assert_eq!((pool.stats().blocked_submitters, pool.stats().dropped.expired), (0, 3));
    assert_balanced(&pool);
}

#[test]
fn a_worker_waits_for_room_no_longer_than_the_deadline() {
    let _guard = fail_if_hung();
    let pool = sized(2, 2, 0).rejection_policy(Block).build().unwrap();
    let _held = hold_as(keyed(&pool, "a"));
    let outer = from_task(&pool, |pool| {
        fate(keyed(&pool, "a").start_deadline(MOMENT).submit(|| ()).unwrap())
    });
    assert!(outer.wait_timeout(PATIENCE));
    assert_eq!(outer.join().unwrap(), Expired);
}

#[test]
fn a_task_expires_while_its_new_thread_is_stuck_in_the_start_hook() {
    let _guard = fail_if_hung();
    let (held, stuck) = Held::task();
    let stuck = Mutex::new(Some(stuck));
    let hook = move || stuck.lock().unwrap().take().unwrap()();
    let (pool, held) = (sized(1, 1, 4).on_thread_start(hook).build().unwrap(), held);
    let late = keyed(&pool, "a").start_deadline(MOMENT).submit(|| ()).unwrap();
    let next = keyed(&pool, "a").submit(|| 42).unwrap();
    assert_eq!(fate(late), Expired);
    drop(held);
    assert_eq!(next.join().unwrap(), 42);
    assert_balanced(&pool);
}

#[test]
fn tasks_expire_while_the_pool_is_paused_or_draining() {
    let pool = sized(1, 1, 4).build().unwrap();
    let _held = hold(&pool);
    let soon = || pool.task().start_deadline(MOMENT).submit(|| ()).unwrap();
    pool.pause();
    assert_eq!(fate(soon()), Expired);
    let late = soon();
    pool.shutdown();
    assert_eq!(fate(late), Expired);
}

#[test]
fn a_running_task_sees_its_deadline_pass_and_keeps_its_result() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 4).build().unwrap();
    let watch = || eventually("the deadline passes", is_past_deadline);
    // On a busy machine it may expire before it starts.
    eventually("a task starts in time", || {
        let ended = pool.task().start_deadline(MOMENT).submit(watch).unwrap().join();
        ended.inspect_err(|error| assert_eq!(error.kind(), Expired)).is_ok()
    });
    assert!(!pool.submit(is_past_deadline).unwrap().join().unwrap(), "the next task has none");
    assert!(!is_past_deadline());
}

#[test]
fn an_expired_tasks_destructor_may_use_the_pool_and_panic() {
    let (pool, log) = (sized(1, 1, 4).build().unwrap(), Log::new());
    let _held = hold(&pool);
    for _ in 0..2 {
        let (own, log) = (pool.clone(), log.clone());
        let hostile = OnDrop::new(move || {
            log.push(own.execute(|| ()).is_ok());
            crate::fail();
        });
        let late = pool.task().start_deadline(MOMENT).submit(hostile.in_task()).unwrap();
        assert_eq!(fate(late), Expired);
    }
    eventually("both are dropped", || log.entries().len() == 2);
    assert_eq!(log.entries(), [true; 2]);
}
