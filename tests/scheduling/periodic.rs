//! `every`, alone and with the other options.

use std::sync::mpsc;

use crewpool::RejectionPolicy::DiscardOldest;
use crewpool::stats::RunOutcome;
use crewpool::{Priority, RejectReason, TestDriver};

use crate::support::*;
use crate::{HOUR, MINUTE, NOW, driven, run_for, timed};

#[test]
fn a_fixed_rate_counts_from_each_start_and_a_fixed_gap_from_each_end() {
    let (driver, pool) = driven(sized(3, 3, 10));
    let [rate, gap, at_once] = [(); 3].map(|()| Log::new());
    pool.task().every(10 * MINUTE, timed(&driver, &rate, 3)).unwrap();
    pool.task().fixed_gap().every(10 * MINUTE, timed(&driver, &gap, 3)).unwrap();
    pool.task().delay(NOW).every(15 * MINUTE, timed(&driver, &at_once, 0)).unwrap();
    run_for(&driver, 44);
    assert_eq!(rate.entries(), [10, 20, 30, 40]);
    assert_eq!(gap.entries(), [10, 23, 36]);
    assert_eq!(at_once.entries(), [0, 15, 30]);
    let stats = pool.stats();
    assert_eq!((stats.active, stats.delayed, stats.schedules, stats.skipped_runs), (0, 3, 3, 0));
    assert_balanced(&pool);
}

#[test]
fn a_run_that_outlasts_its_period_is_not_overlapped() {
    let ((driver, pool), log) = (driven(sized(4, 4, 10)), Log::new());
    pool.task().every(10 * MINUTE, timed(&driver, &log, 25)).unwrap();
    run_for(&driver, 70);
    assert_eq!((log.entries(), pool.stats().skipped_runs), (vec![10, 40, 70], 4));
}

#[test]
fn after_a_stall_it_skips_what_it_missed_and_keeps_its_beat() {
    let ((driver, pool), log) = (driven(one_thread("stalled", 10)), Log::new());
    pool.task().name("poll").every(10 * MINUTE, timed(&driver, &log, 0)).unwrap();
    pool.pause();
    run_for(&driver, 20);
    assert_eq!(pool.stats().failing_schedules, 0);
    run_for(&driver, 25);
    assert_eq!((pool.stats().failing_schedules, pool.stats().queued), (1, 1));
    assert!(
        crewpool::render_metrics().contains("executor_failing_schedules{name=\"stalled\"} 1\n")
    );

    pool.resume();
    run_for(&driver, 15);
    assert_eq!(log.entries(), [45, 50, 60]);
    assert_eq!((pool.stats().failing_schedules, pool.schedules()[0].skipped), (0, 3));
    let text = crewpool::render_metrics();
    assert!(text.contains("executor_task_skipped_runs_total{name=\"stalled\",task=\"poll\"} 3\n"));
    assert!(text.contains("executor_schedules{name=\"stalled\"} 1\n"));
}

#[test]
fn jitter_moves_each_run_within_its_period_and_skips_none() {
    for (jitter, most) in [(4 * MINUTE, 4), (HOUR, 10)] {
        let ((driver, pool), log) = (driven(sized(1, 1, 1)), Log::new());
        pool.task().jitter(jitter).every(10 * MINUTE, timed(&driver, &log, 0)).unwrap();
        run_for(&driver, 310);
        let late = Vec::from_iter((1..=30).map(|run| log.entries()[run - 1] - 10 * run as u64));
        assert!(
            late.iter().all(|&it| it <= most) && late.iter().any(|&it| it != late[0]),
            "{late:?}"
        );
        assert_eq!(pool.stats().skipped_runs, 0);
    }
}

