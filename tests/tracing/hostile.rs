//! Subscribers that panic or call back into the pool.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use crewpool::{RejectionPolicy, ThreadPoolExecutor};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Span, Subscriber, info_span};
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry;

use crate::capture::Capture;
use crate::own_process::own_process;
use crate::support::{
    Log, OnDrop, PATIENCE, assert_unharmed, eventually, hold, one_thread, panic_quietly,
};

/// Passes the name of each callback to its hook.
struct Hooked<F>(F);

const CALLBACKS: [&str; 6] = ["new_span", "record", "enter", "exit", "close", "event"];

impl<S: Subscriber, F: Fn(&str) + 'static> tracing_subscriber::Layer<S> for Hooked<F> {
    fn on_new_span(&self, _: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        self.0("new_span");
    }
    fn on_record(&self, _: &Id, _: &Record<'_>, _: Context<'_, S>) {
        self.0("record");
    }
    fn on_enter(&self, _: &Id, _: Context<'_, S>) {
        self.0("enter");
    }
    fn on_exit(&self, _: &Id, _: Context<'_, S>) {
        self.0("exit");
    }
    fn on_close(&self, _: Id, _: Context<'_, S>) {
        self.0("close");
    }
    fn on_event(&self, _: &Event<'_>, _: Context<'_, S>) {
        self.0("event");
    }
}

fn watched_pool() -> ThreadPoolExecutor {
    one_thread("io", 1).stuck_task_threshold(Duration::from_millis(1)).build().unwrap()
}

/// Takes the pool through everything that makes a span or an event, checking each result.
fn exercise(pool: &ThreadPoolExecutor) {
    assert_eq!(pool.submit(|| 42).unwrap().join().unwrap(), 42);
    let held = hold(pool);
    assert!(pool.submit(|| ()).unwrap().cancel());
    let evicted = pool.submit(|| ()).unwrap();
    assert!(pool.execute(|| ()).is_err());
    pool.reconfigure(|config| config.rejection_policy = RejectionPolicy::CallerRuns).unwrap();
    assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
    pool.reconfigure(|config| config.rejection_policy = RejectionPolicy::DiscardOldest).unwrap();
    pool.execute(|| panic!("on purpose")).unwrap();
    assert!(evicted.join().is_err());
    pool.pause();
    pool.resume();
    drop(held);
    assert!(pool.close().terminated);
    let stats = pool.stats();
    assert_eq!(
        (stats.accepted, stats.completed, stats.dropped.total(), stats.failed.total()),
        (5, 3, 2, 1)
    );
}

#[test]
fn a_subscriber_that_panics_anywhere_costs_no_task() {
    own_process(|| {
        static PANICS_IN: Mutex<&[&str]> = Mutex::new(&[]);
        static PANICS: AtomicUsize = AtomicUsize::new(0);
        let hook = |callback: &str| {
            if PANICS_IN.lock().unwrap().contains(&callback) {
                PANICS.fetch_add(1, SeqCst);
                panic_quietly();
            }
        };
        registry().with(Hooked(hook)).init();
        for callbacks in
            CALLBACKS.chunks(1).chain([&CALLBACKS[..], &CALLBACKS[1..], &CALLBACKS[2..]])
        {
            *PANICS_IN.lock().unwrap() = callbacks;
            exercise(&watched_pool());
            assert!(PANICS.swap(0, SeqCst) > 0, "{callbacks:?} never ran");
            assert!(Span::current().is_none(), "{callbacks:?} left a span entered");
        }
    });
}

#[test]
fn a_subscriber_that_panics_closing_a_task_and_its_request_does_not_abort() {
    own_process(|| {
        registry()
            .with(Hooked(|callback: &str| (callback == "close").then(panic_quietly).unwrap_or(())))
            .init();
        let pool = one_thread("io", 1).build().unwrap();
        let held = hold(&pool);
        let handle = info_span!("request").in_scope(|| pool.submit(|| 42).unwrap());
        drop(held);
        assert_eq!(handle.join().unwrap(), 42);
    });
}

