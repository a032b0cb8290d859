//! `retry`, alone and with the other options.

use std::time::Duration;

use crewpool::JoinErrorKind::*;
use crewpool::RejectionPolicy::{CallerRuns, DiscardOldest};
use crewpool::{ExecutorBuilder, Priority, TaskHandle, TestDriver, ThreadPoolExecutor};
use futures_lite::future::block_on;

use crate::support::*;
use crate::{HOUR, MINUTE, NOW, driven, run_for};

type Outcome = Result<u32, String>;

struct Trial {
    driver: TestDriver,
    pool: ThreadPoolExecutor,
    /// The minute in which each attempt began.
    attempts: Log<u64>,
    reported: Log<String>,
}

impl Trial {
    fn new(pool: ExecutorBuilder) -> Self {
        let reported = Log::new();
        let own = reported.clone();
        let (driver, pool) =
            driven(pool.on_failure(move |failure| own.push(failure.message.clone())));
        Self { driver, pool, attempts: Log::new(), reported }
    }

    /// A task that fails this many times, and then gives the number of its attempt.
    fn failing(&self, times: u32) -> impl FnMut() -> Outcome + Send + use<> {
        let (driver, log, mut attempt) = (self.driver.clone(), self.attempts.clone(), 0);
        move || {
            log.push(driver.elapsed().as_secs() / 60);
            attempt += 1;
            if attempt > times { Ok(attempt) } else { Err(format!("error {attempt}")) }
        }
    }

    #[track_caller]
    fn assert_ends_with(&self, handle: TaskHandle<Outcome>, error: &str) {
        assert!(handle.wait_timeout(PATIENCE));
        assert_eq!(handle.join().unwrap(), Err(error.to_owned()));
        assert!(self.pool.close().terminated);
        let stats = self.pool.stats();
        assert_eq!((self.reported.entries(), stats.failed.total()), (vec![error.to_owned()], 1));
        assert_eq!((stats.delayed, stats.active_keys), (0, 0));
        assert_balanced(&self.pool);
    }
}

#[test]
fn attempts_follow_the_pauses_and_hold_no_worker_between() {
    let trial = Trial::new(one_thread("retried", 1));
    let Trial { driver, pool, .. } = &trial;
    let pauses = [1, 2, 4, 8].map(|minutes| minutes * MINUTE);
    let handle =
        pool.task().name("send").delay(MINUTE).retry(pauses).submit(trial.failing(3)).unwrap();
    run_for(driver, 7);
    assert_eq!((pool.stats().active, pool.stats().delayed, handle.is_finished()), (0, 1, false));
    run_for(driver, 20);
    assert_eq!((handle.join().unwrap(), trial.attempts.entries()), (Ok(4), vec![1, 2, 4, 8]));
    let stats = pool.stats();
    assert_eq!((stats.retries, stats.completed, stats.failed.total()), (3, 4, 0));
    assert!(stats.wait.total() < MOMENT && trial.reported.entries().is_empty());
    assert!(
        crewpool::render_metrics()
            .contains("executor_task_retries_total{name=\"retried\",task=\"send\"} 3\n")
    );
    assert_balanced(pool);
}

#[test]
fn when_the_pauses_run_out_the_last_error_is_given_and_reported_once() {
    let trial = Trial::new(sized(1, 1, 1));
    let handle = trial.pool.task().key("a").retry([MINUTE; 2]).submit(trial.failing(9)).unwrap();
    run_for(&trial.driver, 5);
    trial.assert_ends_with(handle, "error 3");
}

#[test]
fn a_panic_is_not_retried() {
    let trial = Trial::new(sized(1, 1, 1));
    let task = || {
        let mut first = trial.failing(1);
        move || first().inspect(|_| panic_quietly())
    };
    let handle = trial.pool.task().retry([NOW; 9]).submit(task()).unwrap();
    trial.driver.run_until_idle();
    assert_eq!((fate(handle), trial.reported.entries().len()), (Panicked, 0));
    trial.pool.task().cancel_on_drop().retry([NOW; 9]).execute(task()).unwrap();
    trial.driver.run_until_idle();
    assert_eq!(
        (trial.attempts.entries().len(), trial.reported.entries()),
        (4, vec!["on purpose".into()])
    );
}

#[test]
fn a_key_is_kept_across_attempts_even_by_a_full_queue() {
    let trial = Trial::new(sized(2, 2, 2).max_queued_per_key(2));
    let Trial { driver, pool, attempts, .. } = &trial;
    pool.task().key("a").retry([MINUTE; 2]).execute(trial.failing(2)).unwrap();
    driver.run_next();
    pool.task().key("b").execute(attempts.task(50)).unwrap();
    driver.run_next();
    (100..102).for_each(|n| pool.task().key("a").execute(attempts.task(n)).unwrap());
    run_for(driver, 2);
    assert_eq!(attempts.entries(), [0, 50, 1, 2, 100, 101]);
}

