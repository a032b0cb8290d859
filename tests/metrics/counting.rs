//! What each fate of a submit is counted as.

use std::io::Write;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use crewpool::{RejectionPolicy, ThreadPoolExecutor};

use crate::own_process::own_process;
use crate::prometheus::{Prometheus, Target};
use crate::scrape::{Scrape, get, start_endpoint};
use crate::support::{PATIENCE, eventually, hold, one_thread};

/// Accepted, completed, rejected and dropped after [`overload`]. Only accepted tasks that ran are timed.
const POLICIES: [(RejectionPolicy, [u32; 4]); 5] = [
    (RejectionPolicy::Abort, [2, 2, 3, 0]),
    (RejectionPolicy::CallerRuns, [2, 2, 3, 0]),
    (RejectionPolicy::Discard, [2, 2, 3, 0]),
    (RejectionPolicy::DiscardOldest, [5, 2, 3, 3]),
    (RejectionPolicy::Block, [5, 5, 3, 0]),
];

/// Submits three tasks to a full pool that is named after its policy, then drains it.
fn overload(policy: RejectionPolicy) {
    let pool = one_thread(policy.as_str(), 1).rejection_policy(policy).build().unwrap();
    let held = hold(&pool);
    pool.execute(|| ()).unwrap();
    thread::scope(|scope| {
        let submitters = [(); 3].map(|()| scope.spawn(|| pool.execute(|| ()).is_ok()));
        eventually("three meet a full pool", || {
            pool.stats().blocked_submitters == 3
                || submitters.iter().all(|submitter| submitter.is_finished())
        });
        drop(held);
        for submitter in submitters {
            assert_eq!(submitter.join().unwrap(), policy != RejectionPolicy::Abort);
        }
    });
    pool.close();
}

#[test]
fn each_policy_is_counted_once() {
    own_process(|| {
        let endpoint = start_endpoint();
        for (policy, [accepted, completed, rejected, dropped]) in POLICIES {
            overload(policy);
            Scrape::of(&endpoint).expect(
                policy.as_str(),
                &[
                    ("accepted_tasks_total", accepted),
                    ("completed_tasks_total", completed),
                    ("rejected_tasks_total", rejected),
                    (&format!("rejected_tasks_total policy={policy} reason=saturated"), rejected),
                    ("dropped_tasks_total", dropped),
                    ("dropped_tasks_total reason=evicted", dropped),
                    ("queue_wait_seconds_count", completed),
                    ("run_seconds_count", completed),
                ],
            );
        }
    });
}

#[test]
#[ignore = "needs prometheus"]
fn a_real_prometheus_returns_the_counts_of_each_policy() {
    own_process(|| {
        let endpoint = start_endpoint();
        let prometheus = Prometheus::start(&[Target::new(
            "app",
            endpoint.local_addr(),
            Duration::from_millis(500),
        )]);
        POLICIES.iter().for_each(|(policy, _)| overload(*policy));
        assert!(endpoint.linger(PATIENCE));
        crewpool::metrics::gauge!("finished").set(1);
        prometheus
            .wait_for("the final counts", PATIENCE, |prometheus| prometheus.value("finished"));

        for (policy, [accepted, completed, rejected, dropped]) in POLICIES {
            for (metric, label, count) in [
                ("accepted_tasks_total", "", accepted),
                ("completed_tasks_total", "", completed),
                ("rejected_tasks_total", "", rejected),
                ("rejected_tasks_total", &format!("policy='{policy}'"), rejected),
                ("dropped_tasks_total", "", dropped),
                ("queue_wait_seconds_count", "", completed),
                ("run_seconds_bucket", "le='+Inf'", completed),
                ("pool_size_threads", "", 0),
            ] {
                let query = format!("sum(executor_{metric}{{job='app',name='{policy}',{label}}})");
                assert_eq!(prometheus.value(&query), Some(count.into()), "{query}");
            }
        }
        let median =
            prometheus.value("histogram_quantile(0.5, sum by (le) (executor_run_seconds_bucket))");
        assert!(median.unwrap() > 0.0);
    });
}

#[test]
#[ignore = "needs prometheus and promtool"]
fn prometheus_reads_odd_names_back_and_promtool_accepts_them() {
    own_process(|| {
        let endpoint = start_endpoint();
        let pool = ThreadPoolExecutor::builder("<b>é, {x}")
            .max_threads(1)
            .unbounded_queue()
            .build()
            .unwrap();
        let mut names = [r"a\b", r"a\\b", "a\"b", "a\\\"b", "a\nb", r"a\nb", "a\\", "日本"];
        names
            .iter()
            .for_each(|name| pool.task().name(*name).submit(|| ()).unwrap().join().unwrap());

        let mut promtool = Command::new("promtool");
        let mut promtool =
            promtool.args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
        promtool
            .stdin
            .take()
            .unwrap()
            .write_all(get(&endpoint, "/metrics").body().as_bytes())
            .unwrap();
        assert!(promtool.wait().unwrap().success());

        let prometheus = Prometheus::start(&[Target::new(
            "app",
            endpoint.local_addr(),
            Duration::from_millis(500),
        )]);
        let capacity = prometheus
            .wait_for("a scrape", PATIENCE, |server| server.value("executor_queue_capacity_tasks"));
        assert_eq!(capacity, f64::INFINITY);
        assert_eq!(prometheus.label_values("name", "executor_active_threads"), [pool.name()]);
        let mut tasks = prometheus.label_values("task", "executor_run_seconds_count");
        tasks.retain(|task| task != "(unnamed)");
        names.sort_unstable();
        assert_eq!(tasks, names);
    });
}

