//! A delayed task, alone and with the other options.

use std::thread;
use std::time::{Duration, Instant};

use crewpool::JoinErrorKind::*;
use crewpool::{Priority, RejectReason};

use crate::own_process::own_process;
use crate::support::*;
use crate::{HOUR, MINUTE, NANO, NOW, driven, heap};

#[test]
fn on_the_real_clock_no_task_starts_early() {
    let pool = sized(2, 2, 100).build().unwrap();
    let handles = Vec::from_iter((0..100).map(|n| {
        let delay = MOMENT * n / 50;
        let due = Instant::now() + delay;
        let task = if n % 2 == 0 { pool.task().at(due) } else { pool.task().delay(delay) };
        task.submit(move || Instant::now() >= due).unwrap()
    }));
    assert!(handles.into_iter().all(|it| it.wait_timeout(PATIENCE) && it.join().unwrap()));
}

#[test]
fn a_task_never_starts_early_and_waits_from_when_it_is_due() {
    let (driver, pool) = driven(sized(1, 1, 1));
    (0..2).for_each(|_| pool.task().delay(HOUR).execute(|| ()).unwrap());
    driver.advance(HOUR - NANO);
    assert!(!driver.run_next());
    driver.advance(NANO + MINUTE);
    // One has waited in the queue, and the other for room.
    assert_eq!((pool.stats().overdue, driver.run_until_idle()), (1, 2));
    assert!(pool.stats().wait.total().abs_diff(2 * MINUTE) < 10 * NANO);
}

#[test]
fn jitter_spreads_tasks_over_the_time_after_they_are_due() {
    let (driver, pool) = driven(sized(1, 1, 1000));
    (0..1000).for_each(|_| pool.task().delay(HOUR).jitter(4 * MINUTE).execute(|| ()).unwrap());
    driver.advance(HOUR - NANO);
    assert_eq!(pool.stats().queued, 0);
    for minutes in 1..=4 {
        driver.advance(MINUTE);
        assert!(pool.stats().queued.abs_diff(250 * minutes) < 125);
    }
    assert_eq!(pool.stats().delayed, 0);
}

#[test]
fn a_waiting_task_takes_no_worker_queue_slot_or_key() {
    let pool = sized(1, 1, 0).build().unwrap();
    for delay in [HOUR, Duration::MAX] {
        pool.task().key("alice").delay(delay).execute(|| ()).unwrap();
    }
    let stats = pool.stats();
    assert_eq!((stats.delayed, stats.threads, stats.queued, stats.accepted), (2, 0, 0, 0));
    assert_eq!(pool.task().key("alice").try_submit(|| 7).unwrap().join().unwrap(), 7);
}

#[test]
fn their_number_is_bounded_under_every_policy_and_the_bound_changes_live() {
    for policy in POLICIES {
        let pool = sized(1, 1, 1).rejection_policy(policy).max_delayed_tasks(2).build().unwrap();
        let later = || pool.task().delay(HOUR).submit(|| ());
        let [first, _second] = [later().unwrap(), later().unwrap()];
        let refused = later().unwrap_err();
        assert_eq!(refused.reason(), RejectReason::DelayLimit);
        let expected = r#"pool "test" has 2 delayed tasks, and may have no more; cancel some, or raise max_delayed_tasks"#;
        assert_eq!(refused.to_string(), expected);
        assert!(first.cancel());
        pool.resubmit_timeout::<()>(refused, PATIENCE).unwrap();

        pool.reconfigure(|config| config.max_delayed_tasks = 3).unwrap();
        assert!(later().is_ok() && later().is_err());
        pool.reconfigure(|config| config.max_delayed_tasks = 0).unwrap();
        assert_eq!((pool.stats().delayed, pool.stats().rejected.refused()), (3, 2));
    }
}

#[test]
fn due_on_a_full_pool_it_waits_for_room_under_every_policy() {
    for policy in POLICIES {
        let pool = sized(1, 1, 1).rejection_policy(policy).build().unwrap();
        let (held, log) = (hold(&pool), Log::new());
        let record = |n| {
            let log = log.clone();
            move || log.push((n, thread::current().name().unwrap().to_owned()))
        };
        pool.execute(record(0)).unwrap();
        (1..4).for_each(|n| pool.task().delay(MOMENT).execute(record(n)).unwrap());
        eventually("they are due", || pool.stats().overdue == 3);
        let stats = pool.stats();
        assert_eq!((stats.delayed, stats.queued, stats.blocked_submitters), (3, 1, 0));

        drop(held);
        eventually("all have run", || pool.stats().completed == 5);
        assert_eq!(log.entries(), [0, 1, 2, 3].map(|n| (n, "test-1".to_owned())));
        assert_eq!((pool.stats().rejected.total(), pool.stats().delayed), (0, 0));
        assert_balanced(&pool);
    }
}

#[test]
fn cancel_finds_the_task_wherever_it_waits() {
    let pool = sized(1, 1, 1).build().unwrap();
    let (_held, log) = (hold(&pool), Log::new());
    let handles = [NOW, NOW, HOUR].map(|delay| {
        let log = log.clone();
        pool.task().delay(delay).submit(OnDrop::new(move || log.push(())).in_task()).unwrap()
    });
    let stats = pool.stats();
    assert_eq!((stats.queued, stats.overdue, stats.delayed), (1, 1, 2));
    for (cancelled, handle) in handles.into_iter().rev().enumerate() {
        assert!(handle.cancel());
        assert_eq!((fate(handle), log.entries().len()), (Cancelled, cancelled + 1));
    }
    // The one that was not yet due is no loss.
    assert_eq!((pool.stats().delayed, pool.stats().dropped.cancelled), (0, 2));
    assert_balanced(&pool);
}

