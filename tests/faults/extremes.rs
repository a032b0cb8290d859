//! The smallest and the largest value of every setting and time limit.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crewpool::{BlockingQueue, ExecutorBuilder, JoinErrorKind, Priority, ThreadPoolExecutor};

use crate::own_process::own_process;
use crate::support::*;

const MOST_THREADS: usize = 32_768;
const TICK: Duration = Duration::from_nanos(1);
const SMALLEST_STACK: usize = 128 << 10;

fn extremes() -> Vec<ExecutorBuilder> {
    let usual = || sized(1, 2, 2);
    vec![
        ThreadPoolExecutor::builder("x"),
        ThreadPoolExecutor::builder("é".repeat(64)),
        sized(0, 1, 1),
        sized(0, MOST_THREADS, 1).eager_growth(true),
        sized(MOST_THREADS, MOST_THREADS, usize::MAX),
        sized(1, 1, usize::MAX),
        sized(1, 1, 1).unbounded_queue(),
        usual().queue_capacity(0),
        usual().keep_alive(Duration::ZERO).allow_core_timeout(true),
        usual().keep_alive(Duration::MAX).allow_core_timeout(true),
        usual().start_deadline(TICK),
        usual().start_deadline(Duration::MAX),
        usual().max_queued_per_key(0),
        usual().max_queued_per_key(usize::MAX),
        usual().stuck_task_threshold(TICK),
        usual().stuck_task_threshold(Duration::MAX),
        usual().await_termination_timeout(Duration::ZERO),
        usual().await_termination_timeout(Duration::MAX),
        usual().thread_name_prefix(""),
        usual().thread_name_prefix("é".repeat(64)),
        usual().stack_size(SMALLEST_STACK),
        usual().stack_size(1 << 30),
    ]
}

/// Each task runs once or says why not, and the counts agree.
fn work(pool: ThreadPoolExecutor) {
    let log = Log::new();
    let handles = Vec::from_iter((0..12).filter_map(|n| {
        let task = match n % 3 {
            0 => pool.task(),
            1 => pool.task().key("key"),
            _ => pool.task().priority(Priority::High),
        };
        task.submit(log.task(n)).ok()
    }));
    let values = handles.into_iter().filter_map(|handle| handle.join().ok()).count();
    assert_eq!(log.entries().len(), values);
    assert!(values > 0 || pool.config().start_deadline == Some(TICK));
    let last = pool.task().start_deadline(Duration::MAX).submit_timeout(|| 42, Duration::MAX);
    assert_eq!(last.unwrap().join().unwrap(), 42);
    assert!((0.0..=1.0).contains(&pool.stats().utilization()));
    pool.close();
    assert!(pool.await_termination(Duration::MAX));
    assert_balanced(&pool);
}

#[test]
fn every_setting_works_at_both_its_ends_under_every_policy() {
    own_process(|| {
        // The pool would hide an overflow in its own logging or publishing, as it does user panics.
        static PANICS: AtomicUsize = AtomicUsize::new(0);
        std::panic::set_hook(Box::new(|panic| {
            eprintln!("{panic}");
            PANICS.fetch_add(1, SeqCst);
        }));
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        for policy in POLICIES {
            for builder in extremes() {
                println!("{policy}: {builder:?}");
                match builder.rejection_policy(policy).build() {
                    Ok(pool) => work(pool),
                    Err(error) => assert!(error.to_string().contains("nothing to discard")),
                }
            }
        }
        assert_eq!(PANICS.load(SeqCst), 0);
    });
}

#[test]
fn a_live_pool_can_be_taken_to_each_end() {
    let _guard = fail_if_hung();
    let pool = sized(1, 2, 2).build().unwrap();
    for builder in extremes() {
        let mut extreme = builder.build().unwrap().config();
        (extreme.thread_name_prefix, extreme.stack_size) = (None, None);
        pool.reconfigure(|config| *config = extreme.clone()).unwrap();
        let task = pool.task().start_deadline(Duration::MAX).submit_timeout(|| 42, PATIENCE);
        assert_eq!(task.unwrap().join().unwrap(), 42, "{extreme:?}");
    }
    assert_unharmed(&pool);
}

#[test]
fn one_step_past_an_end_is_refused_by_name() {
    let usual = || sized(1, 1, 1);
    for (builder, key) in [
        (ThreadPoolExecutor::builder("x".repeat(129)), "name"),
        (usual().core_threads(usize::MAX), "core_threads"),
        (usual().max_threads(MOST_THREADS + 1), "max_threads"),
        (usual().max_threads(usize::MAX), "max_threads"),
        (usual().start_deadline(Duration::ZERO), "start_deadline"),
        (usual().stuck_task_threshold(Duration::ZERO), "stuck_task_threshold"),
        (usual().thread_name_prefix("x".repeat(129)), "thread_name_prefix"),
        (usual().stack_size(SMALLEST_STACK - 1), "stack_size"),
        (usual().stack_size((1 << 30) + 1), "stack_size"),
    ] {
        assert_eq!(builder.build().unwrap_err().key(), key);
    }
}

#[test]
fn the_longest_time_limits_wait_and_the_shortest_do_not() {
    let _guard = fail_if_hung();
    let (pool, queue) = (sized(1, 1, 0).build().unwrap(), BlockingQueue::new(usize::MAX));
    queue.put_timeout(1, Duration::MAX).unwrap();
    assert_eq!(queue.take_timeout(Duration::MAX).unwrap(), 1);
    assert!(queue.take_timeout(Duration::ZERO).is_err());

    let (held, task) = Held::task();
    let sleeper = pool.submit(|| (task(), crewpool::sleep(Duration::MAX)).1).unwrap();
    held.wait_until_started();
    let patient = from_thread(&pool, |pool| pool.submit_timeout(|| 42, Duration::MAX));
    until_blocked(&pool, 1);
    drop(held);
    assert!(!sleeper.wait_timeout(Duration::ZERO) && !sleeper.wait_timeout(MOMENT));
    sleeper.cancel();
    assert!(sleeper.wait_timeout(Duration::MAX) && sleeper.join().unwrap().is_err());
    assert_eq!(patient.join().unwrap().unwrap().join().unwrap(), 42);
}

#[test]
fn a_chain_of_joins_reaches_its_cap_on_the_smallest_stack() {
    fn descend(pool: ThreadPoolExecutor) -> JoinErrorKind {
        let below = |pool: ThreadPoolExecutor| {
            if pool.is_shutdown() { JoinErrorKind::ShutDown } else { descend(pool) }
        };
        from_task(&pool, below).join().unwrap_or_else(|error| {
            pool.shutdown();
            error.kind()
        })
    }
    own_process(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        for stack in [SMALLEST_STACK, 1 << 20] {
            let builder = sized(1, 1, 4).stack_size(stack).around_task(|_, task| task());
            assert_eq!(descend(builder.build().unwrap()), JoinErrorKind::WouldDeadlock);
        }
    });
}
