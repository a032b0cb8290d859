//! The monitor's search for waits that can never end.

use crewpool::JoinErrorKind::{Interrupted, WouldDeadlock};
use crewpool::{JoinErrorKind, RejectReason, RejectionPolicy, TaskHandle, ThreadPoolExecutor};
use shuttle::sync::mpsc;

use crate::support::*;

type Joined = Result<(), JoinErrorKind>;

fn blocking_pool(threads: usize, queue: usize) -> ThreadPoolExecutor {
    builder(threads, threads, queue).rejection_policy(RejectionPolicy::Block).build().unwrap()
}

/// Runs `body` against several searches at any moment, and then one whenever all is at rest.
fn searched<R: Send>(pools: &[&ThreadPoolExecutor], body: impl FnOnce() -> R + Send) -> R {
    let search = || ThreadPoolExecutor::break_deadlocks(pools);
    let search_at_random = || {
        for _ in 0..4 {
            (0..any_of(&[0, 10, 40])).for_each(|_| dawdle());
            search();
        }
    };
    with_monitor(search, || race(search_at_random, body).1)
}

/// Submits a task that runs `next`, and joins it.
fn call(pool: &ThreadPoolExecutor, next: impl FnOnce() -> Joined + Send + 'static) -> Joined {
    outcome(pool.submit(next).unwrap())?
}

#[test]
fn tasks_that_join_each_other_in_a_ring_get_exactly_one_error() {
    check(|| {
        let pools = [pool(2, 2, 4), pool(1, 1, 4)];
        let (length, errors) = (any_of(&[1, 2, 3]), Runs::default());
        let (mut senders, handles): (Vec<_>, Vec<_>) = (0..length)
            .map(|_| {
                let (sender, next) = mpsc::channel::<TaskHandle<()>>();
                let errors = errors.clone();
                let task = move || match outcome(next.recv().unwrap()) {
                    Err(WouldDeadlock) => errors.add(),
                    other => other.unwrap(),
                };
                (sender, pools[any_of(&[0, 1])].submit(task).unwrap())
            })
            .unzip();
        senders.rotate_left(1);
        senders.iter().zip(handles).for_each(|(sender, handle)| sender.send(handle).unwrap());
        searched(&[&pools[0], &pools[1]], || ());
        come_to_rest();
        ThreadPoolExecutor::break_deadlocks(&[&pools[0], &pools[1]]);
        assert_eq!(pools.each_ref().map(|pool| finish(pool).completed).iter().sum::<u64>(), length);
        assert_eq!(errors.count(), 1);
    });
}

#[test]
fn a_task_that_only_waits_for_a_cycle_gets_no_error() {
    check(|| {
        // The order of the pools and their threads decides where the search begins.
        let mut pools = [(); 3].map(|()| builder(1, 1, 2).prestart(true).build().unwrap());
        pools.rotate_left(any_of(&[0, 1, 2]));
        let [a, b, outside] = pools;
        let ((held, wait), inner_a, inner_b) = (held_task(), a.clone(), b.clone());
        // The last task is queued behind the first, on a worker that cannot lend its turn.
        let cycle = a.submit(move || call(&inner_b, move || call(&inner_a, || Ok(())))).unwrap();
        let bystander = outside.submit(move || (wait(), outcome(cycle)).1).unwrap();
        if maybe() {
            // Its wait is then the latest, which is the one that would be chosen in a cycle.
            tick_at_rest();
        }
        drop(held);
        let end = searched(&[&a, &b, &outside], || outcome(bystander));
        assert_eq!(end, Ok(Ok(Err(WouldDeadlock))));
        assert_eq!([&a, &b, &outside].map(|pool| finish(pool).completed), [2, 1, 1]);
    });
}

