use std::convert::Infallible;
use std::time::Duration;
use std::{io, iter};

use crewpool::{JoinErrorKind, Permit, Priority, RejectReason, TaskBuilder, ThreadPoolExecutor};
use futures_lite::future::block_on;

use crate::support::*;

fn reserve_all<'a>(task: impl Fn() -> TaskBuilder<'a>) -> (Vec<Permit>, RejectReason) {
    let permits = iter::from_fn(|| task().try_reserve().ok()).take(1000).collect();
    (permits, task().try_reserve().unwrap_err().reason())
}

#[test]
fn permits_hold_exactly_the_places_that_tasks_would_take() {
    let _guard = fail_if_hung();
    for (core, max, queue) in [(1, 1, 0), (2, 2, 3), (1, 3, 2), (0, 2, 0)] {
        for (prestart, eager) in [(false, false), (true, false), (false, true)] {
            let pool =
                sized(core, max, queue).prestart(prestart).eager_growth(eager).build().unwrap();
            let (permits, reason) = reserve_all(|| pool.task());
            assert_eq!((permits.len(), reason), (max + queue, RejectReason::Saturated));
            assert_eq!((pool.stats().permits, pool.stats().accepted), (max + queue, 0));
            let error = pool.try_execute(|| ()).unwrap_err().to_string();
            assert!(error.contains(&format!("queued, {} reserved)", max + queue)), "{error}");

            let held = Vec::from_iter(permits.into_iter().map(|permit| {
                let (held, task) = Held::task();
                permit.execute(task).unwrap();
                held
            }));
            eventually("every thread is busy", || pool.stats().active == max);
            assert_eq!((pool.stats().queued, pool.stats().permits), (queue, 0));
            drop(held);
            assert_unharmed(&pool);
        }
    }
}

#[test]
fn under_every_policy_no_task_takes_a_permits_place() {
    let _guard = fail_if_hung();
    for policy in POLICIES {
        let pool = sized(1, 1, 3).rejection_policy(policy).build().unwrap();
        let (held, permit) = (hold(&pool), pool.try_reserve().unwrap());
        assert_eq!(iter::from_fn(|| pool.try_execute(|| ()).ok()).count(), 2);
        let handle = permit.submit(|| 42);
        assert_eq!((pool.stats().queued, pool.stats().rejected.total()), (3, 1));
        drop(held);
        assert_eq!(handle.join().unwrap(), 42);
    }
}

#[test]
fn a_dropped_permit_or_wait_passes_its_place_down_the_line() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 0).build().unwrap(), Log::new());
    let permit = pool.try_reserve().unwrap();
    let [gives_up, never_looks, patient] = [(); 3].map(|()| waiting(pool.reserve()));
    let last = waiting(pool.run(log.task("last")));
    drop(gives_up);
    assert_eq!(pool.stats().rejected.refused(), 1);
    drop(permit);
    assert_eq!((pool.stats().permits, pool.stats().blocked_submitters), (1, 2));
    drop(never_looks);
    block_on(patient).unwrap().execute(log.task("patient")).unwrap();
    block_on(last).unwrap();
    assert_eq!((log.entries(), pool.stats().permits), (vec!["patient", "last"], 0));
}

#[test]
fn a_permit_outlasts_a_pause_and_a_smaller_pool() {
    let _guard = fail_if_hung();
    let pool = sized(2, 2, 2).build().unwrap();
    let (permits, _) = reserve_all(|| pool.task());
    pool.pause();
    let shrink = |config: &mut crewpool::PoolConfig| {
        (config.core_threads, config.max_threads, config.queue_capacity) = (1, 1, 0.into());
    };
    pool.reconfigure(shrink).unwrap();
    let handles = Vec::from_iter(permits.into_iter().map(|permit| permit.submit(|| 1)));
    assert_eq!((pool.stats().queued, pool.stats().active), (4, 0));
    let next = waiting(pool.reserve());
    pool.resume();
    assert_eq!(handles.into_iter().map(|handle| handle.join().unwrap()).sum::<i32>(), 4);
    assert_eq!(block_on(block_on(next).unwrap().run(|| 42)).unwrap(), 42);
}

