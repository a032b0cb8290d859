//! Joining, waiting, awaiting and cancelling.

use std::sync::mpsc;
use std::time::Instant;

use crewpool::{JoinErrorKind, is_cancelled, sleep};
use futures_lite::future::block_on;

use crate::support::*;

#[test]
fn a_handle_can_be_waited_on_then_joined_or_awaited() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 4).build().unwrap();
    let held = hold(&pool);
    let (joined, awaited) = (pool.submit(|| 1).unwrap(), pool.submit(|| 2).unwrap());
    let began = Instant::now();
    assert!(!joined.wait_timeout(MOMENT) && !joined.is_finished());
    assert!(began.elapsed() >= MOMENT);
    drop(held);
    assert_eq!(block_on(awaited).unwrap(), 2);
    assert!(joined.is_finished() && joined.wait_timeout(MOMENT));
    assert_eq!(joined.join().unwrap(), 1);
}

#[test]
fn a_panic_comes_with_its_payload_and_the_worker_lives_on() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 4).build().unwrap();
    let error = pool.submit(|| std::panic::panic_any(17_u8)).unwrap().join().unwrap_err();
    assert_eq!(error.kind(), JoinErrorKind::Panicked);
    assert_eq!(error.try_into_panic().unwrap().downcast_ref(), Some(&17_u8));
    assert_eq!(pool.submit(|| 42).unwrap().join().unwrap(), 42);
    let stats = pool.stats();
    assert_eq!((stats.active, stats.threads_started), (0, 1));
    assert_eq!((stats.completed, stats.failed.panicked), (2, 1));
}

#[test]
fn dropping_a_handle_detaches_the_task() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 4).build().unwrap(), Log::new());
    let (held, seen) = (hold(&pool), log.clone());
    drop(pool.submit(move || seen.push(is_cancelled())).unwrap());
    drop(held);
    pool.close();
    assert_eq!(log.entries(), [false]);
}

#[test]
fn cancelling_a_queued_task_frees_its_slot_at_once() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 1).build().unwrap(), Log::new());
    let held = hold(&pool);
    let (owned, run) = (OnDrop::new(log.task("b dropped")), log.task("b ran"));
    let cancelled = pool.submit(move || (run(), drop(owned))).unwrap();
    assert!(cancelled.cancel() && cancelled.cancel());
    assert_eq!((pool.stats().queued, log.entries()), (0, vec!["b dropped"]));
    pool.execute(log.task("c ran")).unwrap();
    let error = cancelled.join().unwrap_err().try_into_panic().unwrap_err();
    assert_eq!(error.kind(), JoinErrorKind::Cancelled);
    drop(held);
    pool.close();
    assert_eq!((log.entries(), pool.stats().dropped.cancelled), (vec!["b dropped", "c ran"], 1));
}

#[test]
fn cancelling_a_running_task_signals_it_alone_and_keeps_its_result() {
    let _guard = fail_if_hung();
    let (pool, (start, started)) = (sized(1, 1, 4).build().unwrap(), mpsc::channel());
    let running = pool.submit(move || {
        start.send(is_cancelled()).unwrap();
        (sleep(PATIENCE * 10).is_err(), is_cancelled())
    });
    let (running, next) = (running.unwrap(), pool.submit(is_cancelled).unwrap());
    assert!(!started.recv().unwrap());
    assert!(!running.cancel());
    assert_eq!(running.join().unwrap(), (true, true));
    assert!(next.wait_timeout(PATIENCE) && !next.cancel());
    assert!(!next.join().unwrap());
    assert_eq!(pool.stats().dropped.total(), 0);
}

#[test]
fn a_task_run_inside_a_cancelled_one_is_not_cancelled() {
    let _guard = fail_if_hung();
    let pool =
        sized(1, 1, 0).rejection_policy(crewpool::RejectionPolicy::CallerRuns).build().unwrap();
    let (start, started) = mpsc::channel();
    let outer = from_task(&pool, move |pool| {
        start.send(()).unwrap();
        sleep(PATIENCE * 10).unwrap_err();
        (pool.submit(is_cancelled).unwrap().join().unwrap(), is_cancelled())
    });
    started.recv().unwrap();
    outer.cancel();
    assert_eq!(outer.join().unwrap(), (false, true));
}

#[test]
fn outside_a_task_nothing_is_cancelled_and_sleep_lasts() {
    let began = Instant::now();
    // A stale wake-up must not shorten it.
    std::thread::current().unpark();
    assert_eq!((sleep(MOMENT), is_cancelled()), (Ok(()), false));
    assert!(began.elapsed() >= MOMENT);
}

#[test]
fn an_opted_in_handle_cancels_its_task_when_dropped() {
    let _guard = fail_if_hung();
    let (pool, (tell, told)) = (sized(1, 1, 1).build().unwrap(), mpsc::channel());
    let running = pool.task().cancel_on_drop().submit(move || {
        tell.send(Ok(())).unwrap();
        tell.send(sleep(PATIENCE * 10)).unwrap();
    });
    told.recv().unwrap().unwrap();
    let queued = pool.task().cancel_on_drop().submit(|| ()).unwrap();

    // A refused task has no handle to drop, and its error can still run it.
    let log = Log::new();
    pool.task().cancel_on_drop().submit(log.task("refused")).unwrap_err().into_task().run();
    assert_eq!(log.entries(), ["refused"]);

    drop(queued);
    assert_eq!((pool.stats().queued, pool.stats().dropped.cancelled), (0, 1));
    drop(running);
    told.recv().unwrap().unwrap_err();
}
