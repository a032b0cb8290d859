//! The heap stays flat with nobody scraping.

use std::ops::Range;
use std::time::Instant;

use crewpool::metrics::histogram;
use crewpool::metrics_exporter_prometheus::PrometheusBuilder;
use crewpool::{RejectionPolicy, ThreadPoolExecutor};

use crate::heap::{allocations_in, live_bytes};
use crate::own_process::own_process;
use crate::scrape::{Scrape, start_endpoint};
use crate::support::{eventually, hold, one_thread};

/// Keeping one byte for each would pass the limit.
const MANY: u32 = 300_000;
const LIMIT: isize = 200_000;

#[test]
fn tasks_and_rejections_leave_nothing_on_the_heap() {
    own_process(|| {
        let endpoint = start_endpoint();
        let busy =
            one_thread("busy", 256).rejection_policy(RejectionPolicy::Block).build().unwrap();
        let full = one_thread("full", 0).build().unwrap();
        let _held = hold(&full);
        let work = |count| {
            (0..count).for_each(|_| busy.execute(|| ()).unwrap());
            (0..count).for_each(|_| assert!(full.execute(|| ()).is_err()));
            busy.submit(|| ()).unwrap().join().unwrap();
            crewpool::publish_metrics();
            live_bytes()
        };
        let warm = work(1000);
        let growth = work(MANY) - warm;
        assert!(growth < LIMIT, "grew by {growth} bytes");

        let scrape = Scrape::of(&endpoint);
        scrape.expect("busy", &[("run_seconds_count", MANY + 1002)]);
        scrape.expect("full", &[("rejected_tasks_total", MANY + 1000)]);
    });
}

#[test]
fn the_applications_samples_do_not_pile_up() {
    own_process(|| {
        let endpoint = start_endpoint();
        let latency = histogram!("request_seconds");
        let before = live_bytes();
        (0..MANY).for_each(|_| latency.record(0.1));
        let mut recorded = MANY;
        // The exporter frees folded samples in the course of recording more.
        eventually("the samples are freed", || {
            (0..20).for_each(|_| latency.record(0.1));
            recorded += 20;
            live_bytes() - before < LIMIT
        });
        assert_eq!(Scrape::of(&endpoint).sum("request_seconds_count", &[]), f64::from(recorded));
    });
}

fn flood(pool: &ThreadPoolExecutor, tasks: u32) {
    (0..tasks).for_each(|_| pool.execute(|| ()).unwrap());
    pool.submit(|| ()).unwrap().join().unwrap();
}

fn blocking_pool() -> ThreadPoolExecutor {
    ThreadPoolExecutor::fixed("busy", 1, 256).unwrap()
}

#[test]
fn an_installed_exporter_that_nobody_scrapes_keeps_no_samples() {
    own_process(|| {
        let exporter = crewpool::export::install_recorder(PrometheusBuilder::new()).unwrap();
        let (pool, before) = (blocking_pool(), live_bytes());
        flood(&pool, MANY);
        crewpool::publish_metrics();
        let mut more = 0;
        // The exporter frees folded samples in the course of recording more.
        eventually("the samples are freed", || {
            flood(&pool, 0);
            more += 1;
            crewpool::publish_metrics();
            live_bytes() - before < LIMIT
        });
        let scrape = Scrape::parse(&exporter.render());
        scrape.expect("busy", &[("completed_tasks_total", MANY + 1 + more)]);
    });
}

#[test]
fn a_late_recorder_gets_exact_counters_and_a_bounded_number_of_samples() {
    own_process(|| {
        let pool = blocking_pool();
        flood(&pool, MANY);
        let installed = Instant::now();
        let exporter = crewpool::with_buckets(PrometheusBuilder::new()).install_recorder().unwrap();
        crewpool::publish_metrics();
        let scrape = Scrape::parse(&exporter.render());
        scrape.expect("busy", &[("completed_tasks_total", MANY + 1)]);
        let allowed = 50_000.0 + 5_000.0 * installed.elapsed().as_secs_f64();
        let samples = scrape.sum("executor_run_seconds_count", &[]);
        assert!((49_000.0..allowed).contains(&samples), "{samples}");
    });
}

#[test]
fn closed_pools_of_distinct_names_are_forgotten() {
    own_process(|| {
        start_endpoint();
        let churn = |numbers: Range<u32>| {
            numbers.for_each(|n| flood(&one_thread(&format!("p{n}"), 1).build().unwrap(), 0));
        };
        churn(0..100);
        let warm = live_bytes();
        churn(100..1100);
        eventually("their memory is freed", || live_bytes() - warm < LIMIT);
        let scrape = Scrape::parse(&crewpool::render_metrics());
        scrape.expect("p1099", &[("completed_tasks_total", 1)]);
        assert!(scrape.values("executor_completed_tasks_total", &[]).len() < 100);
    });
}

#[test]
fn each_pool_of_one_name_costs_the_same() {
    own_process(|| {
        let _exporter = crewpool::export::install_recorder(PrometheusBuilder::new()).unwrap();
        let mut pools = Vec::new();
        let mut build = |count| {
            (0..count).for_each(|_| pools.push(one_thread("io", 1).build().unwrap()));
        };
        build(3000);
        // Reading its namesakes would allocate for each. The timer does, so take the cheapest.
        let allocations = (0..20).map(|_| allocations_in(|| build(1))).min().unwrap();
        assert!(allocations < 300, "{allocations}");
        pools.drain(..).for_each(|pool| flood(&pool, 0));
        Scrape::parse(&crewpool::render_metrics()).expect("io", &[("completed_tasks_total", 3020)]);
    });
}
