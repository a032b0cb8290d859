//! Tasks that wait for each other in a circle go on, or one of them gets an error.

use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use crewpool::RejectionPolicy::{Block, CallerRuns};
use crewpool::{JoinError, JoinErrorKind, RejectReason, Rejected, TaskHandle, ThreadPoolExecutor};

use crate::child::{alone, each_alone};
use crate::fixtures::A_WHILE;
use crate::support::*;

/// 1 for a `WouldDeadlock`, and otherwise the count that the joined task gave.
fn errors_in(joined: Result<usize, JoinError>) -> usize {
    joined.unwrap_or_else(|error| {
        assert_eq!(error.kind(), JoinErrorKind::WouldDeadlock);
        1
    })
}

fn refusals_in(submitted: Result<(), Rejected>) -> usize {
    submitted
        .map_err(|rejected| assert_eq!(rejected.reason(), RejectReason::WouldDeadlock))
        .map_or(1, |()| 0)
}

fn blocking_pools(count: usize, queue: usize) -> Vec<ThreadPoolExecutor> {
    let pool = |n| one_thread(&format!("pool-{n}"), queue).rejection_policy(Block).build().unwrap();
    (0..count).map(pool).collect()
}

#[test]
fn joins_that_lead_back_to_the_first_pools_only_worker_end() {
    fn visit(mut route: Vec<ThreadPoolExecutor>) -> usize {
        route.pop().map_or(0, |pool| errors_in(pool.submit(|| visit(route)).unwrap().join()))
    }
    each_alone([2, 3], |count| {
        let pools = blocking_pools(count, 4);
        assert!(visit([&pools[..], &pools[..1]].concat()) <= 1);
        pools.iter().for_each(assert_unharmed);
    });
}

#[test]
fn workers_that_wait_for_room_in_each_others_pools_go_on() {
    each_alone([(2, 0), (2, 2), (3, 2)], |(count, queue)| {
        let (pools, all_full) = (blocking_pools(count, queue), Arc::new(Barrier::new(count)));
        let tasks = Vec::from_iter((0..count).map(|n| {
            let (next, all_full) = (pools[(n + 1) % count].clone(), all_full.clone());
            from_task(&pools[n], move |own| {
                while own.try_execute(|| ()).is_ok() {}
                all_full.wait();
                refusals_in(next.execute(|| ()))
            })
        }));
        assert!(tasks.into_iter().map(|task| task.join().unwrap()).sum::<usize>() <= 1);
        pools.iter().for_each(assert_unharmed);
    });
}

#[test]
fn a_cycle_of_a_join_and_a_wait_for_room_ends() {
    alone(|| {
        let pools = blocking_pools(2, 0);
        let other = pools[1].clone();
        let first = from_task(&pools[0], move |own| {
            errors_in(other.submit(move || refusals_in(own.execute(|| ()))).unwrap().join())
        });
        assert!(first.join().unwrap() <= 1);
        pools.iter().for_each(assert_unharmed);
    });
}

#[test]
fn a_cycle_through_a_key_and_another_pool_is_an_error_for_one_member() {
    // With no policy, the other pool's task joins one behind the key. With one, it waits for room.
    each_alone([None, Some(Block), Some(CallerRuns)], |policy| {
        let keyed = sized(2, 2, 8).max_queued_per_key(1).rejection_policy(policy.unwrap_or(Block));
        let (keyed, other) = (keyed.build().unwrap(), one_thread("other", 4).build().unwrap());
        let (own, second) = (keyed.clone(), other.clone());
        let wait_for_the_key = move || {
            let behind = own.task().key(1).submit(|| 0).unwrap();
            match policy {
                None => errors_in(behind.join()),
                Some(_) => refusals_in(own.task().key(1).execute(|| ())),
            }
        };
        let holder = move || errors_in(second.submit(wait_for_the_key).unwrap().join());
        assert_eq!(keyed.task().key(1).submit(holder).unwrap().join().unwrap(), 1);
        [other, keyed].iter().for_each(assert_unharmed);
    });
}

