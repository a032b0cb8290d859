//! What the gauges read.

use std::time::{Duration, Instant};
use std::{io, thread};

use crewpool::{RejectionPolicy, ThreadPoolExecutor};

use crate::own_process::own_process;
use crate::scrape::{Scrape, get, start_endpoint};
use crate::support::{PATIENCE, eventually, hold, one_thread};

const PAUSE: Duration = Duration::from_millis(50);

#[test]
fn gauges_follow_a_pool_through_its_life() {
    own_process(|| {
        let endpoint = start_endpoint();
        let builder =
            ThreadPoolExecutor::builder("io").core_threads(2).max_threads(7).queue_capacity(8);
        let pool = builder.build().unwrap();
        let held = [hold(&pool), hold(&pool)];
        (0..3).for_each(|_| pool.execute(|| ()).unwrap());
        Scrape::of(&endpoint).expect(
            "io",
            &[
                ("active_threads", 2),
                ("pool_size_threads", 2),
                ("pool_core_threads", 2),
                ("pool_max_threads", 7),
                ("queued_tasks", 3),
                ("queue_remaining_tasks", 5),
                ("queue_capacity_tasks", 8),
                ("started_threads_total", 2),
                ("state state=running", 1),
                ("state", 1),
            ],
        );

        pool.shutdown();
        Scrape::of(&endpoint)
            .expect("io", &[("state state=draining", 1), ("state", 1), ("queued_tasks", 3)]);

        drop(held);
        assert!(pool.await_termination(PATIENCE));
        let text = get(&endpoint, "/metrics").into_body();
        let scrape = Scrape::parse(&text);
        let gauges: Vec<_> = text
            .lines()
            .filter_map(|line| line.strip_prefix("# TYPE ")?.strip_suffix(" gauge"))
            .collect();
        assert!(gauges.contains(&"executor_pool_max_threads"));
        for gauge in gauges {
            // The sizes stay, so that `remaining == 0` and `active >= max` do not hold for ever.
            let expected = match gauge {
                "executor_pool_core_threads" => 2.0,
                "executor_pool_max_threads" | "executor_pool_limit_threads" => 7.0,
                "executor_queue_capacity_tasks" | "executor_queue_remaining_tasks" => 8.0,
                _ => 0.0,
            };
            assert_eq!(scrape.sum(gauge, &[]), expected, "{gauge} of a terminated pool");
        }
        scrape.expect("io", &[("completed_tasks_total", 5)]);
    });
}

#[test]
fn a_stuck_pool_shows_in_its_ages_and_its_utilisation() {
    own_process(|| {
        let endpoint = start_endpoint();
        let started = Instant::now();
        let pool = one_thread("io", 1).rejection_policy(RejectionPolicy::Block).build().unwrap();
        thread::scope(|scope| {
            let _held = hold(&pool);
            pool.execute(|| ()).unwrap();
            scope.spawn(|| pool.execute(|| ()).unwrap());
            eventually("a submitter blocks", || pool.stats().blocked_submitters == 1);
            thread::sleep(PAUSE);

            let scrape = Scrape::of(&endpoint);
            scrape.expect("io", &[("blocked_submitters", 1), ("completed_tasks_total", 0)]);
            for age in ["executor_queue_oldest_seconds", "executor_longest_running_seconds"] {
                let plausible = 0.9 * PAUSE.as_secs_f64()..1.1 * started.elapsed().as_secs_f64();
                assert!(
                    plausible.contains(&scrape.sum(age, &[])),
                    "{age} is {}",
                    scrape.sum(age, &[])
                );
            }
            eventually("the running task counts as use", || {
                Scrape::of(&endpoint).sum("executor_utilization_ratio", &[]) > 0.05
            });
        });
    });
}

