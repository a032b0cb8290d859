//! A batch's options, its worker's state and its caller's context reach every item.

use std::convert::Infallible;
use std::time::Duration;

use crewpool::JoinErrorKind::*;
use crewpool::{Priority, TestDriver};
use futures_lite::future::{block_on, poll_once};
use futures_lite::{StreamExt, stream};

use crate::capture::Capture;
use crate::own_process::own_process;
use crate::support::*;
use crate::{Count, FORMS};

#[test]
fn every_task_has_the_name_and_the_line_of_its_batch() {
    let _guard = fail_if_hung();
    let seen = Log::new();
    let log = seen.clone();
    let pool = sized(2, 2, 100).around_task(move |task, run| (log.push(task.clone()), run()).1);
    let pool = pool.build().unwrap();
    for form in FORMS {
        let before = seen.entries().len();
        let (results, line) = (form.start(pool.task().name("row"), None, 0..500, drop), line!());
        assert_eq!(results.count(), 500);
        let tasks = seen.entries().split_off(before);
        assert!(!tasks.is_empty());
        for task in tasks {
            let found = (task.name.as_deref(), task.location.file(), task.location.line());
            assert_eq!(found, (Some("row"), file!(), line));
        }
    }
}

#[test]
fn every_item_has_the_priority() {
    let _guard = fail_if_hung();
    for form in FORMS {
        let (pool, order) = (sized(1, 1, 100).build().unwrap(), Log::new());
        let (held, log) = (hold(&pool), order.clone());
        pool.execute(order.task(99)).unwrap();
        let batch = from_thread(&pool, move |pool| {
            let urgent = pool.task().priority(Priority::High);
            form.start(urgent, None, 0..3, move |item| log.push(item)).count()
        });
        eventually("the items are queued", || pool.stats().queued_high == 3);
        drop(held);
        batch.join().unwrap();
        pool.close();
        assert_eq!(order.entries(), [0, 1, 2, 99]);
    }
}

#[test]
fn items_with_a_key_run_one_at_a_time_in_order() {
    let _guard = fail_if_hung();
    let pool = sized(4, 4, 8).build().unwrap();
    for form in FORMS {
        let (started, ended) = (Count::default(), Count::default());
        let results = form.start(pool.task().key("ledger"), None, 0..2_000, move |item| {
            assert_eq!((ended.get(), started.add(), ended.add()), (item, item, item));
        });
        assert_eq!(results.flatten().count(), 2_000);
    }
    assert_eq!(pool.stats().completed, 8_000);
}

#[test]
fn each_item_has_a_deadline_of_its_own() {
    let _guard = fail_if_hung();
    for form in FORMS {
        let pool = sized(1, 1, 100).build().unwrap();
        let _held = hold(&pool);
        let results =
            form.start(pool.task().start_deadline(Duration::from_millis(1)), None, 0..3, drop);
        assert_eq!(Vec::from_iter(results), [Err(Expired); 3]);
        assert_eq!(pool.stats().dropped.expired, 3);
    }
}

#[test]
fn an_item_with_a_deadline_never_queues_behind_its_own_batch() {
    let _guard = fail_if_hung();
    for is_the_pools in [true, false] {
        let pool = sized(2, 2, 100).prestart(true).build().unwrap();
        pool.reconfigure(|config| config.start_deadline = is_the_pools.then_some(PATIENCE))
            .unwrap();
        let task = if is_the_pools { pool.task() } else { pool.task().start_deadline(PATIENCE) };
        let drawn = Count::default();
        let results = task.map((0..2_000).inspect(|_| _ = drawn.add()), drop);
        assert!(results.enumerate().all(|(given, it)| it.is_ok() && drawn.get() <= given + 2));
        assert_eq!(pool.stats().completed, 2_000);
    }
}

