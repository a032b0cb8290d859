//! Quick items share tasks, and nothing but the count of tasks shows it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use crewpool::JoinErrorKind::*;
use crewpool::{Priority, ThreadPoolExecutor};

use crate::own_process::own_process;
use crate::support::*;
use crate::{Count, Form, Gate, heap};

/// Enough items for a batch to have learnt that they are quick.
const WARM: usize = 50_000;

fn two_threads() -> ThreadPoolExecutor {
    sized(2, 2, 1024).build().unwrap()
}

#[track_caller]
fn assert_shared(pool: &ThreadPoolExecutor, items: usize) {
    assert!(pool.stats().accepted < items as u64, "no two items shared a task");
}

#[test]
fn the_pools_numbers_count_tasks_and_each_task_has_one_hook_call() {
    let _guard = fail_if_hung();
    let calls = Count::default();
    let own = calls.clone();
    let pool = sized(2, 2, 1024).around_task(move |_, run| (own.add(), run()).1).build().unwrap();
    assert!(pool.map(0..WARM, |item| item).map(Result::unwrap).eq(0..WARM));
    assert_shared(&pool, WARM);
    let stats = pool.stats();
    let counts = [stats.accepted, stats.completed, stats.run.count(), stats.wait.count()];
    assert_eq!(counts, [calls.get() as u64; 4]);

    assert_eq!(pool.map(0..5_000, |_| ()).max_items_per_task(1).count(), 5_000);
    assert_eq!(pool.stats().completed, stats.completed + 5_000);
}

#[test]
fn slow_items_never_share() {
    let pool = two_threads();
    assert_eq!(pool.map(0..200, |_| thread::sleep(Duration::from_micros(60))).count(), 200);
    assert_eq!(pool.stats().completed, 200);
}

#[test]
fn an_input_of_unknown_length_shares_only_when_told_to() {
    let _guard = fail_if_hung();
    let (unknown, pool) = (|| (0..WARM).filter(|_| true), two_threads());
    assert_eq!(pool.map(unknown().take(5_000), |_| ()).count(), 5_000);
    assert_eq!(pool.stats().completed, 5_000);
    assert_eq!(pool.map(unknown(), |_| ()).max_items_per_task(10).count(), WARM);
    assert!((WARM / 10..WARM).contains(&(pool.stats().completed as usize - 5_000)));
}

#[test]
fn no_item_waits_to_run_while_a_channel_is_quiet() {
    let _guard = fail_if_hung();
    let (pool, ran, (send, items)) = (two_threads(), Count::default(), mpsc::channel());
    (0..5_001).for_each(|item| send.send(item).unwrap());
    let own = ran.clone();
    let batch = from_thread(&pool, move |pool| pool.map(items, move |_| own.add()).count());
    eventually("every item that was sent runs", || ran.get() == 5_001);
    drop(send);
    assert_eq!(batch.join().unwrap(), 5_001);
}

#[test]
fn each_panic_and_reported_error_is_one_items_and_is_counted_once() {
    let _guard = fail_if_hung();
    let reported = Count::default();
    let own = reported.clone();
    let pool = sized(2, 2, 1024).on_failure(move |_| _ = own.add()).build().unwrap();
    let results = pool.task().report_errors().map(0..WARM, |item| match item % 1_000 {
        500 | 501 => Err(item),
        900 | 901 => Ok((panic_quietly(), item).1),
        _ => Ok(item),
    });
    let results = results.map(|result| result.map_err(|error| error.kind()));
    assert!(results.eq((0..WARM).map(|item| match item % 1_000 {
        500 | 501 => Ok(Err(item)),
        900 | 901 => Err(Panicked),
        _ => Ok(Ok(item)),
    })));
    let failed = pool.stats().failed;
    assert_eq!((failed.errored, failed.panicked, reported.get()), (100, 100, 100));
    assert_shared(&pool, WARM);
}

#[test]
fn a_stuck_item_holds_back_no_other_items_result() {
    let _guard = fail_if_hung();
    for (form, before_it_ends) in [(Form::Map, WARM), (Form::Unordered, WARM + 2_999)] {
        let (pool, gate) = (two_threads(), Gate::default());
        let own = gate.clone();
        let mut results = form.start(pool.task(), None, 0..WARM + 3_000, move |item| {
            (item == WARM).then(|| own.wait());
            item
        });
        let given = results.by_ref().take(before_it_ends).map(Result::unwrap);
        assert_eq!(given.filter(|&item| item != WARM).count(), before_it_ends);
        gate.open();
        assert_eq!(results.next(), Some(Ok(WARM)));
        assert_eq!(results.count(), WARM + 2_999 - before_it_ends);
        assert_shared(&pool, WARM);
    }
}