#[test]
fn running_tasks_of_two_pools_that_join_each_other_get_one_error() {
    alone(|| {
        let (pools, errors) = (blocking_pools(2, 4), Log::new());
        let [(to_first, first), (to_second, second)] = [0, 1].map(|n| {
            let ((send, other), errors) = (mpsc::channel::<TaskHandle<usize>>(), errors.clone());
            let task = move || {
                errors.push(errors_in(other.recv().unwrap().join()));
                0
            };
            (send, pools[n].submit(task).unwrap())
        });
        to_first.send(second).unwrap();
        to_second.send(first).unwrap();
        eventually("both joins end", || errors.entries().len() == 2);
        assert_eq!(errors.entries(), [1, 0]);
    });
}

#[test]
fn a_cycle_through_a_spare_that_has_outlived_every_worker_gets_an_error() {
    alone(|| {
        let pool = sized(0, 1, 4).keep_alive(MOMENT).build().unwrap();
        let other = one_thread("other", 4).build().unwrap();
        let ((go, may_go), (end, ended)) = (mpsc::channel::<()>(), mpsc::channel());
        let parent = from_task(&pool, |own| {
            let on_spare = from_task(&own, move |own| {
                may_go.recv().unwrap();
                let back = move || errors_in(own.submit(|| 0).unwrap().join());
                end.send(errors_in(other.submit(back).unwrap().join())).unwrap();
            });
            on_spare.join().is_ok()
        });
        eventually("a spare starts", || pool.stats().spare_threads == 1);
        parent.cancel();
        eventually("the worker retires", || pool.stats().threads == 1);
        go.send(()).unwrap();
        assert_eq!(ended.recv_timeout(PATIENCE), Ok(1));
    });
}

#[test]
fn another_pools_worker_gets_a_spare_when_the_capped_group_that_it_needs_is_waiting() {
    // With a queue it joins the group's task, and with none it waits for room.
    each_alone([4, 0], |queue| {
        let pool = sized(3, 3, queue).max_running_per_group(1).rejection_policy(Block);
        let (pool, other) = (pool.build().unwrap(), one_thread("other", 4).build().unwrap());
        let (own, again) = (pool.clone(), pool.clone());
        let last =
            move || again.task().group("a").submit(|| 0).map_or(1, |it| errors_in(it.join()));
        let second = move || errors_in(other.submit(last).unwrap().join());
        let first = move || errors_in(own.task().group("b").submit(second).unwrap().join());
        assert_eq!(pool.task().group("a").submit(first).unwrap().join().unwrap(), 0);
    });
}

#[test]
fn two_thousand_chained_joins_fit_on_small_stacks() {
    const TASKS: usize = 2_000;
    each_alone(["a chain", "a ring"], |shape| {
        let pool = sized(TASKS, TASKS, 0).stack_size(128 << 10).build().unwrap();
        let (to_first, for_first) = mpsc::channel::<TaskHandle<usize>>();
        let ((start, started), (end, ended)) = (mpsc::channel(), mpsc::channel());
        let mut last = None;
        let mut for_first = Some(for_first);
        for _ in 0..TASKS {
            let (previous, for_first) = (last.take(), for_first.take());
            let (start, end) = (start.clone(), end.clone());
            let task = move || {
                start.send(()).unwrap();
                let joined = previous.or_else(|| for_first?.recv().ok());
                end.send(joined.map_or(0, |joined| errors_in(joined.join()))).unwrap();
                0
            };
            last = Some(pool.submit(task).unwrap());
            started.recv().unwrap();
        }
        // A search for cycles that starts late must also meet the whole chain.
        thread::sleep(2 * A_WHILE);
        let is_ring = shape == "a ring";
        if is_ring {
            to_first.send(last.unwrap()).unwrap();
        }
        drop((to_first, end));
        assert_eq!(ended.iter().sum::<usize>(), usize::from(is_ring));
        assert_eq!(pool.close().completed, TASKS as u64);
        assert_eq!(pool.stats().failed.total(), 0);
    });
}
