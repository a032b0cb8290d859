//! The admission rules, in their order.

use std::sync::{Arc, Barrier};
use std::thread;

use crewpool::RejectReason;

use crate::support::*;

#[test]
fn after_shutdown_every_policy_and_form_refuses() {
    let _guard = fail_if_hung();
    for policy in POLICIES {
        let builder = sized(1, 1, 1).rejection_policy(policy).rejection_handler(|_| Ok(()));
        for builder in [builder, sized(1, 1, 1).rejection_policy(policy)] {
            let (pool, log) = (builder.build().unwrap(), Log::new());
            pool.shutdown();
            let refusals = [
                pool.execute(log.task(())).err(),
                pool.submit(log.task(())).err(),
                pool.try_execute(log.task(())).err(),
                pool.execute_timeout(log.task(()), PATIENCE).err(),
                futures_lite::future::block_on(pool.submit_async(log.task(()))).err(),
            ];
            for refusal in refusals {
                assert_eq!(refusal.unwrap().reason(), RejectReason::ShutDown, "{policy}");
            }
            assert_eq!((log.entries().len(), pool.stats().rejected.refused()), (0, 5));
        }
    }
}

#[test]
fn below_core_a_task_starts_a_thread_even_if_one_is_idle() {
    let _guard = fail_if_hung();
    let pool = sized(3, 3, 8).build().unwrap();
    assert_eq!(pool.stats().threads, 0);
    for expected in [1, 2, 3, 3] {
        pool.submit(|| ()).unwrap().join().unwrap();
        assert_eq!(pool.stats().threads, expected);
    }
}

#[test]
fn tasks_start_first_in_first_out() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 0).unbounded_queue().build().unwrap(), Log::new());
    let held = hold(&pool);
    (0..2000).for_each(|n| pool.execute(log.task(n)).unwrap());
    assert_eq!(pool.stats().queued, 2000);
    drop(held);
    (2000..4000).for_each(|n| pool.execute(log.task(n)).unwrap());
    pool.close();
    assert_eq!(log.entries(), Vec::from_iter(0..4000));
}

#[test]
fn with_no_core_threads_a_queued_task_still_gets_one() {
    let _guard = fail_if_hung();
    let pool = sized(0, 4, 8).build().unwrap();
    let _held = hold(&pool);
    pool.execute(|| ()).unwrap();
    assert_eq!((pool.stats().threads, pool.stats().queued), (1, 1));
}

#[test]
fn the_pool_fills_core_then_the_queue_then_max_then_refuses() {
    let _guard = fail_if_hung();
    let pool = sized(2, 4, 2).build().unwrap();
    let mut held = Vec::new();
    for expected in [(1, 0), (2, 0), (2, 1), (2, 2), (3, 2), (4, 2)] {
        let (release, task) = Held::task();
        pool.execute(task).unwrap();
        held.push(release);
        assert_eq!((pool.stats().threads, pool.stats().queued), expected);
    }
    // The threads above core were started for the newest tasks, not for the queue's head.
    held[4..].iter().for_each(Held::wait_until_started);
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
}

#[test]
fn submit_then_join_on_one_thread_with_no_queue_is_never_refused() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 0).build().unwrap();
    for n in 0..5000 {
        assert_eq!(pool.submit(move || n).unwrap().join().unwrap(), n);
    }
}

#[test]
fn a_burst_is_not_refused_while_workers_are_waking() {
    let _guard = fail_if_hung();
    let pool = sized(8, 8, 0).prestart(true).build().unwrap();
    let barrier = Arc::new(Barrier::new(8));
    for _ in 0..100 {
        let burst = Vec::from_iter((0..8).map(|_| {
            let barrier = barrier.clone();
            let handle = pool.submit(move || barrier.wait()).unwrap();
            assert_eq!(pool.stats().queued, 0, "a task handed to a worker is not queue depth");
            handle
        }));
        burst.into_iter().for_each(|handle| _ = handle.join().unwrap());
    }
}

#[test]
fn hooks_and_the_closures_destructor_run_before_the_result_is_published() {
    let _guard = fail_if_hung();
    let log = Log::new();
    let late = |log: Log<_>, entry| {
        move || {
            thread::sleep(MOMENT);
            log.push(entry);
        }
    };
    let after = late(log.clone(), "hook");
    let pool = sized(1, 1, 0).around_task(move |_, task| {
        task();
        after();
    });
    let (pool, captured) = (pool.build().unwrap(), OnDrop::new(late(log.clone(), "destructor")));
    pool.submit(captured.in_task()).unwrap().join().unwrap();
    assert_eq!(log.entries(), ["destructor", "hook"]);
}
