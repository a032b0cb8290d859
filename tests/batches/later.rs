//! Batches whose items are delayed or retried.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crewpool::TestDriver;
use futures_lite::future::block_on;
use futures_lite::{StreamExt, stream};

use crate::support::*;
use crate::{Count, FORMS, Form};

const HOUR: Duration = Duration::from_secs(3600);
const BRIEF: Duration = Duration::from_micros(200);

#[test]
fn each_item_is_delayed_from_when_it_is_drawn() {
    let _guard = fail_if_hung();
    let driver = TestDriver::new();
    let pool = sized(2, 2, 100).driven_by(&driver).build().unwrap();
    let own = driver.clone();
    let delayed = pool.task().delay(HOUR);
    let mut results = delayed.map_async(stream::iter(0..4), move |_| own.elapsed()).window(1);
    for hours in 1..=4 {
        drop(waiting(results.next()));
        driver.advance(HOUR - BRIEF);
        assert_eq!(driver.run_until_idle(), 0);
        driver.advance(BRIEF);
        assert_eq!(driver.run_until_idle(), 1);
        assert_eq!(block_on(results.next()).unwrap().unwrap(), hours * HOUR);
    }
}

#[test]
fn delayed_items_have_a_task_each_and_keep_within_the_pools_limit() {
    let _guard = fail_if_hung();
    for form in FORMS {
        let pool = sized(2, 2, 100).max_delayed_tasks(20).build().unwrap();
        let due = Instant::now() + MOMENT;
        let results =
            form.start(pool.task().at(due).jitter(BRIEF), Some(50), 0..300, move |item| {
                assert!(Instant::now() >= due);
                item
            });
        assert_eq!(form.values(results), Vec::from_iter(0..300));
        assert_eq!(pool.stats().completed, 300);
    }
}

#[test]
fn dropping_a_batch_cancels_its_delayed_items() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 100).build().unwrap();
    let mut results = pool.task().delay(HOUR).map_async(stream::iter(0..5), drop::<u8>);
    drop(waiting(results.next()));
    assert_eq!(pool.stats().delayed, 5);
    drop(results);
    assert_eq!(pool.stats().delayed, 0);
}

/// Item `n` fails `n % 4` times.
fn flaky(items: usize) -> impl Fn(usize) -> Result<usize, usize> + Send + Sync {
    let attempts = Arc::<[Count]>::from_iter((0..items).map(|_| Count::default()));
    move |item| if attempts[item].add() < item % 4 { Err(item) } else { Ok(item) }
}

fn after_two_retries(items: usize) -> Vec<Result<usize, usize>> {
    Vec::from_iter((0..items).map(|item| if item % 4 == 3 { Err(item) } else { Ok(item) }))
}

#[test]
fn each_item_has_its_own_retries_and_gives_its_last_outcome() {
    let _guard = fail_if_hung();
    let pool = sized(2, 2, 100).on_failure(|_| ()).build().unwrap();
    let retried = || pool.task().retry([BRIEF; 2]);
    let results = retried().map(0..200, flaky(200));
    assert_eq!(Vec::from_iter(results.map(Result::unwrap)), after_two_retries(200));
    let results = stream::block_on(retried().map_async(stream::iter(0..200), flaky(200)));
    assert_eq!(Vec::from_iter(results.map(Result::unwrap)), after_two_retries(200));
    assert_eq!((pool.stats().retries, pool.stats().failed.errored), (500, 100));
}

#[test]
fn each_attempt_gets_its_workers_state() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 100).build_with_state(|| Ok::<_, Infallible>(0)).unwrap();
    let results = pool.task().retry([BRIEF; 5]).map_unordered([7], |attempts, item| {
        *attempts += 1;
        if *attempts < 3 { Err("busy") } else { Ok((*attempts, item)) }
    });
    assert_eq!(Vec::from_iter(results.map(Result::unwrap)), [Ok((3, 7))]);
}

#[test]
fn the_pools_only_worker_can_wait_for_delayed_and_retried_items() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 4).on_failure(|_| ()).build().unwrap();
    let batches = from_task(&pool, |pool| {
        for form in [Form::Map, Form::Unordered] {
            let results = form.start(pool.task().delay(BRIEF), None, 0..20, |item| item);
            assert_eq!(form.values(results), Vec::from_iter(0..20));
        }
        let results = pool.task().retry([BRIEF; 2]).map(0..20, flaky(20));
        assert_eq!(Vec::from_iter(results.map(Result::unwrap)), after_two_retries(20));
    });
    batches.join().unwrap();
}
