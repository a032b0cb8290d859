//! A pool that sizes itself, on real threads. How well it sizes is for the simulations and the benchmark.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread::{self, available_parallelism};
use std::time::Duration;

use crewpool::RejectionPolicy::Block;
use crewpool::stats::LimitReason;
use crewpool::{ExecutorBuilder, RejectReason, Stats, ThreadPoolExecutor};

use crate::support::*;

fn auto() -> ExecutorBuilder {
    ThreadPoolExecutor::builder("test").auto_size(true)
}

fn parallelism() -> usize {
    available_parallelism().unwrap().get()
}

fn sleep_for(millis: u64) -> impl Fn() + Clone + Send + 'static {
    move || thread::sleep(Duration::from_millis(millis))
}

/// Keeps tasks queued until the stats are as wanted, and returns those.
#[track_caller]
fn flood_until(
    pool: &ThreadPoolExecutor,
    task: impl Fn() + Clone + Send + 'static,
    what: &str,
    holds: impl Fn(&Stats) -> bool,
) -> Stats {
    let mut stats = pool.stats();
    eventually(what, || {
        (stats.queued..200).for_each(|_| pool.execute(task.clone()).unwrap());
        stats = pool.stats();
        holds(&stats)
    });
    stats
}

#[test]
fn it_needs_no_other_setting_and_neither_count_sets_the_other() {
    let cores = parallelism();
    for (builder, expected) in [
        (auto(), (1, cores.min(512), 512)),
        (auto().unbounded_queue(), (1, cores.min(512), 512)),
        (auto().max_threads(1), (1, 1, 1)),
        (auto().max_threads(900), (1, cores, 900)),
        (auto().core_threads(0), (0, cores.min(512), 512)),
        (auto().core_threads(800), (800, 800, 800)),
    ] {
        let stats = builder.build().unwrap().stats();
        assert_eq!((stats.core_threads, stats.limit, stats.max_threads), expected);
        assert_eq!((stats.auto_size, stats.limit_reason), (true, LimitReason::Configured));
    }
    let stats = sized(1, 7, 1).build().unwrap().stats();
    assert_eq!((stats.auto_size, stats.limit), (false, 7));
}

#[test]
fn it_grows_for_tasks_that_wait_and_gives_the_threads_up_for_a_lock() {
    let (pool, max) = (auto().max_threads(48).wait_for_tasks(false).build().unwrap(), 48);
    flood_until(&pool, sleep_for(20), "it reaches max", |stats| stats.active == max);

    let lock = Arc::new(Mutex::new(()));
    let task = move || {
        let _held = lock.lock().unwrap();
        sleep_for(2)();
    };
    let stats =
        flood_until(&pool, task, "it shrinks", |stats| stats.limit <= 4 && stats.threads <= 7);
    assert_ne!(stats.limit_reason, LimitReason::Configured);
    assert!(stats.utilization() > stats.busy_threads / max as f64);
}

#[test]
fn hung_tasks_do_not_starve_the_rest_under_any_policy() {
    let _guard = fail_if_hung();
    thread::scope(|scope| {
        for policy in POLICIES {
            scope.spawn(move || {
                let pool = auto().rejection_policy(policy).build().unwrap();
                let _hung = Vec::from_iter((0..parallelism() + 1).map(|_| hold(&pool)));
                assert_eq!(pool.stats().limit_reason, LimitReason::Stalled);
                assert_eq!(pool.submit(|| 42).unwrap().join().unwrap(), 42);
            });
        }
    });
}

#[test]
fn hung_tasks_make_room_for_a_submitter_that_waits_with_no_queue() {
    let _guard = fail_if_hung();
    let pool = auto().queue_capacity(0).rejection_policy(Block).build().unwrap();
    meet(&pool, parallelism() + 2);
}

