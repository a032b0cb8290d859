use std::convert::Infallible;
use std::time::Duration;
use std::{iter, thread};

use crewpool::{JoinErrorKind, PoolState, Priority, TestDriver};
use futures_lite::future::block_on;

use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn tasks_run_one_at_a_time_in_the_pools_order_and_only_when_told() {
    let _guard = fail_if_hung();
    let (driver, log) = (TestDriver::new(), Log::new());
    let pool = sized(4, 4, 4).prestart(true).driven_by(&driver).build().unwrap();
    pool.task().priority(Priority::Low).execute(log.task("low")).unwrap();
    let (own, follow_up) = (pool.clone(), log.task("follow-up"));
    pool.execute(move || own.execute(follow_up).unwrap()).unwrap();
    pool.try_reserve().unwrap().execute(log.task("permit")).unwrap();
    pool.task().group(1).execute(log.task("grouped")).unwrap();
    assert!(pool.execute(|| ()).unwrap_err().to_string().contains("4 of 4 queued"));
    pool.reconfigure(|config| config.queue_capacity = 9.into()).unwrap();
    thread::sleep(MOMENT);
    assert_eq!((pool.stats().completed, pool.stats().state), (0, PoolState::Running));

    pool.pause();
    assert!(!driver.run_next());
    pool.resume();
    assert!(driver.run_next());
    assert_eq!((pool.stats().completed, pool.stats().active), (1, 0));
    assert_eq!(driver.run_until_idle(), 4);
    assert_eq!(log.entries(), ["grouped", "permit", "follow-up", "low"]);
    assert!(!driver.run_next());
}

#[test]
fn deadlines_and_timings_follow_the_tests_clock_exactly() {
    let _guard = fail_if_hung();
    let driver = TestDriver::new();
    let pool =
        sized(1, 1, 9).start_deadline(Duration::from_millis(1)).driven_by(&driver).build().unwrap();
    let task = || {
        let was_late = crewpool::is_past_deadline();
        crewpool::sleep(2 * HOUR).unwrap();
        (was_late, crewpool::is_past_deadline())
    };
    let (patient, brief) =
        (pool.task().start_deadline(2 * HOUR).submit(task).unwrap(), pool.submit(|| ()).unwrap());
    thread::sleep(MOMENT);
    driver.advance(Duration::from_millis(1) - Duration::from_nanos(1));
    assert!(!brief.is_finished());
    driver.advance(Duration::from_nanos(1));
    assert!(brief.is_finished());
    assert_eq!(fate(brief), JoinErrorKind::Expired);

    driver.advance(HOUR - driver.elapsed());
    assert_eq!((pool.stats().oldest_queued, driver.run_until_idle()), (HOUR, 1));
    driver.advance(HOUR);
    assert_eq!((pool.stats().stuck, pool.stats().longest_running), (1, HOUR));
    driver.advance(5 * HOUR);
    assert_eq!(patient.join().unwrap(), (false, true));
    assert_eq!((pool.stats().wait.total(), pool.stats().run.total()), (HOUR, 2 * HOUR));
}

#[test]
fn sleeps_end_in_order_each_at_its_own_moment() {
    let _guard = fail_if_hung();
    let (driver, log) = (TestDriver::new(), Log::new());
    let pool = sized(2, 2, 9).driven_by(&driver).build().unwrap();
    let pollers = [3, 5].map(|hours| {
        let (driver, log) = (driver.clone(), log.clone());
        let poll = move || {
            while crewpool::sleep(hours * HOUR).is_ok() {
                log.push((hours, driver.elapsed().as_secs() / 3600));
            }
        };
        pool.task().cancel_on_drop().submit(poll).unwrap()
    });
    let third = pool.submit(|| ()).unwrap();
    assert_eq!(driver.run_until_idle(), 2, "a sleeping task keeps its thread");
    driver.advance(10 * HOUR);
    assert_eq!(log.entries(), [(3, 3), (5, 5), (3, 6), (3, 9), (5, 10)]);
    drop(pollers);
    assert!(driver.run_next() && third.is_finished());
}

#[test]
fn a_task_that_joins_others_goes_on_once_the_test_has_run_them() {
    let _guard = fail_if_hung();
    for _ in 0..50 {
        let driver = TestDriver::new();
        let [first, second] = [(); 2].map(|()| sized(1, 1, 9).driven_by(&driver).build().unwrap());
        let (own, other) = (first.clone(), second.clone());
        let parent = first.submit(move || {
            own.submit(|| 6).unwrap().join().unwrap() * other.submit(|| 7).unwrap().join().unwrap()
        });
        let (parent, queued) = (parent.unwrap(), || (first.stats().queued, second.stats().queued));
        let steps = Vec::from_iter(iter::from_fn(|| driver.run_next().then(queued)));
        assert_eq!(steps, [(1, 0), (0, 1), (0, 0)]);
        assert!(parent.is_finished());
        assert_eq!(parent.join().unwrap(), 42);
    }
}

#[test]
fn a_worker_keeps_its_state_until_its_keep_alive_is_up_on_that_clock() {
    let _guard = fail_if_hung();
    let driver = TestDriver::new();
    let builder = sized(0, 1, 1).keep_alive(Duration::from_millis(1)).driven_by(&driver);
    let pool = builder.build_with_state(|| Ok::<_, Infallible>(0)).unwrap();
    let count = || {
        let counted = waiting(pool.run(|uses| std::mem::replace(uses, *uses + 1)));
        assert!(driver.run_next());
        block_on(counted).unwrap()
    };
    assert_eq!(count(), 0);
    thread::sleep(MOMENT);
    assert_eq!(count(), 1);
    driver.advance(HOUR);
    eventually("the worker retires", || pool.stats().threads == 0);
    assert_eq!(count(), 0);
}

#[test]
fn closing_runs_the_rest_and_ends_their_sleeps() {
    let _guard = fail_if_hung();
    let driver = TestDriver::new();
    let pool = sized(3, 3, 999).driven_by(&driver).build().unwrap();
    let tasks = Vec::from_iter((0..500).map(|_| pool.submit(|| crewpool::sleep(HOUR)).unwrap()));
    assert!(driver.run_next());
    assert_eq!(pool.close().completed, 500);
    assert!(tasks.into_iter().all(|task| task.join().unwrap().is_ok()));
    driver.advance(Duration::MAX);
}

#[test]
fn a_task_that_drives_its_own_pool_is_told_not_to() {
    let _guard = fail_if_hung();
    let driver = TestDriver::new();
    let (pool, own) = (sized(1, 1, 1).driven_by(&driver).build().unwrap(), driver.clone());
    let task = pool.submit(move || own.run_next()).unwrap();
    driver.run_next();
    assert!(task.join().unwrap_err().to_string().contains("cannot drive its own pool"));
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn a_task_that_is_never_run_lets_a_tokio_time_out_fire() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 1).driven_by(&TestDriver::new()).build().unwrap();
    assert!(tokio::time::timeout(HOUR, pool.run(|| ())).await.is_err());
    assert_eq!(pool.stats().dropped.cancelled, 1);
}
