//! A bounded call does not wait for a destructor, a log writer or a recorder.
//!
//! Each of those blocks here until the call has returned, so a call that waits for one hangs.

use std::sync::Arc;
use std::{io, thread};

use crewpool::RejectionPolicy::{Block, DiscardOldest};
use crewpool::metrics::{
    self, Counter, CounterFn, Gauge, GaugeFn, Histogram, Key, KeyName, Metadata, Recorder,
    SharedString, Unit,
};
use crewpool::{JoinErrorKind, TaskHandle, ThreadPoolExecutor};
use futures_lite::future::block_on;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::child::{alone, each_alone};
use crate::fixtures::{A_WHILE, FOREVER, Gate, LogPipe};
use crate::support::*;

/// A task whose closure cannot be dropped until the gate opens.
fn slow_to_drop(gate: &Gate) -> impl FnOnce() + Send + use<> {
    OnDrop::new(gate.passing()).in_task()
}

fn expiring(pool: &ThreadPoolExecutor, gate: &Gate) -> TaskHandle<()> {
    pool.task().start_deadline(MOMENT).submit(slow_to_drop(gate)).unwrap()
}

/// One expired closure is being dropped, and a second task has just passed its deadline.
fn behind_on_destructors(pool: &ThreadPoolExecutor, gate: &Gate) {
    _ = expiring(pool, gate);
    gate.until_waiting(1);
    _ = expiring(pool, gate);
    thread::sleep(MOMENT);
}

/// A new pool's watchdog reports a stuck task.
fn assert_a_watchdog_works(log: &LogPipe) {
    let pool = one_thread("watched", 1).stuck_task_threshold(2 * A_WHILE).build().unwrap();
    let _held = hold(&pool);
    log.until_line(&["watched", "stuck_task_threshold"]);
}

#[test]
fn no_call_waits_for_the_destructor_of_an_expired_task() {
    let calls = ["try_execute", "try_submit", "execute_timeout", "execute_async", "close"];
    each_alone(calls, |call| {
        // The second expired task has the queue's only slot, so each call needs it gone.
        let pool = sized(1, 1, 1).await_termination_timeout(MOMENT).build().unwrap();
        let (_held, gate) = (hold(&pool), Gate::closed());
        behind_on_destructors(&pool, &gate);
        match call {
            "try_execute" => eventually("there is room", || pool.try_execute(|| ()).is_ok()),
            "try_submit" => eventually("there is room", || pool.try_submit(|| ()).is_ok()),
            "execute_timeout" => pool.execute_timeout(|| (), PATIENCE).unwrap(),
            "execute_async" => block_on(pool.execute_async(|| ())).unwrap(),
            _ => assert!(!pool.close().terminated),
        }
        gate.open();
    });
}

#[test]
fn a_task_that_expires_during_its_submit_is_not_dropped_by_the_submitter() {
    each_alone(["try_submit", "submit_timeout", "submit_async"], |call| {
        let pool = sized(1, 1, 0).build().unwrap();
        let (_held, gate) = (hold(&pool), Gate::closed());
        let (task, soon) = (slow_to_drop(&gate), pool.task().start_deadline(MOMENT));
        let handle = match call {
            "try_submit" => soon.start_deadline(std::time::Duration::ZERO).try_submit(task),
            "submit_timeout" => soon.submit_timeout(task, FOREVER),
            _ => block_on(soon.submit_async(task)),
        };
        assert_eq!(fate(handle.unwrap()), JoinErrorKind::Expired);
        gate.open();
    });
}

#[test]
fn deadlines_are_kept_while_a_destructor_blocks() {
    alone(|| {
        let pool = sized(1, 1, 8).build().unwrap();
        let (held, gate) = (hold(&pool), Gate::closed());
        for _ in 0..3 {
            assert_eq!(fate(expiring(&pool, &gate)), JoinErrorKind::Expired);
            gate.until_waiting(1);
        }
        drop(held);
        assert_eq!(pool.submit(|| 42).unwrap().join().unwrap(), 42);
        gate.open();
        assert_unharmed(&pool);
    });
}

#[test]
fn a_blocked_destructor_holds_up_no_other_pool() {
    alone(|| {
        let (log, pool) = (LogPipe::install(), sized(1, 1, 8).build().unwrap());
        let (_held, gate) = (hold(&pool), Gate::closed());
        behind_on_destructors(&pool, &gate);
        assert_a_watchdog_works(&log);

        let other = one_thread("other", 1).build().unwrap();
        other.pause();
        assert_eq!(fate(expiring(&other, &Gate::default())), JoinErrorKind::Expired);
        assert!(other.close().terminated);
        gate.open();
    });
}

#[test]
fn a_pool_is_not_terminated_until_the_closures_that_never_ran_are_dropped() {
    use JoinErrorKind::{Cancelled, Evicted, Expired};
    each_alone([Expired, Cancelled, Evicted], |cause| {
        let pool = sized(1, 1, 1).rejection_policy(DiscardOldest).build().unwrap();
        let (held, gate) = (hold(&pool), Gate::closed());
        let deadline = if cause == Expired { MOMENT } else { FOREVER };
        let handle = pool.task().start_deadline(deadline).submit(slow_to_drop(&gate)).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| match cause {
                Cancelled => assert!(handle.cancel()),
                Evicted => pool.execute(|| ()).unwrap(),
                _ => {}
            });
            gate.until_waiting(1);
            drop(held);
            pool.shutdown();
            let is_terminated = pool.await_termination(A_WHILE);
            let is_resolved = handle.is_finished();
            assert!(!is_terminated, "terminated during a destructor; resolved: {is_resolved}");
            gate.open();
            assert!(pool.await_termination(PATIENCE));
            assert!(handle.is_finished());
        });
        assert_eq!(fate(handle), cause);
    });
}