#[test]
fn workers_blocked_on_each_others_full_pools_get_exactly_one_error() {
    check(|| {
        let queue = any_of(&[0, 1]);
        let (a, b) = (blocking_pool(1, queue), blocking_pool(1, queue));
        let started = [(&a, &b), (&b, &a)].map(|(own, other)| {
            let ((held, wait), other) = (held_task(), other.clone());
            let task = move || (wait(), other.execute(|| ()).err().map(|it| it.reason())).1;
            let handle = own.submit(task).unwrap();
            (0..queue).for_each(|_| own.execute(|| ()).unwrap());
            (held, handle)
        });
        let handles = started.map(|(_, handle)| handle);
        let ends = searched(&[&a, &b], || handles.map(|handle| outcome(handle).unwrap()));
        let errors: Vec<_> = ends.into_iter().flatten().collect();
        assert_eq!(errors, [RejectReason::WouldDeadlock]);
        assert_eq!(finish(&a).completed + finish(&b).completed, 3 + 2 * queue as u64);
    });
}

#[test]
fn a_wait_behind_a_tasks_own_key_fails_without_the_monitor() {
    check(|| {
        let pool = builder(2, 2, 4).rejection_policy(RejectionPolicy::Block);
        let pool = pool.max_queued_per_key(1).build().unwrap();
        let inner = pool.clone();
        let outer = pool.task().key("key").submit(move || {
            let behind = inner.task().key("key").submit(|| ()).unwrap();
            (outcome(behind), inner.task().key("key").execute(|| ()).unwrap_err().reason())
        });
        assert_eq!(outcome(outer.unwrap()), Ok((Err(WouldDeadlock), RejectReason::WouldDeadlock)));
        assert_eq!(finish(&pool).completed, 2);
    });
}

#[test]
fn nested_waits_on_one_pool_are_never_taken_for_a_cycle() {
    check(|| {
        let pool = blocking_pool(any_of(&[1, 2]), any_of(&[0, 1, 4]));
        let nest = || {
            let inner = pool.clone();
            call(&pool, move || {
                let key = any_of(&["a", "b"]);
                let children = [(); 2].map(|()| inner.task().key(key).submit(dawdle).unwrap());
                children.into_iter().rev().try_for_each(outcome)
            })
        };
        let disturb = || match any_of(&["nothing", "pause", "resize"]) {
            "pause" => (pool.pause(), pool.resume()).1,
            "resize" => resize(&pool, 1, any_of(&[1, 2])),
            _ => {}
        };
        let ends = searched(&[&pool], || race(disturb, || race(nest, nest)).1);
        assert_eq!(ends, (Ok(()), Ok(())));
        assert_eq!(finish(&pool).completed, 6);
    });
}

#[test]
fn waits_between_two_pools_are_never_taken_for_a_cycle() {
    check(|| {
        let (a, b) = (blocking_pool(2, any_of(&[0, 2])), blocking_pool(1, any_of(&[0, 2])));
        // The first pool has a second worker for the call that comes back.
        let there_and_back = || {
            let (inner_a, inner_b) = (a.clone(), b.clone());
            call(&a, move || call(&inner_b, move || call(&inner_a, || Ok(()))))
        };
        let ends = searched(&[&a, &b], || [there_and_back(), there_and_back()]);
        assert_eq!(ends, [Ok(()), Ok(())]);
        assert_eq!((finish(&a).completed, finish(&b).completed), (4, 2));
    });
}

#[test]
fn waits_that_take_turns_in_each_direction_are_never_taken_for_a_cycle() {
    check(|| {
        let (a, b) = (pool(1, 1, 2), pool(1, 1, 2));
        let (inner_a, inner_b) = (a.clone(), b.clone());
        // The second worker starts to wait for the first just as the first stops waiting for it.
        let first = move || {
            let quick = inner_b.submit(dawdle).unwrap();
            let back = inner_b.submit(move || call(&inner_a, || Ok(()))).unwrap();
            (outcome(quick), back)
        };
        let ends = searched(&[&a, &b], || {
            let (quick, back) = outcome(a.submit(first).unwrap()).unwrap();
            (quick, outcome(back))
        });
        assert_eq!(ends, (Ok(()), Ok(Ok(()))));
        assert_eq!((finish(&a).completed, finish(&b).completed), (2, 2));
    });
}