#[test]
fn a_subscriber_that_panics_when_its_last_task_drops_it_costs_no_task() {
    own_process(|| {
        let pool = one_thread("io", 2).build().unwrap();
        let held = hold(&pool);
        let [ran, cancelled] = [(); 2].map(|()| {
            let destructor = OnDrop::new(panic_quietly);
            let subscriber = registry().with(Hooked(move |_: &str| _ = black_box(&destructor)));
            tracing::subscriber::with_default(subscriber, || pool.submit(|| 42).unwrap())
        });
        assert!(cancelled.cancel() && cancelled.is_finished());
        drop(held);
        assert!(ran.wait_timeout(PATIENCE));
        assert_eq!(ran.join().unwrap(), 42);
        assert_unharmed(&pool);
    });
}

#[test]
fn a_task_that_leaves_another_subscriber_set_still_closes_its_spans() {
    own_process(|| {
        let capture = Capture::install();
        let pool = one_thread("io", 1).build().unwrap();
        let held = hold(&pool);
        let task = || std::mem::forget(tracing::subscriber::set_default(registry()));
        let handle = info_span!("request").in_scope(|| pool.submit(task).unwrap());
        drop(held);
        handle.join().unwrap();
        assert_eq!(capture.open(), [""; 0]);
    });
}

#[test]
fn a_subscriber_that_panics_entering_a_task_leaves_the_callers_span_current() {
    own_process(|| {
        let entries = AtomicUsize::new(0);
        let hook = move |callback: &str| {
            if callback == "enter" && entries.fetch_add(1, SeqCst) > 0 {
                panic_quietly();
            }
        };
        registry().with(Hooked(hook)).init();
        let request = info_span!("request").entered();
        let pool =
            one_thread("io", 0).rejection_policy(RejectionPolicy::CallerRuns).build().unwrap();
        let _held = hold(&pool);
        assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
        assert_eq!(Span::current().id(), request.id());
    });
}

#[test]
fn the_watchdog_outlives_a_subscribers_panic() {
    own_process(|| {
        let capture = Capture::default();
        let hook = |callback: &str| (callback == "event").then(panic_quietly).unwrap_or(());
        registry().with(capture.clone()).with(Hooked(hook)).init();
        let pool = watched_pool();
        for reports in 1..=2 {
            let _held = hold(&pool);
            eventually("the watchdog reports", || {
                capture.events("past stuck_task_threshold").len() == reports
            });
        }
    });
}

#[test]
fn a_subscriber_may_call_back_into_the_pools() {
    own_process(|| {
        thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        let pool = Arc::new(OnceLock::<ThreadPoolExecutor>::new());
        let (seen, shipper) = (Arc::clone(&pool), one_thread("shipper", 1).build().unwrap());
        shipper.pause();
        let hook = move |_: &str| {
            let Some(pool) = seen.get().filter(|_| !INSIDE.replace(true)) else { return };
            let _ = (pool.stats(), pool.running_tasks(), pool.saturations(), pool.config());
            let _ = pool.reconfigure(|config| config.keep_alive += Duration::from_secs(1));
            let _ = shipper.execute(|| ());
            crewpool::publish_metrics();
            CALLS.fetch_add(1, SeqCst);
            INSIDE.set(false);
        };
        registry().with(Hooked(hook)).init();
        exercise(pool.get_or_init(watched_pool));
        assert!(CALLS.load(SeqCst) > 20);
    });
}

#[test]
fn a_subscriber_may_submit_to_the_pool_that_called_it() {
    own_process(|| {
        static ARMED: Mutex<Option<(&str, ThreadPoolExecutor)>> = Mutex::new(None);
        let log = Log::new();
        let ran = log.clone();
        let hook = move |callback: &str| {
            let armed = ARMED.lock().unwrap().take_if(|(wanted, _)| *wanted == callback);
            armed.inspect(|(callback, pool)| pool.execute(ran.task(*callback)).unwrap());
        };
        registry().with(Hooked(hook)).init();
        for callback in CALLBACKS {
            let pool = one_thread("io", 4).build().unwrap();
            *ARMED.lock().unwrap() = Some((callback, pool.clone()));
            pool.submit(|| ()).unwrap().join().unwrap();
            pool.pause();
            pool.resume();
            assert_unharmed(&pool);
        }
        assert_eq!(log.entries(), CALLBACKS);
    });
}