#[test]
fn slow_items_after_quick_ones_spread_over_the_threads() {
    let _guard = fail_if_hung();
    for form in [Form::Map, Form::Unordered] {
        let (pool, arrived) = (sized(4, 4, 1024).build().unwrap(), Count::default());
        let results = form.start(pool.task(), None, 0..WARM + 4, move |item| {
            if item >= WARM {
                arrived.add();
                eventually("the last four run at once", || arrived.get() == 4);
            }
            item
        });
        assert_eq!(form.values(results), Vec::from_iter(0..WARM + 4));
        assert_shared(&pool, WARM);
    }
}

/// Returns a batch on one thread whose items have turned slow, once one of those has started in a task
/// with many more. Each slow item adds to the count and then calls `slow`.
fn turned_slow(
    pool: &ThreadPoolExecutor,
    slow: impl Fn() + Send + Sync + 'static,
) -> (impl Iterator<Item = ()>, Count) {
    let (is_slow, started) = (Arc::new(AtomicBool::new(false)), Count::default());
    let (own, count) = (is_slow.clone(), started.clone());
    let call = move |_| _ = own.load(SeqCst).then(|| (count.add(), slow()));
    let drawn = Count::default();
    let counted = drawn.clone();
    let mut results = pool.map((0_u64..).inspect(move |_| _ = counted.add()), call).map(drop);
    // Paused, the pool keeps its tasks as the batch made them.
    for given in (1..).map(|round| round * 1_000) {
        results.by_ref().take(1_000).count();
        pool.pause();
        let tasks = pool.stats().queued + pool.stats().active;
        eventually("the running task ends", || pool.stats().active == 0);
        if pool.stats().queued > 2 && drawn.get() - given > 40 * tasks {
            break;
        }
        pool.resume();
    }
    is_slow.store(true, SeqCst);
    pool.resume();
    eventually("a slow item starts", || started.get() > 0);
    (results, started)
}

#[test]
fn a_task_whose_items_turn_slow_gives_way_even_while_the_caller_is_busy() {
    let _guard = fail_if_hung();
    let (pool, gate) = (sized(1, 1, 1024).build().unwrap(), Gate::default());
    let own = gate.clone();
    let (_results, started) = turned_slow(&pool, move || (own.wait(), thread::sleep(MOMENT)).1);
    let urgent = pool.task().priority(Priority::High).submit(move || started.get()).unwrap();
    gate.open();
    assert!(urgent.join().unwrap() <= 16);
}

#[test]
fn a_task_starts_no_more_of_its_items_after_a_drop_or_a_stop() {
    let _guard = fail_if_hung();
    for is_dropped in [true, false] {
        let pool = sized(1, 1, 1024).build().unwrap();
        let (results, started) = turned_slow(&pool, || _ = crewpool::sleep(Duration::MAX));
        match is_dropped {
            true => drop(results),
            false => drop(pool.shutdown_now()),
        }
        assert!(pool.close().terminated);
        assert_eq!(started.get(), 1);
    }
}

#[test]
fn memory_stays_flat_and_is_given_back() {
    own_process(|| {
        let pool = two_threads();
        pool.map(0..WARM, |item| item).count();
        let before = heap::live_bytes();
        let results = pool.map(0..1_000_000_u64, |item| item);
        let most = results.step_by(1_000).map(|_| heap::live_bytes() - before).max().unwrap();
        assert!(most < 2 << 20, "it held {most} bytes");
        // The queue keeps its buffers, and the process's background threads may only now have started.
        eventually("the memory is back", || heap::live_bytes() - before < 512 << 10);
    });
}

#[test]
fn shared_items_and_completed_tasks_add_up_to_the_items_that_could_fail() {
    let _guard = fail_if_hung();
    let pool = sized(2, 2, 1024).on_failure(|_| ()).build().unwrap();
    let check = |item| if item % 1000 == 999 { Err("on purpose") } else { Ok(()) };
    assert_eq!(pool.task().report_errors().map(0..WARM, check).count(), WARM);
    assert_shared(&pool, WARM);
    let stats = pool.stats();
    assert_eq!(stats.completed + stats.shared_items, WARM as u64);
    assert_eq!(stats.failed.total(), WARM as u64 / 1000);
}
