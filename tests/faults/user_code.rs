//! Every place where a pool calls its user's code, with code that panics or calls back.
//!
//! `tests/metrics/recorders.rs` and `tests/tracing/hostile.rs` do this for recorders and subscribers.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use crewpool::RejectionPolicy::{CallerRuns, Discard, DiscardOldest};
use crewpool::{ExecutorBuilder, JoinErrorKind, ThreadPoolExecutor};
use futures_lite::future::block_on;

use crate::support::*;

type Pool = ThreadPoolExecutor;

/// A piece of user code. It does its mischief the first time that it is called.
#[derive(Clone)]
struct Code {
    mischief: fn(&Pool),
    pool: Arc<Mutex<Option<Pool>>>,
    outcome: Log<bool>,
}

impl Code {
    fn call(&self) {
        let Some(pool) = self.pool.lock().unwrap().take() else { return };
        let result = catch_unwind(|| (self.mischief)(&pool));
        drop(pool);
        self.outcome.push(result.is_ok());
        result.unwrap_or_else(|payload| resume_unwind(payload));
    }

    fn hook(&self) -> impl Fn() + Send + Sync + use<> {
        let code = self.clone();
        move || code.call()
    }

    fn destructor(&self) -> OnDrop {
        OnDrop::new(self.hook())
    }

    fn build(&self, builder: ExecutorBuilder) -> Pool {
        self.pool.lock().unwrap().insert(builder.build().unwrap()).clone()
    }

    /// Builds a pool with one queue slot, and runs `steps` while its only worker is held.
    fn while_held(&self, builder: ExecutorBuilder, steps: impl FnOnce(&Pool)) -> Pool {
        let pool = self.build(builder);
        let _held = hold(&pool);
        steps(&pool);
        pool
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.call();
        f.write_str("an error")
    }
}

impl Wake for Code {
    fn wake(self: Arc<Self>) {
        self.call();
    }
}

