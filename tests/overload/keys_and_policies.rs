//! Where a key's order and the rejection policy cannot both be kept, the order is.

use std::sync::mpsc;
use std::thread;

use crewpool::RejectionPolicy::{Block, CallerRuns, Discard, DiscardOldest};
use crewpool::{JoinErrorKind, RejectReason};

use crate::support::*;
use crate::{fail, hold_as, keyed};

#[test]
fn a_caller_runs_a_task_whose_key_is_free_and_holds_that_key() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 1).rejection_policy(CallerRuns).build().unwrap();
    let worker = hold(&pool);
    let filler = pool.submit(|| ()).unwrap();
    let (on_caller, task) = Held::task();
    let caller = from_thread(&pool, |pool| keyed(&pool, "a").execute(task).unwrap());
    on_caller.wait_until_started();
    drop(worker);
    filler.join().unwrap();

    let next = keyed(&pool, "a").submit(|| ()).unwrap();
    pool.shutdown();
    assert!(!next.wait_timeout(MOMENT), "an idle worker may not start it");
    drop(on_caller);
    caller.join().unwrap();
    next.join().unwrap();
    assert_eq!(pool.stats().rejected.ran_on_caller(), 1);
}

#[test]
fn a_panic_on_the_caller_frees_the_key() {
    let pool = sized(1, 1, 0).rejection_policy(CallerRuns).build().unwrap();
    let _held = hold(&pool);
    assert_eq!(fate(keyed(&pool, "a").submit(fail).unwrap()), JoinErrorKind::Panicked);
    assert_eq!(pool.stats().active_keys, 0);
}

#[test]
fn a_caller_waits_for_room_if_the_key_is_taken() {
    let _guard = fail_if_hung();
    for policy in [CallerRuns, Block] {
        let (pool, log) = (sized(1, 1, 1).rejection_policy(policy).build().unwrap(), Log::new());
        let held = hold_as(keyed(&pool, "a"));
        keyed(&pool, "a").execute(log.task(1)).unwrap();
        let second = log.task(2);
        let caller = from_thread(&pool, |pool| keyed(&pool, "a").execute(second).unwrap());
        until_blocked(&pool, 1);
        drop(held);
        caller.join().unwrap();
        pool.close();
        let rejected = pool.stats().rejected;
        assert_eq!((log.entries(), rejected.waited(), rejected.total()), (vec![1, 2], 1, 1));
    }
}

#[test]
fn submitters_waiting_for_a_full_key_keep_their_order_and_let_others_by() {
    let _guard = fail_if_hung();
    let pool = sized(2, 2, 8).max_queued_per_key(1).rejection_policy(Block).build().unwrap();
    let (held, log) = (hold_as(keyed(&pool, "hot")), Log::new());
    keyed(&pool, "hot").execute(log.task(0)).unwrap();
    let callers = [1, 2, 3].map(|turn| {
        let task = log.task(turn);
        let caller = from_thread(&pool, |pool| keyed(&pool, "hot").execute(task).unwrap());
        until_blocked(&pool, turn);
        caller
    });
    keyed(&pool, "cold").submit(|| ()).unwrap().join().unwrap();
    pool.submit(|| ()).unwrap().join().unwrap();
    drop(held);
    callers.into_iter().for_each(|caller| caller.join().unwrap());
    pool.close();
    assert_eq!(log.entries(), [0, 1, 2, 3]);
}

#[test]
fn a_full_key_loses_its_own_tasks_and_the_rest_stay_in_order() {
    for (policy, survivors) in [(Discard, [0, 1, 2]), (DiscardOldest, [0, 3, 4])] {
        let pool = sized(1, 1, 8).max_queued_per_key(2).rejection_policy(policy).build().unwrap();
        let (held, log) = (hold_as(keyed(&pool, "hot")), Log::new());
        pool.execute(log.task(0)).unwrap();
        (1..=4).for_each(|turn| keyed(&pool, "hot").execute(log.task(turn)).unwrap());
        drop(held);
        pool.close();
        assert_eq!(log.entries(), survivors, "{policy}");
    }
}

#[test]
fn a_task_that_could_never_get_in_behind_its_own_key_is_refused() {
    let _guard = fail_if_hung();
    for (policy, is_on_caller) in [(Block, false), (CallerRuns, false), (CallerRuns, true)] {
        let pool = sized(1, 1, 0).rejection_policy(policy).build().unwrap();
        let (_held, own) = (is_on_caller.then(|| hold(&pool)), pool.clone());
        let outer = keyed(&pool, "a").submit(move || keyed(&own, "a").execute(|| ()).unwrap_err());
        assert_eq!(outer.unwrap().join().unwrap().reason(), RejectReason::WouldDeadlock);
    }
}

#[test]
fn a_caller_run_task_waits_for_a_slot_behind_its_own_key() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 1).rejection_policy(CallerRuns).build().unwrap();
    let held = hold(&pool);
    pool.execute(|| ()).unwrap();
    let caller = from_thread(&pool, |pool| {
        let own = pool.clone();
        keyed(&pool, "a").submit(move || keyed(&own, "a").submit(|| 42)).unwrap().join().unwrap()
    });
    until_blocked(&pool, 1);
    drop(held);
    assert_eq!(caller.join().unwrap().unwrap().join().unwrap(), 42);
}

#[test]
fn a_worker_and_a_caller_that_wait_for_each_others_key_do_not_hang() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 2).rejection_policy(CallerRuns).build().unwrap();
    let ((go, told), log) = (mpsc::channel(), Log::new());
    let join_behind = |key: &'static str| {
        let (pool, log) = (pool.clone(), log.clone());
        move || log.push(keyed(&pool, key).submit(|| ()).unwrap().join().map_err(|e| e.kind()))
    };
    let (behind_caller, behind_worker) = (join_behind("caller"), join_behind("worker"));
    let on_worker = keyed(&pool, "worker").submit(move || {
        told.recv().unwrap();
        behind_caller();
    });
    let fillers = [(); 2].map(|()| pool.submit(|| ()).unwrap());
    let on_caller = keyed(&pool, "caller").submit(move || {
        assert!(fillers.iter().all(|filler| filler.cancel()));
        go.send(()).unwrap();
        behind_worker();
        thread::current().id()
    });
    assert_eq!(on_caller.unwrap().join().unwrap(), thread::current().id());
    on_worker.unwrap().join().unwrap();
    assert_eq!(log.entries(), [Err(JoinErrorKind::WouldDeadlock), Ok(())]);
}