#[test]
fn a_retry_inherits_the_priority_of_the_tasks_behind_it() {
    let trial = Trial::new(sized(1, 1, 10));
    let Trial { driver, pool, attempts, .. } = &trial;
    pool.task().key("a").priority(Priority::Low).retry([MINUTE]).execute(trial.failing(1)).unwrap();
    driver.run_next();
    pool.execute(attempts.task(50)).unwrap();
    pool.task().key("a").priority(Priority::High).execute(attempts.task(100)).unwrap();
    driver.advance(MINUTE);
    driver.run_until_idle();
    assert_eq!(attempts.entries(), [0, 1, 100, 50]);
}

#[test]
fn a_pause_that_would_pass_the_deadline_is_not_begun() {
    let trial = Trial::new(sized(1, 1, 1));
    let task = trial.pool.task().key("a").start_deadline(5 * MINUTE).retry([2 * MINUTE; 9]);
    let handle = task.submit(trial.failing(9)).unwrap();
    run_for(&trial.driver, 4);
    trial.assert_ends_with(handle, "error 3");
}

#[test]
fn an_attempt_that_expires_or_is_evicted_leaves_the_latest_error() {
    for is_evicted in [false, true] {
        let trial =
            Trial::new(sized(1, 1, 1).rejection_policy(DiscardOldest).start_deadline(5 * MINUTE));
        let handle =
            trial.pool.task().key("a").retry([2 * MINUTE; 9]).submit(trial.failing(9)).unwrap();
        trial.driver.run_next();
        trial.driver.advance(4 * MINUTE);
        assert!(!handle.is_finished());
        match is_evicted {
            true => trial.pool.execute(|| ()).unwrap(),
            false => trial.driver.advance(MINUTE),
        }
        trial.assert_ends_with(handle, "error 1");
    }
}

#[test]
fn cancel_stops_the_attempts_and_frees_the_key() {
    for is_queued in [false, true] {
        let trial = Trial::new(sized(1, 1, 10));
        let handle =
            trial.pool.task().key("a").retry([MINUTE; 9]).submit(trial.failing(9)).unwrap();
        trial.pool.task().key("a").execute(trial.attempts.task(100)).unwrap();
        trial.driver.run_next();
        trial.driver.advance(MINUTE * is_queued.into());
        assert!(!handle.cancel() && handle.is_finished());
        run_for(&trial.driver, 3);
        assert_eq!(trial.attempts.entries(), [0, 100]);
        trial.assert_ends_with(handle, "error 1");
    }
}

#[test]
fn cancel_before_the_first_attempt_or_during_one() {
    let trial = Trial::new(sized(1, 1, 1));
    let unstarted = trial.pool.task().retry([NOW; 9]).submit(trial.failing(9)).unwrap();
    assert!(unstarted.cancel());
    assert_eq!(fate(unstarted), Cancelled);

    let slow = || crewpool::sleep(HOUR).map(|()| 0).map_err(|stop| stop.to_string());
    let handle = trial.pool.task().retry([NOW; 9]).submit(slow).unwrap();
    trial.driver.run_next();
    assert!(!handle.cancel());
    trial.assert_ends_with(handle, "the task was asked to stop");
    assert_eq!(trial.pool.stats().retries, 0);
}

#[test]
fn close_hands_back_a_task_between_attempts_and_runs_those_behind_it() {
    for (is_run, reported) in [(false, "error 1"), (true, "error 2")] {
        let trial = Trial::new(sized(1, 1, 10));
        let handle = trial.pool.task().key("a").retry([HOUR; 9]).submit(trial.failing(9)).unwrap();
        trial.pool.task().key("a").execute(trial.attempts.task(100)).unwrap();
        trial.driver.run_next();
        let mut report = trial.pool.close();
        assert_eq!((report.terminated, trial.attempts.entries()), (true, vec![0, 100]));
        assert_eq!(handle.join().unwrap(), Err("error 1".into()));
        report.unstarted.drain(..).filter(|_| is_run).for_each(|task| task.run());
        assert_eq!(
            (trial.reported.entries(), trial.pool.stats().dropped.shutdown),
            (vec![reported.into()], 1)
        );
    }
}