#[test]
fn a_burst_on_a_quiet_pool_is_refused_only_at_max() {
    for policy in POLICIES.into_iter().filter(|&policy| policy != Block) {
        let max = parallelism() + 20;
        let pool =
            auto().max_threads(max).queue_capacity(3).rejection_policy(policy).build().unwrap();
        let (_held, tasks): (Vec<_>, Vec<_>) = (0..max + 3).map(|_| Held::task()).unzip();
        tasks.into_iter().for_each(|task| pool.try_execute(task).unwrap());
        let stats = pool.stats();
        assert_eq!((stats.limit, stats.limit_reason), (max, LimitReason::Burst));
        assert_eq!(pool.try_execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
    }
}

#[test]
fn a_burst_of_permits_is_refused_only_at_max() {
    let max = parallelism() + 5;
    let pool = auto().max_threads(max).queue_capacity(2).build().unwrap();
    let permits = Vec::from_iter(std::iter::from_fn(|| pool.try_reserve().ok()));
    assert_eq!((permits.len(), pool.stats().limit), (max + 2, max));
}

#[test]
fn a_paused_pool_and_a_full_key_are_no_reason_to_grow() {
    let pool = auto().queue_capacity(1).build().unwrap();
    let limit = pool.stats().limit;
    pool.pause();
    pool.task().key(1).execute(|| ()).unwrap();
    assert!(pool.execute(|| ()).is_err() && pool.task().key(1).execute(|| ()).is_err());
    assert_eq!(pool.stats().limit, limit);
}

#[test]
fn no_more_than_max_threads_tasks_run_while_the_limit_moves() {
    let pool = auto().max_threads(6).wait_for_tasks(false).build().unwrap();
    let (running, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    let task = move || {
        seen.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        sleep_for(2)();
        running.fetch_sub(1, SeqCst);
    };
    flood_until(&pool, task, "it runs at max", |stats| {
        stats.completed > 1_000 && most.load(SeqCst) >= 6
    });
    assert_eq!(most.load(SeqCst), 6);
}

#[test]
fn it_can_be_turned_on_bounded_and_turned_off_on_a_live_pool() {
    let _guard = fail_if_hung();
    let (pool, max) = (sized(1, 1, 1_000).build().unwrap(), parallelism() + 10);
    let limit_after = |edit: &dyn Fn(&mut crewpool::PoolConfig)| {
        pool.reconfigure(edit).unwrap();
        pool.stats().limit
    };
    assert_eq!(limit_after(&|it| (it.auto_size, it.max_threads) = (true, max)), parallelism());
    flood_until(&pool, sleep_for(10), "it grows", |stats| stats.limit == max);
    assert!(limit_after(&|it| it.max_threads = 3) <= 3);
    eventually("the surplus leaves", || pool.stats().threads <= 3);
    assert!(limit_after(&|it| (it.core_threads, it.max_threads) = (max, 2 * max)) >= max);
    assert_eq!(limit_after(&|it| it.auto_size = false), 2 * max);
    assert_eq!(pool.stats().limit_reason, LimitReason::Configured);
    assert_unharmed(&pool);
}

#[test]
fn a_pool_that_is_closing_still_gets_past_hung_tasks() {
    let pool = auto().build().unwrap();
    let _hung = Vec::from_iter((0..parallelism()).map(|_| hold(&pool)));
    let last = pool.submit(|| ()).unwrap();
    pool.shutdown();
    assert!(last.wait_timeout(PATIENCE));
}

#[test]
fn a_thread_factory_that_hangs_does_not_stop_another_pool_from_growing() {
    let _guard = fail_if_hung();
    let (gate, calls) = (Arc::new(Mutex::new(())), Arc::new(AtomicUsize::new(0)));
    let (own_gate, own_calls) = (gate.clone(), calls.clone());
    let builder = auto().thread_factory(move |worker| {
        own_calls.fetch_add(1, SeqCst);
        drop(own_gate.lock());
        worker.spawn()
    });
    let slow = builder.build().unwrap();
    let _hung = Vec::from_iter((0..parallelism()).map(|_| hold(&slow)));
    let _closed = gate.lock().unwrap();
    slow.execute(|| ()).unwrap();
    eventually("the factory is called", || calls.load(SeqCst) > parallelism());
    meet(&auto().build().unwrap(), parallelism() + 1);
}

#[test]
fn the_metrics_give_the_limit_and_its_reason_beside_max_threads() {
    let builder = ThreadPoolExecutor::builder("auto-metrics").auto_size(true);
    let pool = builder.queue_capacity(0).build().unwrap();
    let limit = parallelism() + 1;
    let _held = Vec::from_iter((0..limit).map(|_| hold(&pool)));
    let text = crewpool::render_metrics();
    for line in [
        format!("executor_pool_limit_threads{{name=\"auto-metrics\"}} {limit}\n"),
        "executor_pool_max_threads{name=\"auto-metrics\"} 512\n".to_owned(),
        "executor_pool_limit_reason{name=\"auto-metrics\",reason=\"burst\"} 1\n".to_owned(),
        "executor_pool_limit_reason{name=\"auto-metrics\",reason=\"configured\"} 0\n".to_owned(),
    ] {
        assert!(text.contains(&line), "no {line} in {text}");
    }
}