#[test]
fn permits_do_not_hold_up_close_and_are_then_refused() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 1).build().unwrap();
    let [first, second] = [(); 2].map(|()| pool.try_reserve().unwrap());
    let blocked = waiting(pool.reserve());
    assert!(pool.close().terminated);
    assert_eq!(block_on(blocked).unwrap_err().reason(), RejectReason::ShutDown);
    assert_eq!(fate(first.submit(|| ())), JoinErrorKind::ShutDown);
    assert_eq!(second.execute(|| ()).unwrap_err().reason(), RejectReason::ShutDown);
    assert_eq!((pool.stats().permits, pool.stats().rejected.refused()), (0, 3));
    assert_balanced(&pool);
}

#[test]
fn a_permits_task_is_not_left_waiting_for_a_thread_that_cannot_start() {
    let pool = sized(1, 1, 1).thread_factory(|_| Err(io::Error::other("no"))).build().unwrap();
    assert_eq!(fate(pool.try_reserve().unwrap().submit(|| ())), JoinErrorKind::Refused);
    assert_eq!(pool.stats().permits, 0);
}

#[test]
fn options_apply_whether_they_are_set_before_or_after() {
    let _guard = fail_if_hung();
    let builder = sized(1, 1, 9).on_failure(|_| ());
    let pool = builder.build_with_state(|| Ok::<_, Infallible>(Vec::new())).unwrap();
    let reserve = || pool.task().report_errors().start_deadline(PATIENCE).try_reserve().unwrap();
    let push = |entry| move |log: &mut Vec<_>| Err::<(), _>(entry).inspect_err(|_| log.push(entry));
    pool.pause();
    reserve().options(|task| task.key(1)).execute(push("normal")).unwrap();
    reserve().options(|task| task.priority(Priority::High)).execute(push("high")).unwrap();
    drop(reserve().run(push("cancelled")));
    let late = reserve().options(|task| task.start_deadline(Duration::ZERO)).submit(push("late"));
    let (last, own) = (block_on(pool.task().name("last").key(1).reserve()).unwrap(), pool.clone());
    let last = last.submit(move |log| (log.clone(), own.running_tasks().remove(0).name));
    pool.resume();
    assert_eq!(last.join().unwrap(), (vec!["high", "normal"], Some("last".into())));
    assert_eq!((fate(late), pool.stats().failed.errored), (JoinErrorKind::Expired, 2));
}

#[test]
fn permits_count_towards_their_keys_limit() {
    let _guard = fail_if_hung();
    let pool = sized(4, 4, 9).max_queued_per_key(2).build().unwrap();
    let (mut permits, reason) = reserve_all(|| pool.task().key("hot"));
    assert_eq!((permits.len(), reason), (3, RejectReason::KeyLimit));
    let same_key = waiting(pool.task().key("hot").run(|| "hot"));
    assert_eq!(block_on(pool.task().key("cold").run(|| "cold")).unwrap(), "cold");
    permits.pop();
    assert_eq!(block_on(same_key).unwrap(), "hot");

    // Tasks behind a key need the queue, however many threads are free.
    let pool = sized(4, 4, 1).build().unwrap();
    let (permits, _) = reserve_all(|| pool.task().key("hot"));
    let same_key = waiting(pool.task().key("hot").run(|| "hot"));
    assert_eq!((permits.len(), pool.stats().blocked_submitters), (2, 1));
    drop(permits);
    assert_eq!(block_on(same_key).unwrap(), "hot");
}

#[test]
fn a_group_that_floods_a_pool_with_permits_leaves_room_for_another() {
    let _guard = fail_if_hung();
    let flood = |pool: &ThreadPoolExecutor| {
        let (permits, reason) = reserve_all(|| pool.task().group("flood"));
        assert_eq!(reason, RejectReason::GroupLimit);
        let more = waiting(pool.task().group("flood").reserve());
        let quiet = pool.task().group("quiet").try_reserve().unwrap();
        assert_eq!(quiet.submit(|| 42).join().unwrap(), 42);
        let count = permits.len();
        drop(permits);
        drop(block_on(more).unwrap());
        count
    };
    assert!((16..22).contains(&flood(&sized(2, 2, 20).build().unwrap())));
    // Above its cap, a group's permits stand for queued tasks.
    assert!((2..=4).contains(&flood(&sized(50, 50, 4).max_running_per_group(1).build().unwrap())));
}
