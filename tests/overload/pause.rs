//! A paused pool admits tasks and starts none.

use crewpool::RejectionPolicy::{Block, CallerRuns};
use crewpool::{JoinErrorKind, PoolState};

use crate::POLICIES;
use crate::support::*;

#[test]
fn running_tasks_finish_and_no_other_starts_until_resume() {
    let (pool, log) = (sized(1, 1, 4).build().unwrap(), Log::new());
    let held = hold(&pool);
    pool.execute(log.task("before")).unwrap();
    pool.pause();
    drop(held);
    eventually("the running task finishes", || pool.stats().completed == 1);
    let last = pool.submit(log.task("during")).unwrap();
    assert!(!last.wait_timeout(MOMENT));
    let stats = pool.stats();
    assert_eq!((stats.state, stats.active, stats.queued), (PoolState::Paused, 0, 2));
    pool.resume();
    assert!(last.wait_timeout(PATIENCE));
    assert_eq!((pool.stats().state, log.entries()), (PoolState::Running, vec!["before", "during"]));
}

#[test]
fn admission_goes_on_up_to_capacity_and_then_to_the_policy() {
    let _guard = fail_if_hung();
    for (position, policy) in POLICIES.into_iter().enumerate() {
        // Neither an idle worker nor a thread that could be added counts as room.
        let pool = sized(1, 4, 2).prestart(true).rejection_policy(policy).build().unwrap();
        pool.pause();
        (0..2).for_each(|_| pool.execute(|| ()).unwrap());
        let submitter = from_thread(&pool, |pool| drop(pool.execute(|| ())));
        eventually("it is decided", || {
            submitter.is_finished() || pool.stats().blocked_submitters == 1
        });
        let stats = pool.stats();
        assert_eq!((stats.threads, stats.queued, stats.completed), (1, 2, 0));
        pool.resume();
        submitter.join().unwrap();
        let by = pool.stats().rejected;
        let fired =
            [by.refused(), by.ran_on_caller(), by.discarded(), by.displaced_another(), by.waited()];
        assert_eq!((fired[position], by.total()), (1, 1), "{policy}");
    }
}

#[test]
fn resume_gives_every_task_a_thread_that_it_may_have() {
    for builder in
        [sized(4, 4, 8), sized(4, 4, 8).prestart(true), sized(0, 4, 8).eager_growth(true)]
    {
        let pool = builder.build().unwrap();
        pool.pause();
        let queued = [(); 4].map(|()| {
            let (held, task) = Held::task();
            pool.execute(task).unwrap();
            held
        });
        pool.resume();
        queued.iter().for_each(Held::wait_until_started);
    }
}

#[test]
fn threads_that_retire_during_a_pause_strand_nothing() {
    let pool = sized(0, 1, 4).keep_alive(MOMENT).build().unwrap();
    let held = hold(&pool);
    pool.pause();
    let queued = pool.submit(|| ()).unwrap();
    drop(held);
    eventually("the worker retires", || pool.stats().threads == 0);
    pool.resume();
    assert!(queued.wait_timeout(PATIENCE));
}

#[test]
fn a_worker_waits_for_resume_rather_than_run_a_task_itself() {
    let _guard = fail_if_hung();
    for policy in [Block, CallerRuns] {
        let (pool, log) = (sized(1, 1, 0).rejection_policy(policy).build().unwrap(), Log::new());
        let inner = log.task("inner");
        let outer = from_task(&pool, |pool| {
            pool.pause();
            pool.execute(inner).unwrap();
        });
        until_blocked(&pool, 1);
        assert!(log.entries().is_empty());
        pool.resume();
        outer.join().unwrap();
        assert_eq!(log.entries(), ["inner"]);
    }
}

#[test]
fn shutdown_resumes_a_paused_pool_and_drains_it() {
    let (pool, log) = (sized(1, 1, 4).build().unwrap(), Log::new());
    pool.pause();
    (0..3).for_each(|turn| pool.execute(log.task(turn)).unwrap());
    pool.shutdown();
    pool.pause();
    assert!(pool.await_termination(PATIENCE), "a second pause has no effect");
    pool.resume();
    assert_eq!((pool.stats().state, log.entries()), (PoolState::Terminated, vec![0, 1, 2]));
}

#[test]
fn dropping_a_paused_pool_drains_it() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 4).build().unwrap(), Log::new());
    pool.pause();
    pool.execute(log.task("ran")).unwrap();
    drop(pool);
    assert_eq!(log.entries(), ["ran"]);
}

#[test]
fn shutdown_now_hands_back_a_paused_pools_queue() {
    let pool = sized(1, 1, 4).prestart(true).build().unwrap();
    pool.pause();
    let queued = pool.submit(|| ()).unwrap();
    assert_eq!((pool.shutdown_now().len(), fate(queued)), (1, JoinErrorKind::ShutDown));
    assert!(pool.await_termination(PATIENCE));
}
