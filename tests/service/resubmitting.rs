use std::time::Duration;

use crewpool::{JoinErrorKind, Priority, TaskHandle};
use futures_lite::future::block_on;

use crate::support::*;

#[test]
fn a_task_that_is_refused_twice_still_gives_its_value() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 0).build().unwrap();
    let held = hold(&pool);
    let twice =
        pool.try_submit(|| 42).or_else(|rejected| pool.resubmit_timeout(rejected, Duration::ZERO));
    let room = waiting(pool.resubmit_async::<TaskHandle<i32>>(twice.unwrap_err()));
    drop(held);
    assert_eq!(block_on(room).unwrap().join().unwrap(), 42);
    assert_eq!(pool.stats().rejected.refused(), 2);
    assert_balanced(&pool);
}

#[test]
fn another_pool_takes_it_with_its_options() {
    let _guard = fail_if_hung();
    let (closed, other) = (sized(1, 1, 0).build().unwrap(), sized(1, 1, 4).build().unwrap());
    closed.shutdown();
    let refused = || {
        let (task, own) = (closed.task().name("moved").priority(Priority::High), other.clone());
        task.key(7).cancel_on_drop().submit(move || own.running_tasks().remove(0).name)
    };
    let moved =
        || refused().or_else(|rejected| other.resubmit_timeout(rejected, PATIENCE)).unwrap();
    // This takes the label that "moved" has in the first pool.
    let held = hold(&other);
    let (kept, dropped) = (moved(), moved());
    assert_eq!((other.stats().queued_high, other.stats().queued_behind_key), (2, 1));
    drop(dropped);
    assert_eq!(other.stats().dropped.cancelled, 1);
    drop(held);
    assert_eq!(kept.join().unwrap().as_deref(), Some("moved"));
}

#[test]
fn its_deadline_does_not_move() {
    let pool = sized(1, 1, 0).build().unwrap();
    let held = hold(&pool);
    let refused = pool.task().start_deadline(MOMENT).try_submit(|| ());
    let again = refused.or_else(|rejected| pool.resubmit_timeout(rejected, PATIENCE));
    assert_eq!(fate(again.unwrap()), JoinErrorKind::Expired);
    drop(held);
}

#[test]
fn a_rejection_handler_can_pass_tasks_to_another_pool() {
    let _guard = fail_if_hung();
    let (overflow, log) = (sized(1, 1, 4).build().unwrap(), Log::new());
    let own = overflow.clone();
    let handler = move |rejected| own.resubmit_timeout(rejected, Duration::ZERO);
    let pool = sized(1, 1, 0).rejection_handler(handler).build().unwrap();
    let _held = hold(&pool);
    pool.execute(log.task("executed")).unwrap();
    assert_eq!(pool.submit(|| 42).unwrap().join().unwrap(), 42);
    assert_eq!((overflow.stats().completed, log.entries()), (2, vec!["executed"]));
}

#[test]
fn asking_for_no_handle_detaches_the_task() {
    let failures = Log::new();
    let own = failures.clone();
    let pool = sized(1, 1, 0).on_failure(move |it| own.push(it.message.clone())).build().unwrap();
    let held = hold(&pool);
    let rejected = pool.task().cancel_on_drop().try_submit(panic_quietly).unwrap_err();
    drop(held);
    pool.resubmit_timeout::<()>(rejected, PATIENCE).unwrap();
    pool.close();
    assert_eq!(failures.entries(), ["on purpose"]);
}

#[test]
#[should_panic(expected = "TaskHandle<u8>`; ask for the type that the refused call returns")]
fn asking_for_another_type_says_so() {
    let pool = sized(1, 1, 0).build().unwrap();
    pool.shutdown();
    let _ = pool.resubmit_timeout::<TaskHandle<u8>>(pool.submit(|| "text").unwrap_err(), PATIENCE);
}
