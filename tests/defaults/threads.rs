//! What workers inherit, how many there can be, and what Linux calls them.

use std::collections::BTreeSet;
use std::error::Error;
use std::{fs, thread};

use crewpool::{RejectReason, Rejected, ThreadPoolExecutor, WorkerThread};
use rustix::process::{Uid, geteuid, getpriority_process, setpriority_process};
use rustix::thread::{CpuSet, gettid, sched_getaffinity, sched_setaffinity, set_thread_uid};

use crate::child::{alone, each_alone};
use crate::fixtures::Gate;
use crate::support::*;

fn cpus() -> Vec<usize> {
    let allowed = sched_getaffinity(None).unwrap();
    (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect()
}

fn pin_to_one_cpu() {
    let mut one = CpuSet::new();
    one.set(cpus()[0]);
    sched_setaffinity(None, &one).unwrap();
}

fn niceness() -> i32 {
    getpriority_process(Some(gettid())).unwrap()
}

fn be_nicest() {
    setpriority_process(Some(gettid()), 19).unwrap();
}

const STARTERS: [&str; 4] = ["submit", "reconfigure", "thread_factory", "join"];

/// What `read` gives on a worker that was started for a thread which had called `change`.
fn on_a_worker<T: Send + 'static>(starter: &'static str, change: fn(), read: fn() -> T) -> T {
    let mut pool = sized(1, 1, 4);
    if starter == "thread_factory" {
        pool = pool.thread_factory(WorkerThread::spawn);
    }
    let pool = pool.build().unwrap();
    let start = move |pool: ThreadPoolExecutor| {
        change();
        if starter == "reconfigure" {
            pool.reconfigure(|config| config.prestart = true).unwrap();
        }
        pool.submit(read).unwrap().join().unwrap()
    };
    if starter == "join" {
        from_task(&pool, start).join().unwrap()
    } else {
        from_thread(&pool, start).join().unwrap()
    }
}

#[test]
fn a_pinned_submitter_does_not_pin_the_workers() {
    each_alone(STARTERS, |starter| assert_eq!(on_a_worker(starter, pin_to_one_cpu, cpus), cpus()));
}

#[test]
fn a_niced_submitter_does_not_nice_the_workers() {
    each_alone(STARTERS, |starter| {
        // Only root may lower a nice value, and the pool must not depend on that.
        if geteuid().is_root() {
            const NOBODY: u32 = 65_534;
            set_thread_uid(Uid::from_raw(NOBODY)).unwrap();
        }
        assert_eq!(on_a_worker(starter, be_nicest, niceness), niceness());
    });
}

#[test]
fn each_pool_keeps_the_cpus_and_nice_value_of_its_own_builder() {
    alone(|| {
        let read = || (cpus(), niceness());
        let before = one_thread("before", 1).build().unwrap();
        let builder = thread::spawn(move || {
            pin_to_one_cpu();
            be_nicest();
            (one_thread("modest", 1).build().unwrap(), read())
        });
        let (modest, as_built) = builder.join().unwrap();
        let after = one_thread("after", 1).build().unwrap();
        let seen = [modest, before, after].map(|pool| pool.submit(read).unwrap().join().unwrap());
        assert_eq!(seen, [as_built, read(), read()]);
    });
}

/// How many threads tracing's registry has room for.
const REGISTRY_THREADS: usize = if cfg!(target_pointer_width = "64") { 4_096 } else { 128 };
const TOO_MANY: usize = REGISTRY_THREADS + 100;

fn use_a_span() {
    tracing::info_span!("work").in_scope(|| ());
}

/// Starts `TOO_MANY` threads that each close a span, or as many as these pools allow, and closes
/// the pools. Returns how many there were, with the first refusal.
fn crowd(pools: usize) -> (usize, Option<Rejected>) {
    let each = TOO_MANY.div_ceil(pools);
    let build = |_| sized(each, each, 0).stack_size(256 << 10).build().unwrap();
    let (pools, gate) = (Vec::from_iter((0..pools).map(build)), Gate::closed());
    let (mut started, mut refusal) = (0, None);
    while started < TOO_MANY && refusal.is_none() {
        let wait = gate.passing();
        let task = move || {
            let _waits_even_after_a_panic = OnDrop::new(wait);
            use_a_span();
        };
        match pools[started % pools.len()].execute(task) {
            Ok(()) => started += 1,
            Err(rejected) => refusal = Some(rejected),
        }
    }
    gate.until_waiting(started);
    let bystander = thread::spawn(use_a_span).join();
    assert!(bystander.is_ok(), "beside {started} workers, a span panics on any new thread");
    gate.open();
    assert!(pools.iter().all(|pool| pool.close().terminated && pool.stats().failed.total() == 0));
    (started, refusal)
}

#[test]
fn with_a_subscriber_pools_stop_short_of_the_registrys_thread_limit() {
    each_alone([1, 5], |pools| {
        tracing_subscriber::fmt().with_writer(std::io::sink).init();
        let (started, refusal) = crowd(pools);
        assert!((REGISTRY_THREADS / 2..REGISTRY_THREADS).contains(&started), "{started} threads");
        let refusal = refusal.unwrap();
        assert_eq!(refusal.reason(), RejectReason::SpawnFailed);
        let cause = refusal.source().unwrap().to_string();
        assert!(cause.contains("tracing"), "{cause}");
        // The threads that have exited no longer count.
        meet(&sized(8, 8, 0).build().unwrap(), 8);
    });
}

#[test]
fn with_no_subscriber_that_limit_does_not_apply() {
    alone(|| assert_eq!(crowd(1).0, TOO_MANY));
}

#[test]
fn linux_shows_every_worker_under_a_name_of_its_own() {
    const WORKERS: usize = 12;
    let long_names = [
        "notification-dispatch-email-outbound",
        "notification-dispatch-phone-outbound",
        "notification-dispatch-email-outbound2",
        "notification-dispatch-email-outbounx",
        "рассылка-уведомлений-почта",
        "рассылка-уведомлений-факсы",
    ];
    each_alone(["name", "thread_name_prefix"], |setting| {
        let (gate, names) = (Gate::closed(), Log::new());
        let _pools = long_names.map(|name| {
            let pool = match setting {
                "name" => ThreadPoolExecutor::builder(name),
                _ => ThreadPoolExecutor::builder("test").thread_name_prefix(name),
            };
            let pool = pool.max_threads(WORKERS).build().unwrap();
            for _ in 0..WORKERS {
                let (names, wait) = (names.clone(), gate.passing());
                let task = move || {
                    let name = fs::read("/proc/thread-self/comm").unwrap();
                    names.push(String::from_utf8_lossy(&name).trim_end().to_owned());
                    wait();
                };
                pool.execute(task).unwrap();
            }
            pool
        });
        gate.until_waiting(long_names.len() * WORKERS);
        let distinct = BTreeSet::from_iter(names.entries());
        assert_eq!(distinct.len(), long_names.len() * WORKERS, "{distinct:?}");
        assert!(!distinct.iter().any(|name| name.contains('\u{fffd}')), "{distinct:?}");
        gate.open();
    });
}