#[test]
fn a_burst_between_scrapes_shows_in_the_peaks() {
    own_process(|| {
        let endpoint = start_endpoint();
        let pool = ThreadPoolExecutor::builder("io").max_threads(3).build().unwrap();
        let held = [(); 3].map(|()| hold(&pool));
        (0..9).for_each(|_| pool.execute(|| ()).unwrap());
        drop(held);
        eventually("the pool drains", || pool.stats().completed == 12);
        // Twice, since a second Prometheus must see the same.
        for _ in 0..2 {
            let expected =
                [("queued_tasks", 0), ("queue_peak_tasks", 9), ("active_peak_threads", 3)];
            Scrape::of(&endpoint).expect("io", &expected);
        }
    });
}

#[test]
fn a_task_handed_to_an_idle_worker_is_not_queue_depth() {
    own_process(|| {
        let endpoint = start_endpoint();
        let pool = one_thread("io", 8).build().unwrap();
        for _ in 0..200 {
            let handle = pool.submit(|| ()).unwrap();
            assert_eq!(pool.stats().queued, 0);
            handle.join().unwrap();
        }
        Scrape::of(&endpoint).expect("io", &[("queue_peak_tasks", 0)]);
    });
}

#[test]
fn live_namesakes_add_their_counts_and_show_the_largest_age() {
    own_process(|| {
        let endpoint = start_endpoint();
        let [first, second] = [2, 3].map(|queue| one_thread("io", queue).build().unwrap());
        let _older = hold(&first);
        thread::sleep(PAUSE);
        let _younger = hold(&second);
        thread::sleep(PAUSE);

        let at_least = first.stats().longest_running.as_secs_f64();
        let scrape = Scrape::of(&endpoint);
        let at_most = first.stats().longest_running.as_secs_f64();
        scrape.expect(
            "io",
            &[("accepted_tasks_total", 2), ("active_threads", 2), ("queue_capacity_tasks", 5)],
        );
        assert!(
            (at_least..=at_most).contains(&scrape.sum("executor_longest_running_seconds", &[]))
        );
    });
}

#[test]
fn a_failed_spawn_is_counted() {
    own_process(|| {
        let endpoint = start_endpoint();
        let pool = one_thread("io", 0)
            .thread_factory(|_| Err(io::Error::other("no thread")))
            .build()
            .unwrap();
        assert!(pool.execute(|| ()).is_err());
        let scrape = Scrape::of(&endpoint);
        assert!(pool.stats().spawn_failures > 0);
        scrape.expect(
            "io",
            &[
                ("spawn_failures_total", pool.stats().spawn_failures as u32),
                ("rejected_tasks_total reason=spawn_failed", 1),
                ("started_threads_total", 0),
                ("pool_size_threads", 0),
            ],
        );
    });
}

#[test]
fn spare_threads_are_shown_and_keep_utilisation_within_one() {
    own_process(|| {
        let pool = one_thread("io", 1).build().unwrap();
        let (held, task) = crate::support::Held::task();
        let _outer = crate::support::from_task(&pool, |own| own.submit(task).unwrap().join());
        held.wait_until_started();
        eventually("the spare is confirmed", || pool.stats().threads == 2);
        let scrape = Scrape::parse(&crewpool::render_metrics());
        scrape.expect(
            "io",
            &[("spare_threads", 1), ("pool_size_threads", 2), ("pool_max_threads", 1)],
        );
        assert!(scrape.sum("executor_utilization_ratio", &[]) <= 1.0);
    });
}

#[test]
fn permits_use_up_the_free_threads_and_then_the_remaining_queue() {
    own_process(|| {
        let pool = one_thread("io", 3).build().unwrap();
        let mut permits = Vec::new();
        for left in [3, 2, 1, 0] {
            permits.push(pool.try_reserve().unwrap());
            assert_eq!(pool.stats().queue_remaining, Some(left));
        }
        assert!(pool.try_execute(|| ()).is_err());
        Scrape::parse(&crewpool::render_metrics()).expect("io", &[("queue_remaining_tasks", 0)]);
    });
}