#[test]
fn a_panic_or_an_error_is_reported_and_the_schedule_goes_on() {
    let failures = Log::new();
    let own = failures.clone();
    let (driver, pool) = driven(sized(1, 1, 1).on_failure(move |it| own.push(it.message.clone())));
    let mut run = 0;
    let poll = move || {
        run += 1;
        (run == 2).then(panic_quietly);
        if run == 3 { Err("no route") } else { Ok(()) }
    };
    pool.task().name("poll").report_errors().every(10 * MINUTE, poll).unwrap();
    run_for(&driver, 4);
    assert_eq!(pool.schedules()[0].last_run, None);

    use RunOutcome::*;
    for (outcome, since_success) in [(Succeeded, 4), (Panicked, 14), (Failed, 24), (Succeeded, 4)] {
        run_for(&driver, 10);
        let schedule = pool.schedules().remove(0);
        assert_eq!(schedule.last_run, Some((outcome, 4 * MINUTE)));
        assert_eq!(schedule.last_success, Some(since_success * MINUTE));
        assert_eq!(
            (schedule.next_run, schedule.is_failing),
            (Some(6 * MINUTE), outcome != Succeeded)
        );
    }
    let schedule = pool.schedules().remove(0);
    assert_eq!((schedule.name.as_deref(), schedule.runs), (Some("poll"), 4));
    assert_eq!(schedule.location.file(), file!());
    assert_eq!(failures.entries(), ["on purpose", "no route"]);
}

#[test]
fn a_run_that_expires_or_is_evicted_does_not_end_the_schedule() {
    let (driver, pool) = driven(sized(1, 1, 1).rejection_policy(DiscardOldest));
    let log = Log::new();
    pool.task().start_deadline(MINUTE).every(10 * MINUTE, timed(&driver, &log, 0)).unwrap();
    driver.advance(20 * MINUTE);
    pool.execute(|| ()).unwrap();
    assert_eq!(pool.schedules()[0].last_run, Some((RunOutcome::Dropped, NOW)));
    run_for(&driver, 10);
    let dropped = pool.stats().dropped;
    assert_eq!((log.entries(), dropped.expired, dropped.evicted), (vec![30], 1, 1));
    assert_balanced(&pool);
}

#[test]
fn cancel_ends_it_whether_it_waits_is_queued_or_runs() {
    for (minutes, has_started) in [(5, false), (10, false), (10, true)] {
        let ((driver, pool), log, drops) = (driven(sized(1, 1, 1)), Log::new(), Log::new());
        let (mut run, own) = (timed(&driver, &log, 600), drops.clone());
        let captured = OnDrop::new(move || own.push(()));
        let schedule = pool.task().every(10 * MINUTE, move || _ = (&captured, run())).unwrap();
        driver.advance(minutes * MINUTE);
        assert!(!has_started || driver.run_next());
        assert!(!schedule.is_finished());
        schedule.cancel();
        assert!(schedule.wait_timeout(PATIENCE));
        assert_eq!((drops.entries().len(), pool.schedules().len()), (1, 0));
        run_for(&driver, 30);
        assert_eq!((log.entries().len(), pool.stats().delayed), (has_started.into(), 0));
        assert_balanced(&pool);
    }
}

#[test]
fn dropping_the_schedule_ends_it_only_with_cancel_on_drop() {
    let pool = sized(1, 1, 1).build().unwrap();
    drop(pool.task().name("kept").every(HOUR, || ()).unwrap());
    drop(pool.task().cancel_on_drop().every(HOUR, || ()).unwrap());
    assert_eq!(
        Vec::from_iter(pool.schedules().into_iter().map(|it| it.name)),
        [Some("kept".into())]
    );
}

#[test]
fn it_ends_with_its_pool_and_does_not_keep_that_alive() {
    let _guard = fail_if_hung();
    let (pool, (ran, runs)) = (sized(1, 1, 1).build().unwrap(), mpsc::channel());
    let schedule = pool.task().every(MOMENT / 20, move || ran.send(()).unwrap()).unwrap();
    assert_eq!(runs.iter().take(3).count(), 3);
    drop(pool);
    assert!(schedule.is_finished());
    runs.try_iter().count();
    assert_eq!(runs.try_recv(), Err(mpsc::TryRecvError::Disconnected));
}

