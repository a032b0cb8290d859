//! The compiler warns of a handle, a future or a guard that is dropped unseen. If a warning is missing, this
//! file does not compile.

#![deny(unfulfilled_lint_expectations)]

use std::sync::mpsc;

use crewpool::ThreadPoolExecutor;
use futures_lite::future::block_on;

#[test]
fn submitting_an_async_block_is_a_warning_because_nothing_polls_it() {
    let pool = ThreadPoolExecutor::fixed("test", 1, 4).unwrap();
    let (ran, runs) = mpsc::channel();
    let task = || {
        let ran = ran.clone();
        || async move { ran.send(()).unwrap() }
    };
    #[expect(unused_must_use)]
    pool.submit(task()).unwrap();
    #[expect(unused_must_use)]
    pool.task().submit(task()).unwrap();
    #[expect(unused_must_use)]
    pool.submit(task()).unwrap().join().unwrap();
    assert_eq!(pool.close().completed, 3);
    assert_eq!(runs.try_iter().count(), 0);
}

#[test]
fn forgetting_the_second_await_is_a_warning_and_the_task_still_runs() {
    let pool = ThreadPoolExecutor::fixed("test", 1, 4).unwrap();
    block_on(async {
        #[expect(unused_must_use)]
        pool.submit_async(|| 42).await.unwrap();
    });
    assert_eq!(pool.close().completed, 1);
}

#[cfg(feature = "config")]
#[test]
fn forgetting_the_guard_of_an_installed_set_is_a_warning_because_it_closes_the_pools() {
    let pools = crewpool::Pools::builder().toml("[pools.mail]").build().unwrap();
    #[expect(unused_must_use)]
    pools.install().unwrap();
    assert!(pools.get("mail").unwrap().is_terminated());
}
