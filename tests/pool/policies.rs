//! What a full pool does with one task more.

use std::sync::mpsc;
use std::thread;

use crewpool::RejectionPolicy::*;
use crewpool::{JoinErrorKind, RejectReason, ThreadPoolExecutor};

use crate::support::*;

#[test]
fn abort_says_why_describes_the_pool_and_gives_the_task_back() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 1).build().unwrap(), Log::new());
    let _held = hold(&pool);
    pool.execute(|| ()).unwrap();
    // The first refusal takes another path than those that follow it.
    for n in 0..2 {
        let (rejected, line) = (pool.task().name("c").submit(log.task(n)).unwrap_err(), line!());
        assert_eq!(rejected.reason(), RejectReason::Saturated);
        assert_eq!(
            rejected.to_string(),
            "pool \"test\" is full (1 of 1 threads, 1 of 1 queued); try later, or raise max_threads or queue_capacity"
        );
        let task = rejected.into_task();
        let info = task.info();
        assert_eq!((info.name.as_deref(), info.location.line()), (Some("c"), line));
        assert_eq!(log.entries().len(), n);
        task.run();
    }
    assert_eq!(log.entries(), [0, 1]);
}

#[test]
fn refusals_are_counted_apart_from_accepted_tasks() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 1).build().unwrap();
    let held = hold(&pool);
    pool.execute(|| ()).unwrap();
    (0..3).for_each(|_| _ = pool.execute(|| ()).unwrap_err());
    drop(held);
    pool.close();
    let stats = pool.stats();
    assert_eq!((stats.accepted, stats.completed, stats.rejected.total()), (2, 2, 3));
    assert!(format!("{stats:?}").contains("Rejections { refused: 3, ran_on_caller: 0,"));
}

#[test]
fn caller_runs_runs_the_task_here_and_keeps_its_panic_in_the_handle() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 0).rejection_policy(CallerRuns).build().unwrap();
    let _held = hold(&pool);
    let handle = pool.submit(|| thread::current().id()).unwrap();
    assert!(handle.is_finished() && !handle.cancel());
    assert_eq!(handle.join().unwrap(), thread::current().id());
    assert_eq!(fate(pool.submit(|| panic!("here")).unwrap()), JoinErrorKind::Panicked);
    let stats = pool.stats();
    assert_eq!((stats.accepted, stats.rejected.ran_on_caller(), stats.failed.panicked), (1, 2, 1));
}

#[test]
fn discard_drops_the_newcomer_and_discard_oldest_the_head() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 2).rejection_policy(Discard).build().unwrap(), Log::new());
    let held = hold(&pool);
    let [a, _b, c] = ["a", "b", "c"].map(|name| pool.submit(log.task(name)).unwrap());
    assert_eq!(fate(c), JoinErrorKind::Discarded);

    pool.reconfigure(|config| config.rejection_policy = DiscardOldest).unwrap();
    pool.execute(log.task("d")).unwrap();
    assert_eq!(fate(a), JoinErrorKind::Evicted);
    drop(held);
    pool.close();
    assert_eq!(log.entries(), ["b", "d"]);
    let stats = pool.stats();
    assert_eq!((stats.rejected.discarded(), stats.rejected.displaced_another()), (1, 1));
    assert_eq!((stats.accepted, stats.dropped.evicted), (4, 1));
}

#[test]
fn block_lets_submitters_in_one_by_one_in_order() {
    let _guard = fail_if_hung();
    for capacity in [0, 1] {
        let (pool, log) = (ThreadPoolExecutor::fixed("test", 1, capacity).unwrap(), Log::new());
        let held = hold(&pool);
        (0..capacity).for_each(|_| pool.execute(|| ()).unwrap());
        let producers = [0, 1, 2, 3].map(|n| {
            let task = log.task(n);
            let producer = from_thread(&pool, |pool| pool.execute(task));
            until_blocked(&pool, n + 1);
            producer
        });
        assert!(!producers.iter().any(thread::JoinHandle::is_finished));
        drop(held);
        producers.into_iter().for_each(|producer| producer.join().unwrap().unwrap());
        pool.close();
        assert_eq!((log.entries(), pool.stats().rejected.waited()), (vec![0, 1, 2, 3], 4));
    }
}

#[test]
fn a_handler_may_run_keep_drop_or_refuse_the_task() {
    let _guard = fail_if_hung();
    let (keep, kept) = mpsc::channel();
    let builder = sized(1, 1, 0).rejection_handler(move |rejected| {
        let task = rejected.into_task();
        match task.info().name.as_deref() {
            Some("run") => task.run(),
            Some("keep") => keep.send(task).unwrap(),
            _ => drop(task),
        }
        Ok(())
    });
    let pool = builder.build().unwrap();
    let _held = hold(&pool);
    let submit = |name| pool.task().name(name).submit(|| 42).unwrap();

    assert_eq!(submit("run").join().unwrap(), 42);
    assert_eq!(fate(submit("drop")), JoinErrorKind::Discarded);
    let later = submit("keep");
    assert!(!later.is_finished());
    kept.recv().unwrap().run();
    assert_eq!(later.join().unwrap(), 42);
    assert_eq!((pool.stats().rejected.handled(), pool.stats().accepted), (3, 1));

    let refusing = sized(1, 1, 0).rejection_policy(Discard).rejection_handler(Err).build().unwrap();
    let _held = hold(&refusing);
    assert_eq!(refusing.execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
}

#[test]
fn a_task_that_a_handler_keeps_can_be_cancelled() {
    let _guard = fail_if_hung();
    let ((keep, kept), log) = (mpsc::channel(), Log::new());
    let builder = sized(1, 1, 0).rejection_handler(move |rejected| {
        keep.send(rejected.into_task()).unwrap();
        Ok(())
    });
    let pool = builder.build().unwrap();
    let _held = hold(&pool);
    let handle = pool.submit(log.task("cancelled")).unwrap();
    assert!(handle.cancel());
    assert_eq!(fate(handle), JoinErrorKind::Cancelled);
    drop(pool.task().cancel_on_drop().submit(log.task("dropped")).unwrap());
    drop(pool.submit(log.task("detached")).unwrap());
    kept.try_iter().for_each(|task| task.run());
    assert_eq!(log.entries(), ["detached"]);
}