#[test]
fn cancelling_returns_the_memory_at_once() {
    own_process(|| {
        let pool = sized(1, 1, 1).build().unwrap();
        let later = |n: u32| pool.task().delay(HOUR * (1 + n % 7)).submit(|| ()).unwrap();
        assert!(later(0).cancel());
        let before = heap::live_bytes();
        let handles = Vec::from_iter((0..20_000).map(later));
        let held = heap::live_bytes() - before;
        assert!(handles.into_iter().all(|handle| handle.cancel()));
        let left = heap::live_bytes() - before;
        assert!(left < held / 50, "{left} of {held} bytes are left");
    });
}

#[test]
fn keys_and_priorities_apply_in_the_order_in_which_tasks_fall_due() {
    let ((driver, pool), log) = (driven(sized(1, 1, 10)), Log::new());
    let due = Instant::now() + HOUR;
    pool.task().key("a").at(due + HOUR).execute(log.task("a3")).unwrap();
    pool.task().key("a").at(due).execute(log.task("a1")).unwrap();
    pool.task().key("a").at(due).execute(log.task("a2")).unwrap();
    pool.task().priority(Priority::High).at(due + HOUR).execute(log.task("high")).unwrap();
    pool.pause();
    driver.advance(2 * HOUR);
    assert_eq!((pool.stats().queued, driver.run_until_idle()), (4, 0));
    pool.resume();
    driver.run_until_idle();
    assert_eq!(log.entries(), ["high", "a1", "a2", "a3"]);
}

#[test]
fn a_flood_of_due_tasks_keeps_to_its_groups_share() {
    let pool = sized(1, 1, 10).build().unwrap();
    let held = hold(&pool);
    (0..20).for_each(|_| pool.task().group("flood").delay(NOW).execute(|| ()).unwrap());
    assert_eq!((pool.stats().queued, pool.stats().overdue), (8, 12));
    pool.task().group("quiet").try_execute(|| ()).unwrap();
    pool.task().group("late").delay(NOW).execute(|| ()).unwrap();
    assert_eq!((pool.stats().queued, pool.stats().overdue), (10, 12));
    drop(held);
    eventually("all have run", || pool.stats().completed == 23);
}

#[test]
fn a_deadline_counts_from_when_the_task_is_due_and_covers_the_wait_for_room() {
    let (driver, pool) = driven(sized(1, 1, 1).start_deadline(3 * MINUTE));
    let handles = [
        pool.task().start_deadline(2 * MINUTE).delay(HOUR).submit(|| ()),
        pool.task().delay(HOUR).submit(|| ()),
        pool.task().delay(HOUR).start_deadline(MINUTE).submit(|| ()),
    ];
    let handles = handles.map(Result::unwrap);
    driver.advance(HOUR);
    for expired in [[false, false, true], [true, false, true], [true; 3]] {
        driver.advance(MINUTE);
        assert_eq!(handles.each_ref().map(|handle| handle.is_finished()), expired);
    }
    assert_eq!(handles.map(fate), [Expired; 3]);
    assert_balanced(&pool);
}

#[test]
fn a_permit_gives_up_its_place_to_a_delayed_task_that_is_never_refused() {
    let pool = sized(1, 1, 0).max_delayed_tasks(0).build().unwrap();
    pool.task().delay(HOUR).try_reserve().unwrap().execute(|| ()).unwrap();
    assert_eq!((pool.stats().permits, pool.stats().delayed), (0, 1));
}

#[test]
fn the_only_worker_can_join_a_delayed_task_while_the_queue_is_full() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 1).build().unwrap();
    let outer = from_task(&pool, |pool| {
        pool.execute(|| ()).unwrap();
        let log = Log::new();
        pool.task().key("a").delay(NOW).execute(log.task(1)).unwrap();
        pool.task().key("a").delay(MOMENT).submit(log.task(2)).unwrap().join().unwrap();
        log.entries()
    });
    assert_eq!(outer.join().unwrap(), [1, 2]);
}

#[test]
fn a_delayed_task_gets_its_workers_state_and_can_be_awaited() {
    let pool = sized(1, 1, 0).build_with_state(|| Ok::<_, String>(6)).unwrap();
    let answer = pool.task().delay(MOMENT).run(|six| *six * 7);
    assert_eq!(futures_lite::future::block_on(answer).unwrap(), 42);

    let abandoned = waiting(pool.task().delay(HOUR).run(|_| ()));
    assert_eq!(pool.stats().delayed, 1);
    drop(abandoned);
    assert_eq!(pool.stats().delayed, 0);
}

#[test]
fn no_item_of_a_delayed_batch_starts_early() {
    let (pool, delay) = (sized(2, 2, 10).build().unwrap(), MOMENT / 20);
    let drawn = (0..200).map(|_| Instant::now());
    let waits = pool.task().delay(delay).map(drawn, |drawn| drawn.elapsed());
    assert_eq!(waits.filter(|wait| *wait.as_ref().unwrap() >= delay).count(), 200);
    assert_eq!(pool.stats().completed, 200);
}

#[test]
fn the_metrics_show_delayed_and_overdue_tasks_and_refusals() {
    let pool = one_thread("shown-delayed", 0).max_delayed_tasks(3).build().unwrap();
    let _held = hold(&pool);
    [NOW, HOUR, HOUR, HOUR].into_iter().for_each(|it| _ = pool.task().delay(it).execute(|| ()));
    let text = crewpool::render_metrics();
    for line in [
        r#"executor_delayed_tasks{name="shown-delayed"} 3"#,
        r#"executor_overdue_tasks{name="shown-delayed"} 1"#,
        r#"executor_rejected_tasks_total{name="shown-delayed",policy="abort",reason="delay_limit"} 1"#,
    ] {
        assert!(text.lines().any(|found| found == line), "no line {line}");
    }
}
