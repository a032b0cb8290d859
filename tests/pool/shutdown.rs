//! `shutdown`, `shutdown_now`, `close` and drop.

use std::cell::RefCell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crewpool::{JoinErrorKind, PoolState, RejectReason, TaskHandle, ThreadPoolExecutor};

use crate::own_process::own_process;
use crate::support::*;

/// A running task that ends, giving true, when it is asked to stop.
fn sleeper(pool: &ThreadPoolExecutor) -> TaskHandle<bool> {
    let (start, started) = mpsc::channel();
    let handle = pool.submit(move || {
        start.send(()).unwrap();
        crewpool::sleep(PATIENCE * 10).is_err()
    });
    started.recv().unwrap();
    handle.unwrap()
}

#[test]
fn shutdown_refuses_new_work_and_drains_without_signalling() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 4).build().unwrap();
    let held = hold(&pool);
    let queued = pool.submit(crewpool::is_cancelled).unwrap();
    assert!(!pool.is_shutdown() && !pool.await_termination(Duration::ZERO));
    pool.shutdown();
    assert!(pool.is_shutdown() && pool.execute(|| ()).is_err());
    assert!(!pool.await_termination(Duration::from_millis(50)) && !pool.is_terminated());
    drop(held);
    assert!(pool.await_termination(PATIENCE) && pool.is_terminated());
    assert!(!queued.join().unwrap());
    assert_eq!((pool.stats().state, pool.stats().threads), (PoolState::Terminated, 0));
}

#[test]
fn a_pool_that_never_had_a_thread_terminates_at_once_and_stays_so() {
    let pool = sized(1, 1, 4).build().unwrap();
    pool.shutdown();
    pool.pause();
    pool.resume();
    pool.reconfigure(|config| config.prestart = true).unwrap();
    assert!(pool.is_terminated() && pool.shutdown_now().is_empty() && pool.close().terminated);
    assert_eq!((pool.stats().state, pool.stats().threads_started), (PoolState::Terminated, 0));
}

#[test]
fn shutdown_releases_blocked_submitters() {
    let _guard = fail_if_hung();
    let pool = ThreadPoolExecutor::fixed("test", 1, 1).unwrap();
    let _held_throughout = hold(&pool);
    pool.execute(|| ()).unwrap();
    let producers = [(); 2].map(|()| from_thread(&pool, |pool| pool.execute(|| ())));
    until_blocked(&pool, 2);
    pool.shutdown();
    for producer in producers {
        assert_eq!(producer.join().unwrap().unwrap_err().reason(), RejectReason::ShutDown);
    }
}

#[test]
fn a_task_that_races_shutdown_runs_once_or_is_refused() {
    let _guard = fail_if_hung();
    for (policy, round) in POLICIES.into_iter().flat_map(|policy| (0..10).map(move |n| (policy, n)))
    {
        let pool = sized(1, 2, 2).rejection_policy(policy).build().unwrap();
        let ran = Arc::new(AtomicU64::new(0));
        let producers = [(); 3].map(|()| {
            let ran = ran.clone();
            from_thread(&pool, move |pool| {
                let results = std::iter::repeat_with(|| {
                    let ran = ran.clone();
                    pool.execute(move || _ = ran.fetch_add(1, Relaxed)).map_err(|e| e.reason())
                });
                let before_shutdown = results.take_while(|r| *r != Err(RejectReason::ShutDown));
                before_shutdown.filter(Result::is_ok).count() as u64
            })
        });
        eventually("tasks flow", || ran.load(Relaxed) >= round);
        pool.shutdown();
        if round % 2 == 1 {
            pool.shutdown_now().into_iter().for_each(|task| task.run());
        }
        assert!(pool.await_termination(PATIENCE));
        let taken: u64 = producers.into_iter().map(|producer| producer.join().unwrap()).sum();
        let stats = pool.stats();
        let dropped_by_policy = stats.rejected.discarded() + stats.dropped.evicted;
        assert_eq!(ran.load(Relaxed) + dropped_by_policy, taken, "{policy}: {stats:#?}");
        assert_eq!((stats.queued, stats.active), (0, 0));
        assert_balanced(&pool);
    }
}

#[test]
fn shutdown_now_signals_at_once_and_hands_back_the_queue_oldest_first() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 4).build().unwrap(), Log::new());
    let running = sleeper(&pool);
    pool.execute(log.task(1)).unwrap();
    let queued = pool.task().priority(crewpool::Priority::Low).submit(log.task(2)).unwrap();
    let seen = log.clone();
    pool.execute(move || seen.push(if crewpool::is_cancelled() { 0 } else { 3 })).unwrap();

    let unstarted = pool.shutdown_now();
    assert!(running.join().unwrap() && pool.await_termination(PATIENCE));
    assert!(log.entries().is_empty());
    unstarted.into_iter().for_each(|task| task.run());
    assert_eq!((log.entries(), pool.stats().dropped.shutdown), (vec![1, 2, 3], 3));
    assert_eq!(fate(queued), JoinErrorKind::ShutDown);
}