#[test]
fn shutdown_runs_a_run_that_is_due_and_counts_no_later_one_as_lost() {
    let ((driver, pool), log) = (driven(sized(1, 1, 1)), Log::new());
    let schedules = [1, 2].map(|it| pool.task().every(it * HOUR, timed(&driver, &log, 0)).unwrap());
    driver.advance(HOUR);
    let report = pool.close();
    assert!(report.terminated && report.unstarted.is_empty());
    assert_eq!((log.entries(), pool.stats().dropped.total()), (vec![60], 0));
    assert!(schedules.iter().all(|schedule| schedule.is_finished()));
    assert_eq!(pool.task().every(HOUR, || ()).unwrap_err().reason(), RejectReason::ShutDown);
}

#[test]
fn a_run_that_is_handed_back_can_be_run_once() {
    let ((driver, pool), log) = (driven(sized(1, 1, 1)), Log::new());
    let schedule = pool.task().delay(NOW).every(HOUR, timed(&driver, &log, 0)).unwrap();
    pool.shutdown_now().into_iter().for_each(|task| task.run());
    assert!(schedule.is_finished() && log.entries() == [0]);
}

#[test]
fn the_limit_refuses_a_new_schedule_and_no_later_run() {
    let ((driver, pool), log) = (driven(sized(1, 1, 1).max_delayed_tasks(1)), Log::new());
    pool.task().every(MINUTE, timed(&driver, &log, 0)).unwrap();
    assert_eq!(pool.task().every(HOUR, || ()).unwrap_err().reason(), RejectReason::DelayLimit);
    pool.reconfigure(|config| config.max_delayed_tasks = 0).unwrap();
    run_for(&driver, 3);
    assert_eq!(log.entries(), [1, 2, 3]);
}

#[test]
#[should_panic = "the period given to `every` is zero"]
fn a_period_of_zero_is_refused() {
    _ = sized(1, 1, 1).build().unwrap().task().every(NOW, || ());
}

#[test]
fn each_run_has_the_key_group_and_priority_and_keeps_none_that_it_inherited() {
    let ((driver, pool), log) = (driven(sized(1, 1, 10)), Log::new());
    let (own, task) = (log.clone(), || pool.task().group("acme"));
    task().key("a").priority(Priority::Low).every(HOUR, move || own.push("run")).unwrap();
    driver.advance(HOUR);
    assert_eq!((pool.groups()[0].name.as_str(), pool.groups()[0].queued), ("acme", 1));
    task().execute(log.task("normal")).unwrap();
    task().key("a").priority(Priority::High).execute(log.task("high")).unwrap();
    driver.run_until_idle();
    assert_eq!(pool.stats().active_keys, 0);
    driver.advance(HOUR);
    task().execute(log.task("normal")).unwrap();
    driver.run_until_idle();
    assert_eq!(log.entries(), ["run", "high", "normal", "normal", "run"]);
}

#[test]
fn each_run_gets_its_workers_state_which_is_made_again_after_a_panic() {
    let (driver, log) = (TestDriver::new(), Log::new());
    let pool = sized(1, 1, 1).driven_by(&driver).on_failure(|_| ());
    let (pool, own) = (pool.build_with_state(|| Ok::<_, String>(0)).unwrap(), log.clone());
    let count = move |uses: &mut u32| {
        *uses += 1;
        own.push(*uses);
        (*uses == 2).then(panic_quietly);
    };
    pool.task().every(MINUTE, count).unwrap();
    run_for(&driver, 3);
    assert_eq!(log.entries(), [1, 2, 1]);
}

#[cfg(feature = "tokio")]
#[tokio::test]
async fn each_run_sees_the_runtime_in_which_it_was_scheduled() {
    let ((driver, pool), log) = (driven(sized(1, 1, 1)), Log::new());
    let own = log.clone();
    let look = move || own.push(tokio::runtime::Handle::try_current().is_ok());
    pool.task().every(MINUTE, look).unwrap();
    run_for(&driver, 2);
    assert_eq!(log.entries(), [true; 2]);
}