/// A waker that owns a value, and so may be the one to drop it.
struct Owning(#[expect(dead_code, reason = "only its destructor matters")] OnDrop);

impl Wake for Owning {
    fn wake(self: Arc<Self>) {}
}

#[track_caller]
fn leave_waker(future: std::pin::Pin<&mut impl Future>, waker: impl Wake + Send + Sync + 'static) {
    assert!(future.poll(&mut Context::from_waker(&Waker::from(Arc::new(waker)))).is_pending());
}

fn small() -> ExecutorBuilder {
    sized(1, 1, 1)
}

/// Runs one task, which may find that the pool could not start a thread or has been closed.
fn with_a_task(pool: Pool, task: impl FnOnce() + Send + 'static) -> Pool {
    let _ = pool.execute(task);
    pool
}

/// Each of these has a pool call the code, and returns that pool.
type Site = (&'static str, fn(&Code) -> Pool);

const ON_A_WORKER: &[Site] = &[
    ("a task", |code| with_a_task(code.build(small()), code.hook())),
    ("on_thread_start", |code| {
        with_a_task(code.build(small().on_thread_start(code.hook())), || ())
    }),
    ("on_thread_stop", |code| {
        let builder = sized(0, 1, 1).keep_alive(Duration::ZERO).on_thread_stop(code.hook());
        with_a_task(code.build(builder), || ())
    }),
    ("around_task, before", |code| {
        let hook = code.hook();
        with_a_task(code.build(small().around_task(move |_, task| (hook(), task()).0)), || ())
    }),
    ("around_task, after", |code| {
        let hook = code.hook();
        with_a_task(code.build(small().around_task(move |_, task| (task(), hook()).0)), || ())
    }),
    ("on_failure", |code| {
        let hook = code.hook();
        with_a_task(code.build(small().on_failure(move |_| hook())), panic_quietly)
    }),
    ("an error's Display", |code| {
        let (pool, error) = (code.build(small()), code.clone());
        pool.task().report_errors().execute(|| Err::<(), _>(error)).unwrap();
        pool
    }),
    ("an unread result's destructor", |code| {
        let result = code.destructor();
        code.while_held(small(), |pool| drop(pool.submit(|| result).unwrap()))
    }),
    ("a payload's destructor", |code| {
        let payload = Box::new(code.destructor());
        with_a_task(code.build(small()), || resume_unwind(payload))
    }),
    ("an unread payload's destructor", |code| {
        let payload = Box::new(code.destructor());
        code.while_held(small(), |pool| drop(pool.submit(|| resume_unwind(payload)).unwrap()))
    }),
    ("a handle's waker", |code| wake_for_a_result(code, code.clone())),
    ("a waker's destructor", |code| wake_for_a_result(code, Owning(code.destructor()))),
    ("a waiting future's waker", |code| {
        let pool = code.build(sized(1, 1, 0));
        let (held, mut room) = (hold(&pool), pin!(pool.submit_async(|| ())));
        leave_waker(room.as_mut(), code.clone());
        drop(held);
        eventually("the waker runs", || !code.outcome.entries().is_empty());
        assert!(block_on(room).unwrap().wait_timeout(PATIENCE));
        pool
    }),
];

fn wake_for_a_result(code: &Code, waker: impl Wake + Send + Sync + 'static) -> Pool {
    let pool = code.build(small());
    let (held, mut handle) = (hold(&pool), pool.submit(|| ()).unwrap());
    leave_waker(std::pin::Pin::new(&mut handle), waker);
    drop(held);
    handle.join().unwrap();
    pool
}

const FACTORY: Site = ("thread_factory", |code| {
    let hook = code.hook();
    with_a_task(code.build(small().thread_factory(move |worker| (hook(), worker.spawn()).1)), || ())
});

/// These run while the only worker is held, so they cannot wait for the pool.
const ELSEWHERE: &[Site] = &[
    ("a caller-run task", |code| {
        let builder = sized(1, 1, 0).rejection_policy(CallerRuns);
        code.while_held(builder, |pool| pool.execute(code.hook()).unwrap())
    }),
    ("rejection_handler", |code| {
        let hook = code.hook();
        let builder = sized(1, 1, 0).rejection_handler(move |rejected| (hook(), Err(rejected)).1);
        code.while_held(builder, |pool| {
            assert!(!matches!(catch_unwind(|| pool.execute(|| ())), Ok(Ok(()))));
        })
    }),
    ("reconfigure's closure", |code| {
        code.while_held(small(), |pool| {
            let _ = catch_unwind(AssertUnwindSafe(|| pool.reconfigure(|_| code.call())));
        })
    }),
    ("on_failure, as a handle is dropped", |code| {
        let hook = code.hook();
        let pool = code.build(small().on_failure(move |_| hook()));
        assert!(pool.submit(panic_quietly).unwrap().wait_timeout(PATIENCE));
        pool
    }),
    ("a refused closure's destructor", |code| {
        code.while_held(sized(1, 1, 0), |pool| {
            pool.execute(code.destructor().in_task()).unwrap_err();
        })
    }),
    ("a discarded closure's destructor", |code| {
        code.while_held(sized(1, 1, 0).rejection_policy(Discard), |pool| {
            let handle = pool.submit(code.destructor().in_task()).unwrap();
            assert_eq!(fate(handle), JoinErrorKind::Discarded);
        })
    }),
    ("a cancelled closure's destructor", |code| {
        unrun(code, small(), JoinErrorKind::Cancelled, |_, handle| assert!(handle.cancel()))
    }),
    ("an evicted closure's destructor", |code| {
        let builder = small().rejection_policy(DiscardOldest);
        unrun(code, builder, JoinErrorKind::Evicted, |pool, _| pool.execute(|| ()).unwrap())
    }),
    ("an expired closure's destructor", |code| {
        code.while_held(small(), |pool| {
            let task = pool.task().start_deadline(Duration::from_millis(1));
            let handle = task.submit(code.destructor().in_task()).unwrap();
            assert_eq!(fate(handle), JoinErrorKind::Expired);
        })
    }),
    ("a handed-back closure's destructor", |code| {
        unrun(code, small(), JoinErrorKind::ShutDown, |pool, _| drop(pool.shutdown_now()))
    }),
    ("a withdrawn closure's destructor", |code| {
        let task = code.destructor().in_task();
        code.while_held(sized(1, 1, 0), |pool| drop(waiting(pool.submit_async(task))))
    }),
    ("a waker, at shutdown", |code| {
        code.while_held(sized(1, 1, 0), |pool| {
            let mut room = pin!(pool.execute_async(|| ()));
            leave_waker(room.as_mut(), code.clone());
            pool.shutdown();
            block_on(room).unwrap_err();
        })
    }),
];

/// Queues a closure that owns the code, and has `end` get rid of it.
fn unrun(
    code: &Code,
    builder: ExecutorBuilder,
    expected: JoinErrorKind,
    end: fn(&Pool, &crewpool::TaskHandle<()>),
) -> Pool {
    code.while_held(builder, |pool| {
        let handle = pool.submit(code.destructor().in_task()).unwrap();
        end(pool, &handle);
        assert_eq!(fate(handle), expected);
    })
}

/// Returns, for each site, whether the mischief returned rather than panicked.
fn try_at<'a>(sites: impl IntoIterator<Item = &'a Site>, mischief: fn(&Pool)) -> Vec<bool> {
    let outcomes = sites.into_iter().map(|(site, provoke)| {
        let _guard = fail_if_hung();
        println!("in {site}");
        let code = Code { mischief, pool: Arc::default(), outcome: Log::new() };
        let pool = provoke(&code);
        eventually(site, || !code.outcome.entries().is_empty());
        if pool.is_shutdown() {
            assert!(pool.await_termination(PATIENCE));
            assert_balanced(&pool);
        } else {
            assert_unharmed(&pool);
        }
        code.outcome.entries()[0]
    });
    outcomes.collect()
}

fn everywhere() -> impl Iterator<Item = &'static Site> {
    ON_A_WORKER.iter().chain([&FACTORY]).chain(ELSEWHERE)
}

