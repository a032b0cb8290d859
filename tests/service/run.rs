use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use crewpool::JoinErrorKind;
use futures_lite::future::block_on;

use crate::support::*;

#[test]
fn under_every_policy_run_waits_for_room_and_then_the_result() {
    let _guard = fail_if_hung();
    for policy in POLICIES {
        let pool = sized(1, 1, 1).rejection_policy(policy).build().unwrap();
        let (held, queued) = (hold(&pool), pool.submit(|| ()).unwrap());
        let running = waiting(pool.run(|| thread::current().id()));
        assert_eq!(pool.stats().blocked_submitters, 1);
        drop(held);
        assert_ne!(block_on(running).unwrap(), thread::current().id());
        queued.join().unwrap();
    }
}

#[test]
fn every_way_to_fail_is_a_join_error() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 0).build().unwrap();
    assert_eq!(block_on(pool.run(panic_quietly)).unwrap_err().kind(), JoinErrorKind::Panicked);

    let held = hold(&pool);
    let late = block_on(pool.task().start_deadline(MOMENT).run(|| ()));
    assert_eq!(late.unwrap_err().kind(), JoinErrorKind::Expired);

    let blocked = waiting(pool.run(|| ()));
    pool.shutdown();
    for error in [block_on(blocked).unwrap_err(), block_on(pool.run(|| ())).unwrap_err()] {
        assert_eq!(error.kind(), JoinErrorKind::ShutDown);
        assert!(error.to_string().starts_with(r#"pool "test" is shut down"#), "{error}");
    }
    drop(held);

    let broken = sized(1, 1, 0).thread_factory(|_| Err(io::Error::other("no"))).build().unwrap();
    let error = block_on(broken.run(|| ())).unwrap_err().try_into_panic().unwrap_err();
    assert_eq!(error.kind(), JoinErrorKind::Refused);
    assert!(error.to_string().contains("could not start a thread"), "{error}");
}

#[test]
fn dropping_run_cancels_its_task_wherever_that_is() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 1).build().unwrap(), Log::new());
    let ((start, started), own) = (mpsc::channel(), log.clone());
    let running = waiting(pool.run(move || {
        start.send(()).unwrap();
        crewpool::sleep(Duration::MAX).unwrap_err();
        own.push("stopped");
    }));
    started.recv().unwrap();
    let queued = waiting(pool.run(log.task("queued")));
    let blocked = waiting(pool.run(log.task("blocked")));
    drop((pool.run(log.task("never polled")), blocked, queued, running));
    assert_unharmed(&pool);
    assert_eq!(log.entries(), ["stopped"]);
    assert_eq!((pool.stats().dropped.cancelled, pool.stats().cancelled_running), (1, 1));
}
