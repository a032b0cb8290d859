//! A pool used while a thread's locals are being destroyed.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use crewpool::{BlockingQueue, RejectionPolicy, ThreadPoolExecutor};
use futures_lite::future::block_on;

use crate::own_process::own_process;
use crate::support::*;

thread_local!(static LOCAL: RefCell<Option<OnDrop>> = const { RefCell::new(None) });

/// Touches every thread-local of the crate's, so a second call may find them destroyed.
fn use_everything(pool: &ThreadPoolExecutor) {
    assert_eq!(pool.submit(|| 42).unwrap().join().unwrap(), 42);
    assert!(!crewpool::is_cancelled() && !crewpool::is_past_deadline());
    crewpool::sleep(MOMENT / 20).unwrap();
    assert!(BlockingQueue::<()>::new(1).take_timeout(MOMENT / 20).is_err());
    crewpool::publish_metrics();

    let own = sized(1, 1, 0).rejection_policy(RejectionPolicy::CallerRuns).build().unwrap();
    let held = hold(&own);
    assert_eq!(own.submit(|| 7).unwrap().join().unwrap(), 7);
    own.try_execute(|| ()).unwrap_err().into_task().run();
    drop(held);
    assert_unharmed(&own);
}

/// Destructors run latest first, so `LOCAL` is set both before and after the crate's own.
fn from_destructors() {
    for is_set_first in [true, false] {
        let (pool, log) = (sized(0, 2, 4).build().unwrap(), Log::new());
        let body = |pool: &ThreadPoolExecutor| {
            let (early, late, log) = (pool.clone(), pool.clone(), log.clone());
            move || {
                if !is_set_first {
                    use_everything(&early);
                }
                LOCAL.set(Some(OnDrop::new(move || {
                    log.push(catch_unwind(AssertUnwindSafe(|| use_everything(&late))).is_ok());
                })));
                use_everything(&early);
            }
        };
        thread::spawn(body(&pool)).join().unwrap();

        let retiring = sized(0, 1, 4).keep_alive(Default::default()).build().unwrap();
        block_on(retiring.submit(body(&retiring)).unwrap()).unwrap();
        eventually("the worker's locals are destroyed", || log.entries().len() == 2);
        assert_eq!(log.entries(), [true; 2]);
        [pool, retiring].iter().for_each(assert_unharmed);
    }
}

#[test]
fn a_thread_locals_destructor_may_use_a_pool() {
    let _guard = fail_if_hung();
    from_destructors();
}

#[test]
fn a_thread_locals_destructor_may_use_a_pool_under_a_subscriber() {
    own_process(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        from_destructors();
    });
}

#[test]
fn a_thread_local_may_hold_the_last_handle() {
    let _guard = fail_if_hung();
    let keep = |pool: ThreadPoolExecutor| LOCAL.set(Some(OnDrop::new(|| drop(pool))));

    let (pool, log) = (sized(1, 1, 4).build().unwrap(), Log::new());
    pool.execute(|| thread::sleep(MOMENT)).unwrap();
    pool.execute(log.task("queued")).unwrap();
    thread::spawn(move || keep(pool)).join().unwrap();
    assert_eq!(log.entries(), ["queued"]);

    // On the pool's own worker, which retires and must not wait for itself.
    let pool = sized(0, 1, 4).keep_alive(Default::default()).build().unwrap();
    let (held, dropped) = (hold(&pool), log.task("dropped"));
    let in_local = |pool| LOCAL.set(Some(OnDrop::new(|| (drop(pool), dropped()).0)));
    drop((from_task(&pool, in_local), pool, held));
    eventually("the drop returns", || log.entries().len() == 2);
}
