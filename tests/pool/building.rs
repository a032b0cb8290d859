//! The builder, the defaults and the errors.

use std::error::Error;
use std::time::Duration;

use crewpool::*;

use crate::support::*;

#[test]
fn the_defaults_are_bounded_and_lose_nothing() {
    let pool = ThreadPoolExecutor::builder(String::from("mail")).build().unwrap();
    let (config, cores) = (pool.config(), std::thread::available_parallelism().unwrap().get());
    assert_eq!((pool.name(), config.core_threads, config.max_threads), ("mail", cores, cores));
    assert_eq!((config.queue_capacity, config.keep_alive), (1024.into(), Duration::from_secs(60)));
    assert_eq!(config.rejection_policy, RejectionPolicy::Abort);
    assert_eq!((config.wait_for_tasks, config.await_termination_timeout), (true, None));
    assert!(!config.allow_core_timeout);
    assert_eq!(config, PoolConfig::default());
}

#[test]
fn one_thread_count_alone_sets_both_and_their_order_does_not_matter() {
    let new = || ThreadPoolExecutor::builder("test");
    for (builder, expected) in [
        (new().core_threads(300), (300, 300)),
        (new().max_threads(1), (1, 1)),
        (new().core_threads(300).max_threads(400), (300, 400)),
        (new().max_threads(400).core_threads(300), (300, 400)),
    ] {
        let config = builder.build().unwrap().config();
        assert_eq!((config.core_threads, config.max_threads), expected);
    }
}

#[test]
fn a_config_replaces_earlier_settings_and_later_ones_change_it() {
    let mut config = sized(2, 8, 5).keep_alive(MOMENT).build().unwrap().config();
    let pool = sized(1, 1, 1).config(config.clone()).core_threads(3).build().unwrap();
    config.core_threads = 3;
    assert_eq!(pool.config(), config);
}

#[test]
fn build_refuses_what_cannot_work_and_says_what_to_change() {
    let discard_oldest = sized(1, 1, 0).rejection_policy(RejectionPolicy::DiscardOldest);
    for (builder, key, advice) in [
        (sized(5, 3, 1), "core_threads", "lower core_threads or raise max_threads"),
        (sized(0, 0, 1), "max_threads", "set it to 1 or more"),
        (sized(2, 8, 0).unbounded_queue(), "max_threads", "bound queue_capacity"),
        (discard_oldest, "rejection_policy", "raise queue_capacity"),
        (ThreadPoolExecutor::builder(""), "name", "such as \"mail\""),
        (ThreadPoolExecutor::builder("a\0b"), "name", "no control character"),
        (ThreadPoolExecutor::builder("a\\b"), "name", "backslash"),
        (sized(1, 1, 1).thread_name_prefix("a\0"), "thread_name_prefix", "no control character"),
    ] {
        let error = builder.build().unwrap_err();
        assert!(error.key() == key && error.to_string().contains(advice), "{error}");
        assert_eq!(format!("{error:?}"), error.to_string(), "as `main` prints it");
    }
}

#[test]
fn a_fixed_pool_starts_its_threads_at_once_and_blocks() {
    let _guard = fail_if_hung();
    let pool = ThreadPoolExecutor::fixed("test", 3, 7).unwrap();
    let stats = pool.stats();
    assert_eq!((stats.threads, stats.max_threads, stats.queue_capacity), (3, 3, 7.into()));
    assert_eq!(pool.config().rejection_policy, RejectionPolicy::Block);
    assert!(ThreadPoolExecutor::fixed("test", 0, 7).is_err());
}

#[test]
fn every_error_passes_through_the_question_mark() {
    fn boxed<T>(result: Result<T, impl Error + Send + Sync + 'static>) -> String {
        let through = || -> Result<T, Box<dyn Error + Send + Sync>> { Ok(result?) };
        through().err().unwrap().to_string()
    }
    let _guard = fail_if_hung();
    let (pool, queue) = (sized(1, 1, 1).build().unwrap(), BlockingQueue::new(0));
    assert!(boxed(sized(2, 1, 1).build()).contains("is above max_threads"));
    assert!(boxed(pool.submit(|| panic!("no route")).unwrap().join()).ends_with("no route"));
    let stopped = from_task(&pool, |pool| {
        pool.shutdown_now();
        sleep(PATIENCE)
    });
    assert!(boxed(stopped.join().unwrap()).contains("asked to stop"));
    let only_send = std::cell::Cell::new(0);
    assert!(boxed(pool.execute(move || only_send.set(1))).contains("is shut down"));
    assert!(boxed(queue.try_put(|| "not Debug")).contains("full"));
    assert!(boxed(queue.try_take()).contains("empty"));
}

#[test]
fn auto_size_is_refused_if_a_whole_config_leaves_it_nothing_to_choose() {
    let mut config = PoolConfig::default();
    config.auto_size = true;
    let error = ThreadPoolExecutor::builder("test").config(config).build().unwrap_err();
    assert_eq!(error.key(), "auto_size");
    assert!(error.to_string().ends_with("such as 1 and 512"), "{error}");

    let pool = ThreadPoolExecutor::builder("test").build().unwrap();
    assert_eq!(pool.reconfigure(|config| config.auto_size = true), Err(error));
    assert_eq!(pool.config(), PoolConfig::default());
    pool.reconfigure(|it| (it.auto_size, it.max_threads) = (true, it.max_threads + 1)).unwrap();
    assert!(pool.stats().auto_size);
}