#[test]
fn every_item_is_in_the_group_and_keeps_to_its_limit() {
    let _guard = fail_if_hung();
    let pool = sized(4, 4, 100).max_running_per_group(1).build().unwrap();
    // An item with no group would wait for this.
    let _held = hold(&pool);
    for form in FORMS {
        let (started, ended) = (Count::default(), Count::default());
        let results = form.start(pool.task().group("acme"), None, 0..1_000, move |_| {
            assert_eq!(started.add(), ended.add());
        });
        assert_eq!(results.flatten().count(), 1_000);
    }
}

#[test]
fn every_item_runs_under_the_callers_span() {
    own_process(|| {
        let (capture, pool) = (Capture::install(), sized(2, 2, 100).build().unwrap());
        for form in FORMS {
            let _request = tracing::info_span!("request").entered();
            form.start(pool.task(), None, 0..300, |_| tracing::info!("an item")).count();
        }
        let paths = Vec::from_iter(capture.events("an item").into_iter().map(|event| event.path));
        assert_eq!(paths.len(), 1_200);
        assert!(paths.iter().all(|it| it.contains("request") && it.contains("task")), "{paths:?}");
    });
}

#[test]
fn items_get_their_workers_state_and_a_new_one_after_a_panic() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 100).build_with_state(|| Ok::<_, Infallible>(false)).unwrap();
    let call = |is_spoilt: &mut bool, item: usize| {
        let was_spoilt = std::mem::replace(is_spoilt, item % 1_000 == 999);
        is_spoilt.then(panic_quietly);
        was_spoilt
    };
    let items = || 0..3_000;
    let all = [
        Vec::from_iter(pool.map(items(), call)),
        Vec::from_iter(pool.task().name("row").map_unordered(items(), call)),
        Vec::from_iter(stream::block_on(pool.map_async(stream::iter(items()), call))),
        Vec::from_iter(stream::block_on(pool.map_unordered_async(stream::iter(items()), call))),
    ];
    for results in all {
        let on_sound_state = results.iter().filter(|result| matches!(result, Ok(false)));
        assert_eq!((results.len(), on_sound_state.count()), (3_000, 2_997));
    }
}

#[cfg(feature = "macros")]
#[test]
fn items_see_the_pools_that_their_test_installed() {
    #[crewpool::offload("mail")]
    fn double(number: usize) -> usize {
        2 * number
    }
    let _guard = fail_if_hung();
    let pools = crewpool::Pools::builder().toml("[pools.mail]\n[pools.rows]").build().unwrap();
    let _installed = pools.install_for_test();
    let doubled = pools.get("rows").unwrap().map(0..100, |it| double(it).unwrap().join().unwrap());
    assert!(doubled.map(Result::unwrap).eq((0..200).step_by(2)));
}

#[test]
fn a_test_can_step_through_a_stream_one_item_at_a_time() {
    let _guard = fail_if_hung();
    let driver = TestDriver::new();
    let pool = sized(1, 1, 100).driven_by(&driver).build().unwrap();
    let mut results = pool.map_async(stream::iter(0..1_000), |item| item);
    for item in 0..900 {
        assert!(block_on(poll_once(results.next())).is_none());
        assert_eq!(pool.stats().queued, 16);
        assert!(driver.run_next());
        assert_eq!(block_on(results.next()).unwrap().unwrap(), item);
    }
}

#[test]
fn a_batch_in_a_driven_task_keeps_to_the_tests_clock() {
    const HOUR: Duration = Duration::from_secs(3600);
    let _guard = fail_if_hung();
    let driver = TestDriver::new();
    let [outer, inner] = [(); 2].map(|()| sized(3, 3, 100).driven_by(&driver).build().unwrap());
    for pool in [outer.clone(), inner] {
        let batch = outer.submit(move || {
            pool.map(0..300, |item| (item == 250).then(|| crewpool::sleep(HOUR))).count()
        });
        let (batch, before) = (batch.unwrap(), driver.run_until_idle());
        assert!(!batch.is_finished());
        driver.advance(HOUR);
        assert_eq!(before + driver.run_until_idle(), 301);
        assert_eq!(batch.join().unwrap(), 300);
    }
}
