//! The pools' histograms, and the application's beside them.

use std::thread;
use std::time::{Duration, Instant};

use crewpool::MetricsEndpoint;
use crewpool::metrics::{counter, describe_counter, histogram};

use crate::own_process::own_process;
use crate::scrape::{Scrape, get, start_endpoint};
use crate::support::{hold, one_thread};

#[test]
fn every_task_is_timed_under_its_name() {
    own_process(|| {
        let endpoint = start_endpoint();
        let pool = one_thread("io", 8).build().unwrap();
        let started = Instant::now();
        let held = hold(&pool);
        (0..2).for_each(|_| {
            pool.task().name("slow").execute(|| thread::sleep(Duration::from_millis(30))).unwrap()
        });
        pool.execute(|| ()).unwrap();
        thread::sleep(Duration::from_millis(60));
        drop(held);
        pool.close();
        let elapsed = started.elapsed().as_secs_f64();

        let scrape = Scrape::of(&endpoint);
        scrape.expect(
            "io",
            &[
                ("run_seconds_count task=slow", 2),
                ("task_completions_total task=slow", 2),
                ("run_seconds_count task=(unnamed)", 1),
                ("run_seconds_bucket task=slow le=0.025", 0),
                ("run_seconds_bucket task=slow le=60", 2),
                ("run_seconds_bucket task=slow le=+Inf", 2),
                ("queue_wait_seconds_bucket task=slow le=0.05", 0),
                ("queue_wait_seconds_count", 4),
            ],
        );
        for (total, sum) in [("run", "run"), ("wait", "queue_wait")] {
            let of_slow = |name: String| scrape.sum(&name, &[("task", "slow")]);
            let millis = of_slow(format!("executor_task_{total}_millis_total"));
            assert!((of_slow(format!("executor_{sum}_seconds_sum")) * 1e3 - millis).abs() <= 1.0);
        }
        assert!(
            (0.058..elapsed).contains(&scrape.sum("executor_run_seconds_sum", &[("task", "slow")]))
        );
        assert!(
            (0.11..elapsed)
                .contains(&scrape.sum("executor_queue_wait_seconds_sum", &[("task", "(unnamed)")]))
        );
    });
}

#[test]
fn task_names_past_the_cap_share_one_label() {
    own_process(|| {
        let endpoint = start_endpoint();
        let pool = one_thread("io", 1000).build().unwrap();
        (0..200).for_each(|n| pool.task().name(format!("user-{n}")).execute(|| ()).unwrap());
        pool.close();
        let scrape = Scrape::of(&endpoint);
        scrape.expect(
            "io",
            &[("run_seconds_count", 200), ("run_seconds_count task=(other)", 200 - 64)],
        );
    });
}

#[test]
fn names_that_differ_only_in_escapes_stay_apart() {
    own_process(|| {
        let endpoint = start_endpoint();
        let pool = one_thread("io", 8).build().unwrap();
        let written = [(r"a\b", r"a\\b"), (r"a\\b", r"a\\\\b"), ("a\"\nb", r#"a\"\nb"#)];
        written.iter().for_each(|(name, _)| pool.task().name(*name).execute(|| ()).unwrap());
        pool.close();
        let scrape = Scrape::of(&endpoint);
        for (_, label) in written {
            assert_eq!(scrape.values("executor_run_seconds_count", &[("task", label)]), [1.0]);
        }
    });
}

#[test]
fn the_applications_own_metrics_are_served_too() {
    own_process(|| {
        let endpoint =
            MetricsEndpoint::builder().listen("127.0.0.1:0").buckets("upload_seconds", [7.0, 70.0]);
        let endpoint = endpoint.start().unwrap();
        describe_counter!("logins_total", "Logins.");
        counter!("logins_total").increment(3);
        for name in ["login_seconds", "upload_seconds", "upload_bytes"] {
            histogram!(name).record(0.2);
        }
        let text = get(&endpoint, "/metrics").into_body();
        assert!(text.contains("# HELP logins_total Logins.\n"));
        assert!(text.contains("# TYPE upload_bytes summary\n"));
        let scrape = Scrape::parse(&text);
        assert_eq!(scrape.sum("logins_total", &[]), 3.0);
        assert_eq!(
            ["0.1", "0.25"].map(|le| scrape.sum("login_seconds_bucket", &[("le", le)])),
            [0.0, 1.0]
        );
        assert_eq!(scrape.values("upload_seconds_bucket", &[]), [1.0; 3]);
    });
}