#[test]
fn user_code_cannot_hurt_the_pool_by_panicking() {
    assert!(!try_at(everywhere(), |_| panic_quietly()).contains(&true));
}

#[test]
fn user_code_cannot_hurt_the_pool_with_a_payload_that_panics_when_dropped() {
    fn throw(depth: u8) {
        resume_unwind(Box::new((depth > 0).then(|| OnDrop::new(move || throw(depth - 1)))));
    }
    // These two hand the panic to their caller, who has the payload to deal with.
    let contained = |site: &&Site| !matches!(site.0, "rejection_handler" | "reconfigure's closure");
    assert!(!try_at(everywhere().filter(contained), |_| throw(3)).contains(&true));
}

#[test]
fn user_code_cannot_hurt_the_pool_by_calling_back() {
    let call_back = |pool: &Pool| {
        let _ = (pool.stats(), pool.running_tasks(), pool.saturations(), format!("{pool:?}"));
        pool.reconfigure(|config| config.queue_capacity = 8.into()).unwrap();
        pool.pause();
        pool.resume();
        let _ = pool.submit(|| ()).map(|handle| handle.cancel());
        assert_eq!(pool.execute(|| ()).is_err(), pool.is_shutdown());
        crewpool::publish_metrics();
    };
    assert!(!try_at(everywhere(), call_back).contains(&false));
    assert!(!try_at(everywhere(), |pool| drop(pool.shutdown_now())).contains(&false));
}

#[test]
fn user_code_on_a_worker_may_submit_and_join() {
    let join = |pool: &Pool| {
        pool.reconfigure(|config| config.queue_capacity = 8.into()).unwrap();
        assert_eq!(pool.submit(|| 42).unwrap().join().unwrap(), 42);
    };
    assert!(!try_at(ON_A_WORKER, join).contains(&false));
}

#[test]
fn user_code_that_termination_waits_for_may_close_the_pool() {
    let close = |pool: &Pool| assert!(!pool.close().terminated);
    assert!(!try_at(ON_A_WORKER.iter().chain([&FACTORY]), close).contains(&false));
}

#[test]
fn hooks_are_dropped_with_their_pool_even_if_their_destructors_panic() {
    let _guard = fail_if_hung();
    // The monitor may be looking at the pool just then, and drops them a moment later.
    eventually("dropping a pool drops its hooks", || {
        let dropped = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
        let [start, stop] = dropped.clone().map(|dropped| {
            let owned = OnDrop::new(move || (dropped.store(true, SeqCst), panic_quietly()).0);
            move || _ = std::hint::black_box(&owned)
        });
        assert_unharmed(&small().on_thread_start(start).on_thread_stop(stop).build().unwrap());
        dropped.iter().all(|dropped| dropped.load(SeqCst))
    });
}