#[test]
fn no_retry_follows_a_shutdown_or_passes_the_limit_on_delayed_tasks() {
    for limit in [0, 10] {
        let trial = Trial::new(sized(1, 1, 1).max_delayed_tasks(limit));
        let handle = trial.pool.task().retry([NOW; 9]).submit(trial.failing(9)).unwrap();
        match limit {
            0 => _ = trial.driver.run_until_idle(),
            _ => trial.pool.shutdown(),
        }
        trial.assert_ends_with(handle, "error 1");
    }
}

#[test]
fn each_attempt_waits_for_room_in_its_group_and_for_resume() {
    let trial = Trial::new(sized(1, 1, 1));
    let Trial { driver, pool, attempts, .. } = &trial;
    pool.task().group("acme").retry([MINUTE]).execute(trial.failing(1)).unwrap();
    driver.run_next();
    pool.pause();
    pool.task().group("acme").execute(attempts.task(50)).unwrap();
    run_for(driver, 3);
    assert_eq!(pool.stats().overdue, 1);
    pool.resume();
    driver.run_next();
    assert_eq!((pool.groups()[0].name.as_str(), pool.groups()[0].queued), ("acme", 1));
    driver.run_next();
    assert_eq!(attempts.entries(), [0, 50, 3]);
}

fn second_time() -> impl FnMut() -> Result<u32, &'static str> + Send {
    let mut results = [Err("busy"), Ok(7)].into_iter();
    move || results.next().unwrap()
}

#[test]
fn under_caller_runs_the_submitter_waits_and_a_refused_task_keeps_its_retries() {
    let pool = sized(1, 1, 0).rejection_policy(CallerRuns).build().unwrap();
    let held = hold(&pool);
    let refused = pool.task().retry([NOW]).try_submit(second_time()).unwrap_err();
    let submitter = from_thread(&pool, |pool| pool.task().retry([NOW]).submit(second_time()));
    until_blocked(&pool, 1);
    drop(held);
    for handle in [submitter.join().unwrap(), pool.resubmit_timeout(refused, PATIENCE)] {
        assert_eq!(handle.unwrap().join().unwrap(), Ok(7));
    }
}

#[test]
fn the_only_worker_can_join_a_retried_task_or_one_behind_it() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 4).build().unwrap();
    let outer = from_task(&pool, |pool| {
        let retried = || pool.task().key("a").retry([MOMENT]).submit(second_time()).unwrap();
        let (first, second) = (retried(), retried());
        [second, first].map(|handle| handle.join().unwrap())
    });
    assert_eq!(outer.join().unwrap(), [Ok(7); 2]);
}

#[test]
fn each_attempt_gets_its_workers_state_and_a_dropped_run_stops_them() {
    let pool = sized(1, 1, 1).on_failure(|_| ()).build_with_state(|| Ok::<_, String>(0)).unwrap();
    let third_time = |uses: &mut u32| {
        *uses += 1;
        if *uses == 3 { Ok(*uses) } else { Err("busy") }
    };
    assert_eq!(block_on(pool.task().retry([NOW; 5]).run(third_time)).unwrap(), Ok(3));

    let abandoned = waiting(pool.task().retry([Duration::MAX]).run(third_time));
    eventually("it waits to be retried", || pool.stats().delayed == 1);
    drop(abandoned);
    assert_eq!((pool.stats().delayed, pool.stats().failed.errored), (0, 1));
}

#[cfg(feature = "backoff")]
#[test]
fn backoff_grows_is_capped_and_is_jittered() {
    let backoff = crewpool::Backoff::retries(5).between(MINUTE, 5 * MINUTE);
    let draws = Vec::from_iter((0..500).map(|_| Vec::from_iter(backoff.clone())));
    assert!(draws.iter().all(|pauses| pauses.len() == 5));
    for (retry, bound) in [1, 2, 4, 5, 5].map(|minutes| minutes * MINUTE).into_iter().enumerate() {
        let pauses = || draws.iter().map(|pauses| pauses[retry]);
        let (least, most) = (pauses().min().unwrap(), pauses().max().unwrap());
        assert!((MINUTE / 2..MINUTE).contains(&least), "{least:?}");
        assert!((bound * 3 / 4..bound * 5 / 4).contains(&most) && most <= 5 * MINUTE, "{most:?}");
    }
    let from_zero = crewpool::Backoff::retries(70).between(NOW, HOUR);
    assert!(from_zero.max().unwrap() > MINUTE);
    for (first, max) in [(Duration::MAX, Duration::MAX), (HOUR, NOW), (NOW, HOUR)] {
        assert_eq!(
            crewpool::Backoff::retries(70).between(first, max).filter(|it| *it <= max).count(),
            70
        );
    }
}
