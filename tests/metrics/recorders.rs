//! Recorders of the application's own: late, forgetful, panicking and re-entrant ones.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use crewpool::ThreadPoolExecutor;
use crewpool::metrics::{
    self, Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit,
};
use crewpool::metrics_exporter_prometheus::{
    PrometheusBuilder, PrometheusHandle, PrometheusRecorder,
};
use metrics_util::MetricKindMask;

use crate::own_process::own_process;
use crate::scrape::{Scrape, get, start_endpoint};
use crate::support::{MOMENT, PATIENCE, eventually, hold, one_thread};

fn exporter() -> PrometheusBuilder {
    crewpool::with_buckets(PrometheusBuilder::new())
}

fn run(pool: &ThreadPoolExecutor, tasks: u32) {
    (0..tasks).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
}

fn fresh(exporter: &PrometheusHandle) -> Scrape {
    crewpool::publish_metrics();
    Scrape::parse(&exporter.render())
}

fn ran(tasks: u32) -> [(&'static str, u32); 3] {
    [
        ("accepted_tasks_total", tasks),
        ("completed_tasks_total", tasks),
        ("run_seconds_bucket le=+Inf", tasks),
    ]
}

#[test]
fn an_own_recorder_gets_the_metrics_with_no_further_code() {
    own_process(|| {
        let exporter = exporter().install_recorder().unwrap();
        let pool = one_thread("io", 1).build().unwrap();
        Scrape::parse(&exporter.render())
            .expect("io", &[("failed_tasks_total", 0), ("pool_max_threads", 1)]);
        run(&pool, 3);
        eventually("the timer publishes", || {
            Scrape::parse(&exporter.render()).values("executor_run_seconds_count", &[]) == [3.0]
        });
        run(&pool, 2);
        drop(pool);
        let last = Scrape::parse(&exporter.render());
        last.expect("io", &ran(5));
        last.expect("io", &[("state", 0)]);
    });
}

#[test]
fn counts_from_before_the_recorder_reach_it() {
    own_process(|| {
        let [live, closed] = ["live", "closed"].map(|name| one_thread(name, 1).build().unwrap());
        run(&live, 3);
        run(&closed, 2);
        drop(closed);
        crewpool::publish_metrics();

        let exporter = exporter().install_recorder().unwrap();
        let scrape = fresh(&exporter);
        scrape.expect("live", &ran(3));
        scrape.expect("closed", &ran(2));
        assert!(
            exporter.render().contains("# HELP executor_active_threads Threads running a task.")
        );
    });
}

#[test]
fn counts_from_before_the_endpoint_reach_it() {
    own_process(|| {
        let pool = one_thread("io", 1).build().unwrap();
        run(&pool, 3);
        crewpool::publish_metrics();
        let text = get(&start_endpoint(), "/metrics").into_body();
        Scrape::parse(&text).expect("io", &ran(3));
        assert!(text.contains("# HELP executor_active_threads Threads running a task."));
    });
}

#[test]
fn a_recorder_of_one_thread_takes_nothing_from_the_processs() {
    own_process(|| {
        let endpoint = start_endpoint();
        let pool = one_thread("io", 1).build().unwrap();
        run(&pool, 3);
        metrics::with_local_recorder(&exporter().build_recorder(), crewpool::publish_metrics);
        Scrape::of(&endpoint).expect("io", &ran(3));
    });
}

#[test]
fn series_come_back_after_an_idle_timeout() {
    own_process(|| {
        let exporter =
            exporter().idle_timeout(MetricKindMask::ALL, Some(Duration::from_millis(50)));
        let exporter = exporter.install_recorder().unwrap();
        let pool = one_thread("io", 1).build().unwrap();
        run(&pool, 1);
        fresh(&exporter).expect("io", &ran(1));
        eventually("the exporter forgets", || !exporter.render().contains("executor_"));

        run(&pool, 1);
        let scrape = fresh(&exporter);
        scrape.expect("io", &[("pool_max_threads", 1), ("failed_tasks_total", 0)]);
        assert!(scrape.sum("executor_completed_tasks_total", &[]) >= 1.0);
        assert!(scrape.sum("executor_run_seconds_count", &[]) >= 1.0);
    });
}

/// Runs its hook before everything that it passes on to the exporter.
struct Hooked<F>(F, PrometheusRecorder);

fn install_hooked(hook: impl Fn() + Send + Sync + 'static) -> PrometheusHandle {
    let exporter = exporter().build_recorder();
    let handle = exporter.handle();
    assert!(metrics::set_global_recorder(Hooked(hook, exporter)).is_ok());
    handle
}

impl<F: Fn()> Hooked<F> {
    fn next(&self) -> &PrometheusRecorder {
        self.0();
        &self.1
    }
}

impl<F: Fn()> Recorder for Hooked<F> {
    fn describe_counter(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        self.next().describe_counter(name, unit, help);
    }
    fn describe_gauge(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        self.next().describe_gauge(name, unit, help);
    }
    fn describe_histogram(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        self.next().describe_histogram(name, unit, help);
    }
    fn register_counter(&self, key: &Key, metadata: &Metadata<'_>) -> Counter {
        self.next().register_counter(key, metadata)
    }
    fn register_gauge(&self, key: &Key, metadata: &Metadata<'_>) -> Gauge {
        self.next().register_gauge(key, metadata)
    }
    fn register_histogram(&self, key: &Key, metadata: &Metadata<'_>) -> Histogram {
        self.next().register_histogram(key, metadata)
    }
}

#[test]
fn a_recorder_that_panics_at_any_call_loses_and_repeats_no_count() {
    own_process(|| {
        static CALLS_LEFT: AtomicUsize = AtomicUsize::new(1);
        let exporter = install_hooked(|| {
            if CALLS_LEFT.fetch_sub(1, Ordering::SeqCst) == 1 {
                std::panic::resume_unwind(Box::new("on purpose"));
            }
        });
        let pool = one_thread("io", 1).build().unwrap();
        for call in 1..=150 {
            run(&pool, 1);
            CALLS_LEFT.store(call, Ordering::SeqCst);
            crewpool::publish_metrics();
        }
        CALLS_LEFT.store(1, Ordering::SeqCst);
        assert!(pool.close().terminated);
        fresh(&exporter).expect("io", &ran(150));
    });
}

#[test]
fn a_recorder_may_call_back_into_the_pools() {
    own_process(|| {
        let pool = Arc::new(OnceLock::<ThreadPoolExecutor>::new());
        let (seen, calls) = (Arc::clone(&pool), AtomicUsize::new(0));
        let exporter = install_hooked(move || {
            let Some(pool) = seen.get().filter(|_| calls.fetch_add(1, Ordering::SeqCst) < 20)
            else {
                return;
            };
            assert_eq!(pool.stats().max_threads, 1);
            pool.reconfigure(|config| config.queue_capacity = 9.into()).unwrap();
            pool.submit(|| ()).unwrap().join().unwrap();
            crewpool::publish_metrics();
            one_thread("inner", 1).build().unwrap().close();
        });
        let pool = pool.get_or_init(|| one_thread("io", 1).build().unwrap());
        crewpool::publish_metrics();
        let scrape = fresh(&exporter);
        scrape.expect("io", &ran(20));
        scrape.expect("inner", &[("state", 0)]);
        assert!(pool.close().terminated);
    });
}

#[test]
fn workers_never_call_the_recorder() {
    own_process(|| {
        static ON_WORKERS: AtomicUsize = AtomicUsize::new(0);
        let exporter = install_hooked(|| {
            let on_worker = thread::current().name().is_some_and(|name| name.starts_with("io-"));
            ON_WORKERS.fetch_add(on_worker.into(), Ordering::SeqCst);
        });
        let pool = one_thread("io", 1).build().unwrap();
        run(&pool, 10);
        pool.close();
        fresh(&exporter).expect("io", &ran(10));
        assert_eq!(ON_WORKERS.load(Ordering::SeqCst), 0);
    });
}

#[test]
fn a_recorder_that_blocks_holds_up_nothing_but_publishing() {
    own_process(|| {
        static GATE: Mutex<()> = Mutex::new(());
        let exporter = install_hooked(|| drop(GATE.lock()));
        let closed_gate = GATE.lock();

        // Only the first of these waits for the recorder at all.
        for _ in 0..1000 {
            let pool = one_thread("io", 1).await_termination_timeout(PATIENCE).build().unwrap();
            pool.try_execute(|| ()).unwrap();
            assert!(pool.close().terminated);
        }
        // Upkeep is what reports a stuck task.
        let log = tempfile::NamedTempFile::new().unwrap();
        tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).init();
        let pool = one_thread("slow", 1).stuck_task_threshold(MOMENT).build().unwrap();
        let _held = hold(&pool);
        eventually("the watchdog reports", || {
            std::fs::read_to_string(&log)
                .unwrap()
                .lines()
                .any(|line| line.contains("WARN") && line.contains("held"))
        });
        Scrape::parse(&crewpool::render_metrics()).expect("io", &ran(1000));

        drop(closed_gate);
        fresh(&exporter).expect("io", &ran(1000));
    });
}

#[test]
fn local_recorders_in_turn_each_get_their_own_counts() {
    own_process(|| {
        let global = exporter().install_recorder().unwrap();
        let shared = one_thread("shared", 1).build().unwrap();
        run(&shared, 1);
        let turn = |pools| {
            let local = exporter().build_recorder();
            metrics::with_local_recorder(&local, || {
                (0..pools).for_each(|_| run(&one_thread("io", 1).build().unwrap(), 1));
            });
            let scrape = Scrape::parse(&local.handle().render());
            scrape.expect("io", &ran(pools));
            scrape.expect("shared", &[("completed_tasks_total", 1)]);
        };
        [1, 1, 1, 2].into_iter().for_each(turn);
        thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| turn(1)))));

        let scrape = fresh(&global);
        scrape.expect("io", &ran(9));
        scrape.expect("shared", &ran(1));
    });
}