#[test]
fn tasks_that_never_run_are_accepted_and_dropped() {
    own_process(|| {
        let endpoint = start_endpoint();
        let pool = one_thread("io", 8).build().unwrap();
        let held = hold(&pool);
        assert!(pool.submit(|| ()).unwrap().cancel());
        let late = pool.task().start_deadline(Duration::from_millis(1)).submit(|| ()).unwrap();
        thread::sleep(Duration::from_millis(5));
        drop(held);
        assert!(late.join().is_err());

        let held = hold(&pool);
        (0..3).for_each(|_| pool.execute(|| ()).unwrap());
        assert_eq!(pool.shutdown_now().len(), 3);
        assert!(pool.execute(|| ()).is_err());
        drop(held);
        assert!(pool.await_termination(PATIENCE));

        Scrape::of(&endpoint).expect(
            "io",
            &[
                ("accepted_tasks_total", 7),
                ("completed_tasks_total", 2),
                ("dropped_tasks_total reason=cancelled", 1),
                ("dropped_tasks_total reason=expired", 1),
                ("dropped_tasks_total reason=shutdown", 3),
                ("rejected_tasks_total reason=shutdown", 1),
                ("rejected_tasks_total", 1),
                ("run_seconds_count", 2),
            ],
        );
    });
}

#[test]
fn a_failure_is_counted_wherever_the_task_ran() {
    own_process(|| {
        let endpoint = start_endpoint();
        let pool =
            one_thread("io", 0).rejection_policy(RejectionPolicy::CallerRuns).build().unwrap();
        let fail_twice = || {
            assert!(pool.submit(|| panic!("on purpose")).unwrap().join().is_err());
            let _ = pool.task().report_errors().submit(|| "x".parse::<u8>()).unwrap().join();
        };
        fail_twice();
        let _held = hold(&pool);
        fail_twice();
        Scrape::of(&endpoint).expect(
            "io",
            &[
                ("failed_tasks_total cause=panic", 2),
                ("failed_tasks_total cause=error", 2),
                ("completed_tasks_total", 2),
                ("rejected_tasks_total policy=caller_runs", 2),
                ("run_seconds_count", 2),
            ],
        );
    });
}

#[test]
fn a_task_that_a_worker_runs_inside_its_join_is_accepted_and_completed() {
    own_process(|| {
        let endpoint = start_endpoint();
        let pool = one_thread("io", 4).build().unwrap();
        let inner = pool.clone();
        pool.submit(move || inner.submit(|| ()).unwrap().join().unwrap()).unwrap().join().unwrap();
        let expected =
            [("accepted_tasks_total", 2), ("completed_tasks_total", 2), ("run_seconds_count", 2)];
        Scrape::of(&endpoint).expect("io", &expected);
    });
}

#[test]
fn counters_exist_at_zero_from_the_start() {
    own_process(|| {
        let endpoint = start_endpoint();
        let _pool = one_thread("io", 1).build().unwrap();
        let scrape = Scrape::of(&endpoint);
        scrape.expect(
            "io",
            &[
                ("accepted_tasks_total", 0),
                ("completed_tasks_total", 0),
                ("spawn_failures_total", 0),
            ],
        );
        for (series, labels) in [
            ("rejected_tasks_total policy", &POLICIES.map(|(policy, _)| policy.as_str())[..]),
            ("rejected_tasks_total reason", &["saturated", "shutdown", "spawn_failed"]),
            ("failed_tasks_total cause", &["panic", "error"]),
            ("dropped_tasks_total reason", &["cancelled", "evicted", "expired", "shutdown"]),
        ] {
            labels
                .iter()
                .for_each(|label| scrape.expect("io", &[(&format!("{series}={label}"), 0)]));
        }
        assert!(scrape.0.keys().all(|series| series.contains("name=\"io\"")));
    });
}

#[test]
fn no_counter_falls_when_a_pool_is_rebuilt() {
    own_process(|| {
        let endpoint = start_endpoint();
        let build = |max| ThreadPoolExecutor::builder("io").max_threads(max).build().unwrap();
        let first = build(2);
        (0..3).for_each(|_| first.execute(|| ()).unwrap());
        first.close();
        let before = Scrape::of(&endpoint);

        let second = build(5);
        drop(first);
        second.submit(|| ()).unwrap().join().unwrap();
        let after = Scrape::of(&endpoint);
        after.expect(
            "io",
            &[("pool_max_threads", 5), ("completed_tasks_total", 4), ("run_seconds_count", 4)],
        );
        for (series, value) in &before.0 {
            assert!(after.0[series] >= *value, "{series} fell");
        }
    });
}

#[test]
fn a_scrape_under_load_is_one_snapshot() {
    own_process(|| {
        let endpoint = start_endpoint();
        let pool = one_thread("io", 64).rejection_policy(RejectionPolicy::Block).build().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| while pool.execute(|| ()).is_ok() {});
            scope.spawn(|| {
                while !pool.is_shutdown() {
                    crewpool::publish_metrics();
                    thread::yield_now();
                }
            });
            let scrapes: Vec<_> = (0..40).map(|_| Scrape::of(&endpoint)).collect();
            pool.shutdown();
            for scrape in scrapes {
                let sum =
                    |metric| scrape.values(&format!("executor_{metric}"), &[]).iter().sum::<f64>();
                assert_eq!(sum("run_seconds_count"), sum("completed_tasks_total"));
                assert_eq!(sum("queue_wait_seconds_count"), sum("completed_tasks_total"));
                assert_eq!(sum("queued_tasks") + sum("queue_remaining_tasks"), 64.0);
            }
        });
    });
}