#[test]
fn close_drains_the_queue_and_reports_what_finished() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 4).build().unwrap();
    pool.submit(|| ()).unwrap().join().unwrap();
    let held = hold(&pool);
    pool.execute(|| ()).unwrap();
    let closing = from_thread(&pool, |pool| pool.close());
    eventually("closing begins", || pool.is_shutdown());
    drop(held);
    let report = closing.join().unwrap();
    assert!(report.terminated && report.unstarted.is_empty() && report.still_running.is_empty());
    assert_eq!((&*report.pool, report.completed, report.drained), ("test", 3, 2));
    let text = report.to_string();
    assert!(text.ends_with("3 completed (2 while closing), 0 never started, 0 still running"));
}

#[test]
fn close_without_wait_for_tasks_signals_at_once() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 4).wait_for_tasks(false).build().unwrap();
    let (running, queued) = (sleeper(&pool), pool.submit(|| ()).unwrap());
    let report = pool.close();
    assert_eq!((report.terminated, report.completed, report.unstarted.len()), (true, 1, 1));
    assert!(running.join().unwrap());
    assert_eq!(fate(queued), JoinErrorKind::ShutDown);
}

#[test]
fn at_its_limit_close_signals_hands_back_and_names_what_still_runs() {
    let _guard = fail_if_hung();
    let pool = sized(2, 2, 4).await_termination_timeout(MOMENT).build().unwrap();
    let (_held, line) = (hold(&pool), line!());
    let (running, queued) = (sleeper(&pool), pool.submit(|| ()).unwrap());

    let report = pool.close();
    assert!(!report.terminated && report.waited >= MOMENT && running.join().unwrap());
    assert_eq!((report.unstarted.len(), fate(queued)), (1, JoinErrorKind::ShutDown));
    let [oldest, _] = &report.still_running[..] else { panic!("{report}") };
    assert_eq!((oldest.name.as_deref(), oldest.location.line()), (Some("held"), line));
    assert!(oldest.age >= MOMENT / 2);
    assert!(report.to_string().contains(&format!("task \"held\" from {}:{line}", file!())));
    pool.close();
    assert_eq!((pool.stats().abandoned, pool.stats().dropped.shutdown), (2, 1));
}

#[test]
fn a_long_wait_logs_its_progress() {
    own_process(|| {
        let log = tempfile::NamedTempFile::new().unwrap();
        let subscriber = tracing_subscriber::fmt().with_ansi(false);
        subscriber.with_writer(log.reopen().unwrap()).init();
        let pool = sized(1, 1, 4).build().unwrap();
        let held = hold(&pool);
        pool.execute(|| ()).unwrap();
        let closing = from_thread(&pool, |pool| pool.close());
        let progress = r#"to drain pool="test" queued=1 active=1 oldest=task "held" from"#;
        eventually(progress, || std::fs::read_to_string(&log).unwrap().contains(progress));
        drop(held);
        assert!(closing.join().unwrap().terminated);
    });
}

#[test]
fn drop_does_not_wait_again_after_a_close_that_ran_out() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 4).await_termination_timeout(MOMENT).build().unwrap();
    let _held = hold(&pool);
    assert!(!pool.close().terminated);
    pool.reconfigure(|config| config.await_termination_timeout = Some(PATIENCE)).unwrap();
    let began = Instant::now();
    drop(pool);
    assert!(began.elapsed() < PATIENCE);
}

#[test]
fn only_the_last_clone_closes_the_pool_and_it_waits() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 4).build().unwrap(), Log::new());
    let clone = pool.clone();
    drop(pool);
    clone.execute(|| thread::sleep(MOMENT)).unwrap();
    let _outlives_the_pool = clone.submit(log.task("queued")).unwrap();
    drop(clone);
    assert_eq!(log.entries(), ["queued"]);
}

#[test]
fn terminated_means_that_the_threads_have_exited() {
    thread_local!(static LOCAL: RefCell<Option<OnDrop>> = const { RefCell::new(None) });
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 4).build().unwrap(), Log::new());
    let note = log.task("thread-local dropped");
    let slow = OnDrop::new(|| {
        thread::sleep(MOMENT);
        note();
    });
    pool.execute(|| LOCAL.set(Some(slow))).unwrap();
    pool.shutdown();
    eventually("the pool terminates", || pool.is_terminated());
    assert_eq!(log.entries(), ["thread-local dropped"]);
}
