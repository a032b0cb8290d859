//! What a shutdown does with tasks that wait for their time.

use crewpool::JoinErrorKind::ShutDown;
use crewpool::RejectReason;

use crate::support::*;
use crate::{HOUR, NOW};

#[test]
fn close_runs_what_is_due_and_hands_back_the_rest() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 0).build().unwrap(), Log::new());
    pool.pause();
    let later = pool.task().name("later").delay(HOUR).submit(log.task("later")).unwrap();
    (0..2).for_each(|_| pool.task().delay(NOW).execute(log.task("due")).unwrap());
    assert_eq!(pool.stats().overdue, 2);

    let mut report = pool.close();
    assert!(report.terminated);
    assert_eq!((log.entries(), fate(later)), (vec!["due"; 2], ShutDown));
    assert_eq!((report.unstarted.len(), pool.stats().dropped.shutdown), (1, 1));
    assert_eq!(report.unstarted[0].info().name.as_deref(), Some("later"));
    report.unstarted.remove(0).run();
    assert_eq!(log.entries().last(), Some(&"later"));
    assert_balanced(&pool);

    let refused = pool.task().delay(HOUR).execute(|| ()).unwrap_err();
    assert_eq!(refused.reason(), RejectReason::ShutDown);
}

#[test]
fn shutdown_resolves_the_handles_and_keeps_the_tasks_for_close() {
    let pool = sized(1, 1, 0).build().unwrap();
    let later = pool.task().delay(HOUR).submit(|| ()).unwrap();
    pool.shutdown();
    assert_eq!(fate(later), ShutDown);
    assert!(pool.await_termination(PATIENCE));
    assert_eq!(pool.close().unstarted.len(), 1);
    assert_eq!(pool.close().unstarted.len(), 0);
}

#[test]
fn shutdown_now_hands_back_the_queued_the_overdue_and_the_waiting() {
    let pool = sized(1, 1, 1).build().unwrap();
    pool.pause();
    for (name, delay) in [("waiting", HOUR), ("queued", NOW), ("overdue", NOW)] {
        pool.task().name(name).delay(delay).execute(|| ()).unwrap();
    }
    let names = pool.shutdown_now().into_iter().map(|task| task.info().name.unwrap().to_string());
    assert_eq!(Vec::from_iter(names), ["queued", "overdue", "waiting"]);
    assert_eq!(pool.stats().dropped.shutdown, 3);
    assert_balanced(&pool);
}
