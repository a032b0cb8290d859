//! One test for each guarantee. `memory.rs`, `nesting.rs` and `tests/faults` have the rest.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::thread;
use std::time::Duration;

use crewpool::{JoinErrorKind, RejectionPolicy, ThreadPoolExecutor};

use crate::support::*;

/// Submits, cancels and resizes at random. Returns how many tasks ran and how many did not.
fn churn(pool: &ThreadPoolExecutor, seed: u64, dropped: &Arc<AtomicU64>) -> (u64, u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let tasks = Vec::from_iter((0..500).map(|_| {
        let (runs, dropped) = (Arc::new(AtomicU8::new(0)), dropped.clone());
        let (count, owned) = (runs.clone(), OnDrop::new(move || _ = dropped.fetch_add(1, Relaxed)));
        let handle = pool.submit(move || (count.fetch_add(1, Relaxed), drop(owned))).ok();
        let mut never_starts = false;
        match random.u8(..20) {
            0..4 => never_starts = handle.as_ref().is_some_and(|handle| handle.cancel()),
            4 => pool.reconfigure(|config| config.max_threads = random.usize(1..5)).unwrap(),
            5 => pool.reconfigure(|c| c.queue_capacity = random.usize(1..9).into()).unwrap(),
            _ => {}
        }
        (handle, never_starts, runs)
    }));
    tasks.into_iter().fold((0, 0), |(ran, unrun), (handle, never_starts, runs)| {
        let has_value = handle.is_some_and(|handle| handle.join().is_ok());
        assert_eq!(runs.load(Relaxed), u8::from(has_value));
        assert!(!(has_value && never_starts));
        (ran + u64::from(has_value), unrun + u64::from(!has_value))
    })
}

#[test]
fn every_accepted_task_ends_exactly_once() {
    let _guard = fail_if_hung();
    for policy in POLICIES {
        let builder = sized(0, 4, 4).rejection_policy(policy).keep_alive(Duration::from_micros(50));
        let (pool, closures_dropped) = (builder.build().unwrap(), Arc::default());
        let producers = [1, 2, 3, 4].map(|seed| {
            let dropped = Arc::clone(&closures_dropped);
            from_thread(&pool, move |pool| churn(&pool, seed, &dropped))
        });
        let tallies = producers.map(|producer| producer.join().unwrap());
        let (ran, unrun) = tallies.iter().fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
        assert_balanced(&pool);
        let (stats, rejected) = (pool.stats(), pool.stats().rejected);
        assert_eq!((stats.queued, stats.active, closures_dropped.load(Relaxed)), (0, 0, 2000));
        assert_eq!(ran, stats.completed + rejected.ran_on_caller(), "{policy}");
        assert_eq!(unrun, stats.dropped.total() + rejected.refused() + rejected.discarded());
    }
}

#[test]
fn every_handle_resolves() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 1).rejection_policy(RejectionPolicy::Discard).build().unwrap();
    let _held_throughout = hold(&pool);
    let submit = || pool.submit(|| ()).unwrap();

    let expiring = pool.task().start_deadline(Duration::from_millis(1)).submit(|| ()).unwrap();
    assert_eq!(fate(expiring), JoinErrorKind::Expired);
    let cancelled = submit();
    cancelled.cancel();
    assert_eq!(fate(cancelled), JoinErrorKind::Cancelled);
    let queued = submit();
    assert_eq!(fate(submit()), JoinErrorKind::Discarded);
    pool.reconfigure(|config| config.rejection_policy = RejectionPolicy::DiscardOldest).unwrap();
    let newer = submit();
    assert_eq!(fate(queued), JoinErrorKind::Evicted);
    let _handed_back = pool.shutdown_now();
    assert_eq!(fate(newer), JoinErrorKind::ShutDown);

    let dropped = pool.stats().dropped;
    assert_eq!([dropped.expired, dropped.cancelled, dropped.evicted, dropped.shutdown], [1; 4]);
    assert_balanced(&pool);
}

#[test]
fn no_task_waits_while_a_worker_sleeps() {
    let _guard = fail_if_hung();
    for _ in 0..30 {
        let pool = sized(4, 4, 16).build().unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        (0..10).for_each(|_| meet(&pool, 4));
    }
    let pool = sized(32, 32, 64).prestart(true).build().unwrap();
    (0..20).for_each(|_| meet(&pool, 32));
}

/// One worker runs such a stream while the rest sleep, so it is their likeliest moment to miss a task.
#[test]
fn tasks_that_follow_a_stream_of_tiny_ones_all_get_a_thread() {
    let _guard = fail_if_hung();
    let pool = sized(8, 8, 10_000).prestart(true).build().unwrap();
    for round in 0..40 {
        (0..100 * round).for_each(|_| pool.execute(|| ()).unwrap());
        meet(&pool, 8);
    }
    assert_eq!(pool.close().completed, 100 * (0..40).sum::<u64>() + 40 * 8);
}

#[test]
fn a_task_that_arrives_as_the_last_worker_retires_is_run() {
    let _guard = fail_if_hung();
    let pool = sized(0, 1, 8).keep_alive(Duration::from_millis(1)).build().unwrap();
    for round in 0..200 {
        assert_eq!(pool.submit(move || round).unwrap().join().unwrap(), round);
        thread::sleep(Duration::from_micros(800 + 2 * round));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_pool_costs_nothing() {
    use std::fs;
    use std::path::Path;

    let _guard = fail_if_hung();
    let workers = Log::new();
    let started = workers.clone();
    let builder = sized(4, 4, 16).on_thread_start(move || {
        started.push(Path::new("/proc").join(fs::read_link("/proc/thread-self").unwrap()));
    });
    let pool = builder.build().unwrap();
    meet(&pool, 4);

    // A thread that spins is never asleep, and one that polls keeps switching.
    let activity = || {
        let statuses = workers.entries().into_iter().map(|path| path.join("status"));
        let statuses = String::from_iter(statuses.map(|path| fs::read_to_string(path).unwrap()));
        let telling = |line: &&str| line.starts_with("State:") || line.contains("ctxt_switches");
        String::from_iter(statuses.lines().filter(telling))
    };
    eventually("no worker stirs through a round of upkeep", || {
        let before = activity();
        before.matches("sleeping").count() == 4 && {
            thread::sleep(Duration::from_millis(300));
            activity() == before
        }
    });
}

#[test]
fn surplus_threads_retire_under_light_traffic() {
    let _guard = fail_if_hung();
    let pool = sized(1, 4, 0).keep_alive(Duration::from_millis(100)).build().unwrap();
    meet(&pool, 4);
    assert_eq!(pool.stats().threads_started, 4);
    // Workers that took turns would each get a task well within their keep-alive.
    eventually("the pool is back at core", || {
        pool.submit(|| ()).unwrap().join().unwrap();
        pool.stats().threads == 1
    });
}
