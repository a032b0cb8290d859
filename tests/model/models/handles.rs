//! A handle against the worker that starts or ends its task.

use std::pin::Pin;

use crewpool::JoinErrorKind::{Cancelled, Evicted, Panicked};
use crewpool::RejectionPolicy;
use shuttle::future::block_on;

use crate::support::*;

#[test]
fn cancel_is_true_exactly_when_the_task_never_starts() {
    check(|| {
        let (pool, runs) = (builder(1, 1, 4).prestart(maybe()).build().unwrap(), Runs::default());
        pool.execute(|| ()).unwrap();
        let handle = pool.submit(runs.task()).unwrap();
        pool.execute(|| ()).unwrap();
        let (cancelled, also) = race(|| handle.cancel(), || handle.cancel());
        assert_eq!(cancelled, also);
        assert_eq!(outcome(handle), if cancelled { Err(Cancelled) } else { Ok(()) });
        assert_eq!(finish(&pool).dropped.cancelled, u64::from(cancelled));
        assert_eq!(runs.count(), u64::from(!cancelled));
    });
}

#[test]
fn cancelling_a_queued_task_frees_its_slot_at_once() {
    check(|| {
        let pool = pool(1, 1, 1);
        let held = hold(&pool);
        let queued = pool.submit(|| ()).unwrap();
        assert!(pool.execute(|| ()).is_err());
        race(|| drop(held), || queued.cancel().then(|| pool.execute(|| ()).unwrap()));
        assert_all_room_is_free(&pool, 2);
        finish(&pool);
    });
}

#[test]
fn a_sleeping_task_hears_its_cancellation() {
    check(|| {
        let pool = pool(1, 1, 1);
        let handle = pool.submit(|| crewpool::sleep(TICK).is_err()).unwrap();
        if maybe() {
            // The waiter shares the task's latch, and must outlast the wake-up meant for the task.
            assert!(race(|| handle.wait_timeout(TICK), || handle.cancel()).0);
        } else {
            pool.shutdown_now();
        }
        assert_eq!(outcome(handle), Ok(true));
        finish(&pool);
    });
}

#[test]
fn an_awaited_handle_wakes_its_latest_waker() {
    check(|| {
        let pool = pool(1, 1, 1);
        let mut handle = pool.submit(|| 42).unwrap();
        let result = match poll_once(Pin::new(&mut handle)) {
            std::task::Poll::Ready(result) => result,
            std::task::Poll::Pending => block_on(handle),
        };
        assert_eq!(result.unwrap(), 42);
        finish(&pool);
    });
}

#[test]
fn a_handle_resolves_when_its_task_is_evicted() {
    check(|| {
        let pool = builder(1, 1, 1).rejection_policy(RejectionPolicy::DiscardOldest);
        let (pool, runs) = (pool.build().unwrap(), Runs::default());
        let held = hold(&pool);
        let queued = pool.submit(runs.task()).unwrap();
        let (end, _) =
            race(|| outcome(queued), || race(|| drop(held), || pool.execute(|| ()).unwrap()));
        assert_eq!(end, if runs.count() == 1 { Ok(()) } else { Err(Evicted) });
        assert_eq!(finish(&pool).dropped.evicted, 1 - runs.count());
    });
}

#[test]
fn a_panic_is_shown_once_whenever_its_handle_is_dropped() {
    check(|| {
        let reports = Runs::default();
        let reported = reports.clone();
        let pool = builder(1, 1, 1).on_failure(move |_| reported.add()).build().unwrap();
        // This skips the panic hook, which would fail the model.
        let handle = pool.submit::<()>(|| std::panic::resume_unwind(Box::new("boom"))).unwrap();
        let joins = maybe();
        if joins {
            assert_eq!(outcome(handle), Err(Panicked));
        } else {
            drop(handle);
        }
        assert_eq!(finish(&pool).failed.panicked, 1);
        assert_eq!(reports.count(), u64::from(!joins));
    });
}