#[test]
fn a_full_log_pipe_holds_up_no_submit_and_the_event_arrives_later() {
    each_alone(["try_execute", "execute_timeout", "start_deadline", "execute_async"], |call| {
        let log = LogPipe::install();
        let pool = sized(1, 1, 0).rejection_policy(Block).build().unwrap();
        let _held = hold(&pool);
        log.gate.close();
        match call {
            "try_execute" => assert!(pool.try_execute(|| ()).is_err()),
            "execute_timeout" => assert!(pool.execute_timeout(|| (), MOMENT).is_err()),
            "execute_async" => drop(waiting(pool.execute_async(|| ()))),
            _ => assert_eq!(fate(expiring(&pool, &Gate::default())), JoinErrorKind::Expired),
        }
        log.gate.open();
        log.until_line(&["pool saturated"]);
    });
}

#[test]
fn a_full_log_pipe_holds_up_no_change_to_a_pool() {
    let calls = ["close", "close_async", "drop", "shutdown_now", "pause", "reconfigure"];
    each_alone(calls, |call| {
        let log = LogPipe::install();
        let pool = sized(1, 1, 1).await_termination_timeout(MOMENT).build().unwrap();
        let held = hold(&pool);
        log.gate.close();
        match call {
            "close" => assert_eq!(pool.close().still_running.len(), 1),
            "close_async" => assert_eq!(block_on(pool.close_async()).still_running.len(), 1),
            "drop" => drop(pool),
            "shutdown_now" => assert!(pool.shutdown_now().is_empty()),
            "pause" => pool.pause(),
            _ => pool.reconfigure(|config| config.queue_capacity = 2.into()).unwrap(),
        }
        log.gate.open();
        log.until_line(&["crewpool", "pool=\"test\""]);
        drop(held);
    });
}

#[test]
fn a_full_log_that_shows_closing_spans_holds_up_no_call_that_hands_tasks_back() {
    each_alone(["close", "close_async", "shutdown_now"], |call| {
        let log = LogPipe::install_with(FmtSpan::CLOSE);
        let pool = sized(1, 1, 1).await_termination_timeout(MOMENT).build().unwrap();
        let _held = hold(&pool);
        pool.execute(|| ()).unwrap();
        log.gate.close();
        let unstarted = match call {
            "close" => pool.close().unstarted,
            "close_async" => block_on(pool.close_async()).unstarted,
            _ => pool.shutdown_now(),
        };
        assert_eq!(unstarted.len(), 1);
        log.gate.open();
        drop(unstarted);
        log.until_line(&["outcome=\"shutdown\"", "close"]);
    });
}

#[test]
fn a_full_log_pipe_holds_up_no_call_that_fails_to_start_a_thread() {
    each_alone(["build", "try_execute"], |call| {
        let log = LogPipe::install();
        log.gate.close();
        let pool = sized(1, 1, 0).thread_factory(|_| Err(io::Error::other("no threads left")));
        let pool = pool.prestart(call == "build").build().unwrap();
        assert!(pool.try_execute(|| ()).is_err());
        log.gate.open();
        log.until_line(&["no threads left"]);
    });
}

/// Passes the gate whenever a counter or a gauge is registered or changed.
#[derive(Clone)]
struct GatedRecorder(Gate);

impl Recorder for GatedRecorder {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
        self.0.pass();
        Counter::from_arc(Arc::new(self.clone()))
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        self.0.pass();
        Gauge::from_arc(Arc::new(self.clone()))
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

impl CounterFn for GatedRecorder {
    fn increment(&self, _: u64) {
        self.0.pass();
    }

    fn absolute(&self, _: u64) {
        self.0.pass();
    }
}

impl GaugeFn for GatedRecorder {
    fn increment(&self, _: f64) {
        self.0.pass();
    }

    fn decrement(&self, _: f64) {
        self.0.pass();
    }

    fn set(&self, _: f64) {
        self.0.pass();
    }
}

#[test]
fn a_blocked_recorder_holds_up_no_pool() {
    let calls = ["build", "build a namesake", "close", "close_async", "drop", "watchdog"];
    each_alone(calls, |call| {
        let (log, gate) = (LogPipe::install(), Gate::default());
        assert!(metrics::set_global_recorder(GatedRecorder(gate.clone())).is_ok());
        let pool = sized(1, 1, 1).await_termination_timeout(MOMENT).build().unwrap();
        let watched = one_thread("watched", 1).stuck_task_threshold(MOMENT).build().unwrap();
        gate.close();
        let _held = hold(&pool);
        gate.until_waiting(1);

        let queued = expiring(&pool, &Gate::default());
        assert_eq!(fate(queued), JoinErrorKind::Expired);
        pool.try_execute(|| ()).unwrap();
        assert!(pool.execute_timeout(|| (), MOMENT).is_err());
        let mut built = None;
        match call {
            "build" => built = one_thread("other", 1).build().ok(),
            "build a namesake" => built = one_thread("test", 1).build().ok(),
            "close" => assert_eq!(pool.close().unstarted.len(), 1),
            "close_async" => assert_eq!(block_on(pool.close_async()).unstarted.len(), 1),
            "drop" => drop(pool),
            _ => {
                let _stuck = hold(&watched);
                log.until_line(&["watched", "stuck_task_threshold"]);
            }
        }
        assert_eq!(built.is_some(), call.starts_with("build"));
        gate.open();
    });
}
