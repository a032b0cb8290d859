//! Permits, against shutdown, resizing, drops and other submitters.

use crewpool::JoinErrorKind;
use shuttle::future::block_on;

use crate::support::*;

#[test]
fn the_last_place_goes_to_a_permit_or_a_task_but_not_both() {
    check(|| {
        let pool = pool(1, 1, 2);
        let held = hold(&pool);
        pool.execute(|| ()).unwrap();
        let (permit, is_accepted) =
            race(|| pool.try_reserve().ok(), || pool.try_execute(|| ()).is_ok());
        assert_ne!(permit.is_some(), is_accepted);
        let use_it = || permit.into_iter().for_each(|permit| permit.execute(|| ()).unwrap());
        race(use_it, || assert!(pool.try_execute(|| ()).is_err()));
        assert_eq!((pool.stats().queued, pool.stats().permits), (2, 0));
        drop(held);
        assert_eq!(finish(&pool).completed, 3);
    });
}

#[test]
fn a_permit_that_races_shutdown_runs_once_or_resolves_as_shut_down() {
    check(|| {
        let (pool, runs) =
            (builder(1, 1, any_of(&[0, 1])).prestart(maybe()).build().unwrap(), Runs::default());
        let first = maybe().then(|| pool.try_reserve().unwrap());
        let use_one = || block_on(pool.reserve()).ok().map(|it| outcome(it.submit(runs.task())));
        let close = || match maybe() {
            true => assert!(pool.close().terminated),
            false => drop(pool.shutdown_now()),
        };
        let (ended, ()) = race(use_one, close);
        assert!(matches!(ended, None | Some(Ok(()) | Err(JoinErrorKind::ShutDown))));
        assert_eq!(runs.count(), u64::from(ended == Some(Ok(()))));
        drop(first);
        assert_eq!(finish(&pool).permits, 0);
    });
}

#[test]
fn a_permit_that_races_a_resize_or_a_pause_is_honoured() {
    check(|| {
        let (pool, runs) = (builder(1, 2, 1).prestart(maybe()).build().unwrap(), Runs::default());
        let permits = [(); 3].map(|()| pool.try_reserve().unwrap());
        race(
            || permits.map(|permit| permit.execute(runs.task()).unwrap()),
            || match any_of(&[0, 1, 2]) {
                0 => resize(&pool, 1, 1),
                1 => pool.reconfigure(|config| config.queue_capacity = 0.into()).unwrap(),
                _ => pool.pause(),
            },
        );
        pool.resume();
        assert_eq!((finish(&pool).permits, runs.count()), (0, 3));
    });
}

#[test]
fn growing_gives_a_waiter_its_permit() {
    check(|| {
        let pool = pool(1, 1, 0);
        let first = pool.try_reserve().unwrap();
        let (second, ()) = race(|| block_on(pool.reserve()).unwrap(), || resize(&pool, 1, 2));
        for (permit, task) in [first, second].into_iter().zip(meeting(2)) {
            permit.execute(task).unwrap();
        }
        assert_eq!(finish(&pool).completed, 2);
    });
}

#[test]
fn a_dropped_permit_or_waiter_leaks_no_place_and_passes_it_on() {
    check(|| {
        let pool = pool(1, 1, 0);
        let task = || match any_of(&[0, 1, 2]) {
            0 => pool.task(),
            1 => pool.task().key(1),
            _ => pool.task().group(1),
        };
        let (permit, mut abandoned) = (task().try_reserve().unwrap(), Box::pin(task().reserve()));
        assert!(poll_once(abandoned.as_mut()).is_pending());
        race(|| block_on(task().run(|| ())).unwrap(), || race(|| drop(permit), || drop(abandoned)));
        assert_all_room_is_free(&pool, 1);
        assert_eq!(finish(&pool).permits, 0);
    });
}

#[test]
fn a_permit_does_not_keep_a_dropped_pool_open() {
    check(|| {
        let (pool, runs) = (builder(1, 1, 1).prestart(maybe()).build().unwrap(), Runs::default());
        let (used, unused) = (pool.try_reserve().unwrap(), pool.try_reserve().unwrap());
        let (ended, ()) = race(|| outcome(used.submit(runs.task())), || drop(pool));
        assert!(matches!((ended, runs.count()), (Ok(()), 1) | (Err(JoinErrorKind::ShutDown), 0)));
        drop(unused);
    });
}

#[test]
fn a_permits_task_wakes_a_worker_while_others_wait_for_room() {
    check(|| {
        let pool = builder(1, 1, 0).prestart(true).build().unwrap();
        come_to_rest();
        let (permit, mut next) = (pool.try_reserve().unwrap(), Box::pin(pool.reserve()));
        assert!(poll_once(next.as_mut()).is_pending());
        race(
            || block_on(permit.run(|| ())).unwrap(),
            || block_on(next).unwrap().execute(|| ()).unwrap(),
        );
        assert_eq!(finish(&pool).completed, 2);
    });
}