#[test]
fn a_cycle_through_the_only_turn_is_found_although_a_worker_is_idle() {
    check(|| {
        let (a, b, errors) = (pool(1, 1, 2), pool(1, 1, 2), Runs::default());
        let ((held, wait), inner_a, inner_b) = (held_task(), a.clone(), b.clone());
        let (inner, counted) = (a.clone(), errors.clone());
        let on_spare = move || {
            wait();
            assert_eq!(call(&inner_b, move || call(&inner_a, || Ok(()))), Err(WouldDeadlock));
            counted.add();
        };
        let outer = a.submit(move || outcome(inner.submit(on_spare).unwrap())).unwrap();
        come_to_rest();
        // The worker stops waiting, and leaves its turn with the spare.
        outer.cancel();
        assert_eq!(outcome(outer), Ok(Err(Interrupted)));
        drop(held);
        come_to_rest();
        ThreadPoolExecutor::break_deadlocks(&[&a, &b]);
        assert_eq!((finish(&a).completed, finish(&b).completed, errors.count()), (3, 1, 1));
    });
}

#[test]
fn a_cycle_through_a_join_that_has_no_turn_to_lend_is_found() {
    check(|| {
        let (a, b, errors) = (blocking_pool(1, 1), pool(1, 1, 2), Runs::default());
        let (sender, outer) = mpsc::channel::<TaskHandle<()>>();
        let (inner_a, inner_b, counted) = (a.clone(), b.clone(), errors.clone());
        let note = move |end: Joined| {
            _ = end.map_err(|kind| (assert_eq!(kind, WouldDeadlock), counted.add()))
        };
        let task = move || {
            let note_on_spare = note.clone();
            let on_spare =
                move || note_on_spare(call(&inner_b, move || outcome(outer.recv().unwrap())));
            inner_a.execute(on_spare).unwrap();
            // The spare keeps the turn that this lends it, and so the worker goes on without one.
            let queued = inner_a.submit(|| ()).unwrap();
            note(outcome(queued));
        };
        sender.send(a.submit(task).unwrap()).unwrap();
        tick_at_rest();
        come_to_rest();
        ThreadPoolExecutor::break_deadlocks(&[&a, &b]);
        assert_eq!((finish(&a).completed, finish(&b).completed, errors.count()), (3, 1, 1));
    });
}

/// Submits up to two tasks like itself to any pool, and joins, cancels or detaches each.
fn wait_at_random(pools: &[ThreadPoolExecutor; 2], depth: u32) {
    let submit = |_| {
        let (inner, mut task) = (pools.clone(), pools[any_of(&[0, 1])].task());
        if let Some(key) = any_of(&[None, None, Some("a"), Some("b")]) {
            task = task.key(key);
        }
        task.submit(move || wait_at_random(&inner, depth - 1)).ok()
    };
    let children = if depth == 0 { 0 } else { any_of(&[1, 2]) };
    for child in (0..children).filter_map(submit).collect::<Vec<_>>() {
        match any_of(&["join", "join", "join", "cancel", "detach"]) {
            "join" => assert!(matches!(outcome(child), Ok(()) | Err(WouldDeadlock | Interrupted))),
            "cancel" => _ = child.cancel(),
            _ => {}
        }
    }
}

#[test]
fn any_waits_between_two_pools_end_in_progress_or_an_error() {
    check(|| {
        let pools = [(); 2].map(|()| {
            let (core, max) = any_of(&[(1, 1), (1, 1), (1, 2), (2, 2)]);
            let policy = any_of(&[
                RejectionPolicy::Block,
                RejectionPolicy::Block,
                RejectionPolicy::CallerRuns,
            ]);
            let pool = builder(core, max, any_of(&[0, 1, 2])).rejection_policy(policy);
            pool.max_queued_per_key(any_of(&[1, 2])).build().unwrap()
        });
        let (inner, is_idle) =
            (pools.clone(), |pool: &ThreadPoolExecutor| pool.running_tasks().is_empty());
        pools[0].execute(move || wait_at_random(&inner, 3)).unwrap();
        // Each round ends at least one wait.
        for _ in 0..40 {
            come_to_rest();
            if pools.iter().all(is_idle) {
                break;
            }
            ThreadPoolExecutor::break_deadlocks(&pools.each_ref());
            advance(TICK);
        }
        pools.iter().for_each(|pool| _ = finish(pool));
    });
}
