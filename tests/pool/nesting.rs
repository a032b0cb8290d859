//! A pool's own tasks join, submit and close.

use std::sync::mpsc;
use std::thread;

use crewpool::RejectionPolicy::{Block, CallerRuns};
use crewpool::{JoinError, JoinErrorKind, RejectReason, ThreadPoolExecutor};

use crate::support::*;

fn fibonacci(pool: ThreadPoolExecutor, n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let parts = [1, 2].map(|less| from_task(&pool, move |pool| fibonacci(pool, n - less)));
    parts.into_iter().map(|part| part.join().unwrap()).sum()
}

#[test]
fn the_pool_does_not_deadlock_on_itself() {
    let _guard = fail_if_hung();
    for (threads, queue) in [(1, 0), (1, 4), (2, 1), (4, 64)] {
        for policy in [Block, CallerRuns] {
            let pool = sized(threads, threads, queue).rejection_policy(policy).build().unwrap();
            assert_eq!(from_task(&pool, |pool| fibonacci(pool, 13)).join().unwrap(), 233);
            assert_balanced(&pool);
        }
    }
}

#[test]
fn the_only_worker_can_join_a_queued_task() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 4).build().unwrap();
    let outer = from_task(&pool, |pool| pool.submit(|| 42).unwrap().join().unwrap());
    assert_eq!(outer.join().unwrap(), 42);
    assert_eq!((pool.stats().accepted, pool.stats().completed), (2, 2));
}

#[test]
fn a_worker_of_another_pool_waits_for_the_queue() {
    let _guard = fail_if_hung();
    let (pool, other) = (sized(1, 1, 4).build().unwrap(), sized(1, 1, 4).build().unwrap());
    let held = hold(&pool);
    let queued = pool.submit(|| thread::current().id()).unwrap();
    let joiner = other.submit(|| queued.join().unwrap() != thread::current().id()).unwrap();
    assert!(!joiner.wait_timeout(MOMENT));
    drop(held);
    assert!(joiner.join().unwrap());
}

#[test]
fn a_worker_that_blocks_on_its_own_queue_keeps_the_order() {
    let _guard = fail_if_hung();
    let (pool, log) = (ThreadPoolExecutor::fixed("test", 1, 1).unwrap(), Log::new());
    let tasks = [log.task("queued"), log.task("blocked")];
    from_task(&pool, |pool| tasks.map(|task| pool.execute(task).unwrap())).join().unwrap();
    pool.close();
    assert_eq!(log.entries(), ["queued", "blocked"]);
}

#[test]
fn joins_nest_to_a_cap_and_then_return_an_error() {
    fn descend(pool: ThreadPoolExecutor, depth: u32) -> (u32, JoinError) {
        let below = move |pool| if depth < 100 { Some(descend(pool, depth + 1)) } else { None };
        from_task(&pool, below).join().map_or_else(|error| (depth, error), Option::unwrap)
    }
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 4).wait_for_tasks(false).build().unwrap();
    let (depth, error) = from_task(&pool, |pool| descend(pool, 0)).join().unwrap();
    assert_eq!((depth, error.kind()), (64, JoinErrorKind::WouldDeadlock));
}

#[test]
fn submits_nest_to_a_cap_and_then_return_an_error() {
    fn descend(pool: ThreadPoolExecutor, depth: u32) -> (u32, RejectReason) {
        let own = pool.clone();
        match pool.submit(move || descend(own, depth + 1)) {
            Ok(handle) => handle.join().unwrap(),
            Err(rejected) => (depth, rejected.reason()),
        }
    }
    let _guard = fail_if_hung();
    for policy in [Block, CallerRuns] {
        let pool = sized(1, 1, 0).rejection_policy(policy).build().unwrap();
        let deepest = from_task(&pool, |pool| descend(pool, 0)).join().unwrap();
        assert_eq!(deepest, (64, RejectReason::WouldDeadlock));
    }
}

#[test]
fn tasks_that_join_each_other_get_an_error() {
    let _guard = fail_if_hung();
    let (pool, (tell, told)) = (sized(2, 2, 0).build().unwrap(), mpsc::channel());
    let [(to_first, first), (to_second, second)] = [(); 2].map(|()| {
        let ((give, given), tell) = (mpsc::channel::<crewpool::TaskHandle<()>>(), tell.clone());
        let join = move || tell.send(given.recv().unwrap().join().map_err(|e| e.kind())).unwrap();
        (give, pool.submit(join).unwrap())
    });
    to_first.send(second).unwrap();
    to_second.send(first).unwrap();
    let ends = Vec::from_iter(told.iter().take(2));
    assert_eq!(ends, [Err(JoinErrorKind::WouldDeadlock), Ok(())]);
}

#[test]
fn nesting_does_not_override_pause() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 4).build().unwrap();
    let outer = from_task(&pool, |pool| {
        pool.pause();
        pool.submit(|| 42).unwrap().join().unwrap()
    });
    eventually("the inner task is queued", || pool.stats().queued == 1);
    assert!(!outer.wait_timeout(MOMENT));
    pool.resume();
    assert_eq!(outer.join().unwrap(), 42);
}

#[test]
fn nesting_does_not_override_key_order() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 8).build().unwrap(), Log::new());
    let (own, tasks) = (pool.clone(), [log.task(1), log.task(2)]);
    let outer = pool.task().key("outer").submit(move || {
        let [_, second] = tasks.map(|task| own.task().key("inner").submit(task).unwrap());
        second.join().unwrap();
        own.task().key("outer").submit(|| ()).unwrap().join().unwrap_err().kind()
    });
    assert_eq!(outer.unwrap().join().unwrap(), JoinErrorKind::WouldDeadlock);
    assert_eq!(log.entries(), [1, 2]);
}

#[test]
fn a_caller_run_task_may_wait_for_the_queue() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 1).rejection_policy(CallerRuns).build().unwrap();
    let held = hold(&pool);
    let queued = pool.submit(|| 42).unwrap();
    let on_caller = pool.submit(|| {
        drop(held);
        queued.join().unwrap()
    });
    assert_eq!(on_caller.unwrap().join().unwrap(), 42);
    assert_eq!(pool.stats().rejected.ran_on_caller(), 1);
}

#[test]
fn on_its_own_worker_closing_does_not_wait() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 4).build().unwrap(), Log::new());
    let queued = log.task("queued");
    let inside = from_task(&pool, |pool| {
        pool.execute(|| {
            thread::sleep(MOMENT);
            queued();
        })
        .unwrap();
        let awaited = futures_lite::future::block_on(pool.close_async());
        [pool.close().terminated, awaited.terminated, pool.await_termination(PATIENCE * 10)]
    });
    assert_eq!(inside.join().unwrap(), [false; 3]);
    drop(pool);
    assert_eq!(log.entries(), ["queued"], "the last handle still waits");
}

#[test]
fn a_task_may_drop_the_last_handle_and_the_queue_drains() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 4).build().unwrap();
    let held = hold(&pool);
    let (dropper, behind) = (from_task(&pool, drop), pool.submit(|| 42).unwrap());
    drop((pool, held));
    dropper.join().unwrap();
    assert_eq!(behind.join().unwrap(), 42);
}
