//! `#[offload]` at run time. Its compile errors are tested in the macro's own crate.

#![cfg(feature = "macros")]

mod forms;
mod installing;
#[path = "../support/own_process.rs"]
mod own_process;
#[path = "../support/mod.rs"]
mod support;

use std::num::ParseIntError;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Instant;

use crewpool::{InstalledPools, OffloadError, Pools, Priority, RejectReason, offload};
use support::{Held, PATIENCE, hold};

const POOLS: &str = "
    pools.audit.close_after = 'mail'
    pools.mail = { max_threads = 1, queue_capacity = 2, rejection_policy = 'caller_runs' }
    pools.slow = { max_threads = 1, await_termination_timeout = '20ms' }";

fn install() -> InstalledPools {
    Pools::builder().toml(POOLS).build().unwrap().install_for_test()
}

#[offload("mail")]
fn thread_name() -> String {
    thread::current().name().unwrap().to_owned()
}

#[offload("mail")]
fn run_on_mail(task: impl FnOnce() + Send + 'static) {
    task();
}

/// Occupies the only worker of `mail` until the result is dropped.
fn hold_mail() -> Held {
    let (held, task) = Held::task();
    _ = run_on_mail(task).unwrap();
    held.wait_until_started();
    held
}

#[test]
fn the_body_runs_on_the_pool_as_a_task_named_after_the_function() {
    #[offload("mail")]
    fn r#type() -> crewpool::RunningTask {
        Pools::installed().unwrap().get("mail").unwrap().running_tasks().remove(0)
    }

    let _pools = install();
    assert!(thread_name().unwrap().join().unwrap().starts_with("mail-"));
    let (task, line) = (r#type().unwrap().join().unwrap(), line!());
    assert_eq!(task.name.as_deref(), Some("type"));
    assert_eq!((task.location.file(), task.location.line()), (file!(), line));
}

#[test]
fn ordinary_signatures_and_bodies_work() {
    struct Counter(AtomicUsize);

    impl Counter {
        #[offload("mail")]
        fn add(self: Arc<Self>, amount: usize) -> usize {
            self.0.fetch_add(amount, Ordering::Relaxed) + amount
        }

        #[offload("mail")]
        fn fresh() -> Self {
            Self(AtomicUsize::new(40))
        }
    }

    #[offload("mail")]
    fn parse(text: &'static str, (low, high): (u8, u8), _: bool) -> Result<u8, ParseIntError> {
        if text.is_empty() {
            return Ok(low);
        }
        Ok(text.parse::<u8>()?.clamp(low, high))
    }

    #[offload("mail")]
    fn sorted<T>(
        mut items: Vec<T>,
        key: impl Fn(&T) -> usize + Send + 'static,
    ) -> impl Iterator<Item = T>
    where
        T: Send + 'static,
    {
        items.sort_by_key(key);
        items.into_iter()
    }

    #[offload("mail")]
    fn describe(render: fn(&str) -> usize) -> Box<dyn ToString + Send> {
        Box::new(render("four"))
    }

    let _pools = install();
    let counter = Arc::new(Counter::fresh().unwrap().join().unwrap());
    assert_eq!(counter.add(2).unwrap().join().unwrap(), 42);
    assert_eq!(parse("200", (1, 9), true).unwrap().join().unwrap(), Ok(9));
    assert_eq!(parse("", (1, 9), true).unwrap().join().unwrap(), Ok(1));
    assert!(parse("x", (1, 9), true).unwrap().join().unwrap().is_err());
    let words = sorted(vec!["ccc", "a"], |word| word.len()).unwrap().join().unwrap();
    assert_eq!(words.collect::<Vec<_>>(), ["a", "ccc"]);
    assert_eq!(
        futures_lite::future::block_on(describe(str::len).unwrap()).unwrap().to_string(),
        "4"
    );
}

#[test]
fn arguments_that_the_body_never_mentions_live_until_it_ends() {
    struct Service;

    impl Service {
        #[offload("mail")]
        fn count(self: Arc<Self>, _permit: Arc<()>, _: Arc<()>, watched: Arc<()>) -> usize {
            Arc::strong_count(&watched)
        }
    }

    let _pools = install();
    let release = hold_mail();
    let (service, permit) = (Arc::new(Service), Arc::new(()));
    let task = service.clone().count(permit.clone(), permit.clone(), permit).unwrap();
    assert_eq!(Arc::strong_count(&service), 2);
    drop(release);
    assert_eq!(task.join().unwrap(), 3);
}

#[test]
fn options_reach_the_task() {
    #[offload("mail", report_errors, priority(Priority::High), key(&user))]
    fn bounce(user: String) -> Result<(), String> {
        Err(user)
    }

    let pools = install();
    let mail = pools.get("mail").unwrap();
    let release = hold_mail();
    let task = bounce("a".into()).unwrap();
    assert_eq!((mail.stats().queued_high, mail.stats().active_keys), (1, 1));
    drop(release);
    assert_eq!(task.join().unwrap(), Err("a".into()));
    pools.close();
    assert_eq!(mail.stats().failed.total(), 1);
}

#[test]
fn a_full_pool_applies_its_policy_unless_the_function_only_tries() {
    #[offload("mail", try_submit)]
    fn only_try() {}

    let _pools = install();
    let _release = hold_mail();
    _ = only_try().unwrap();
    _ = only_try().unwrap();
    let Err(OffloadError::Rejected(rejected)) = only_try() else { panic!("the pool is full") };
    assert_eq!(rejected.reason(), RejectReason::Saturated);
    assert_eq!(thread_name().unwrap().join().unwrap(), thread::current().name().unwrap());
}

#[test]
fn a_missing_set_or_pool_is_an_error_that_says_what_there_is() {
    #[offload("mial")]
    fn misspelt() {}

    assert!(matches!(thread_name(), Err(OffloadError::NotInstalled)));
    let pools = install();
    let error: Box<dyn std::error::Error + Send + Sync> = misspelt().unwrap_err().into();
    let expected = r#"there is no pool "mial"; declare it, or use one of "audit", "mail", "slow""#;
    assert_eq!(error.to_string(), expected);

    assert!(thread_name().is_ok());
    drop(pools);
    assert!(matches!(thread_name(), Err(OffloadError::NotInstalled)));
}

#[test]
fn dropping_the_guard_finishes_all_work_and_its_follow_ups() {
    #[offload("mail")]
    fn send(done: mpsc::Sender<()>) {
        let (mail, started) = (Pools::installed().unwrap().get("mail").unwrap(), Instant::now());
        while !mail.is_shutdown() && started.elapsed() < PATIENCE {
            thread::yield_now();
        }
        _ = record(done).unwrap();
    }

    #[offload("audit")]
    fn record(done: mpsc::Sender<()>) {
        done.send(()).unwrap();
    }

    let pools = install();
    let (done, finished) = mpsc::channel();
    for _ in 0..3 {
        _ = send(done.clone()).unwrap();
    }
    drop(pools);
    assert_eq!(finished.try_iter().count(), 3);
}

#[test]
fn the_guard_does_not_wait_again_after_a_close_that_ran_out_of_time() {
    let _guard = support::fail_if_hung();
    let pools = install();
    let slow = pools.get("slow").unwrap();
    let _held = hold(&slow);
    assert!(!pools.close().terminated);

    // A second close would now outlast the task.
    slow.reconfigure(|config| config.await_termination_timeout = None).unwrap();
    drop(pools);
    assert_eq!(slow.stats().active, 1);
}
