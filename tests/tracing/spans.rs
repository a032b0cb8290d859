//! A task's span and its place, with no OpenTelemetry layer.

use std::thread;
use std::time::Duration;

use crewpool::{Priority, RejectionPolicy, ThreadPoolExecutor};
use tracing::{Level, Span, info, info_span};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry;

use crate::capture::Capture;
use crate::own_process::own_process;
use crate::support::{PATIENCE, hold, one_thread};

pub fn without_crewpool() -> Targets {
    Targets::new().with_default(Level::INFO).with_target("crewpool", LevelFilter::OFF)
}

#[test]
fn the_span_says_which_task_it_is_and_how_long_it_waited() {
    own_process(|| {
        let capture = Capture::install();
        let pool = one_thread("io", 4).build().unwrap();
        let held = hold(&pool);
        let task = pool.task().name("resize").priority(Priority::High);
        let (handle, line) =
            (info_span!("request").in_scope(|| task.submit(|| ()).unwrap()), line!());
        thread::sleep(Duration::from_millis(20));
        drop(held);
        handle.join().unwrap();

        let span = capture.task("resize");
        assert_eq!(span.path, "request/task");
        let fields =
            ["pool", "priority", "outcome", "otel.status_code"].map(|name| span.field(name));
        assert_eq!(fields, ["io", "high", "completed", ""]);
        assert!(span.field("location").starts_with(&format!("{}:{line}:", file!())), "{span:?}");
        assert!(span.field("queue_wait_seconds").parse::<f64>().unwrap() > 0.019, "{span:?}");
    });
}

#[test]
fn a_failure_marks_the_span_as_an_error() {
    own_process(|| {
        let capture = Capture::install();
        let pool = one_thread("io", 4).build().unwrap();
        pool.task().name("panics").execute(|| panic!("no disk")).unwrap();
        pool.task().name("errs").report_errors().execute(|| Err::<(), _>("no route")).unwrap();
        pool.close();
        for (name, outcome, message) in
            [("panics", "panicked", "no disk"), ("errs", "failed", "no route")]
        {
            let span = capture.task(name);
            let fields = ["outcome", "otel.status_code", "otel.status_description"]
                .map(|name| span.field(name));
            assert_eq!(fields, [outcome, "ERROR", message]);
        }
    });
}

/// Logs in a task and in a span of the task's own, under `x`, `y` and no span, all on one worker.
/// Gives where each of the six events was.
fn paths_under_x_y_and_none(capture: &Capture) -> Vec<String> {
    let pool = one_thread("io", 4).build().unwrap();
    let held = info_span!("starts_the_worker").in_scope(|| hold(&pool));
    let task = || {
        info!("here");
        info_span!("own").in_scope(|| info!("here"));
    };
    for request in [info_span!("x"), info_span!("y"), Span::none()] {
        request.in_scope(|| pool.execute(task).unwrap());
    }
    drop(held);
    pool.close();

    assert_eq!(capture.open(), [""; 0]);
    // Entering a request again would stretch it to the end of its task.
    assert!(capture.closed().iter().all(|span| span.times_entered == 1), "{:#?}", capture.closed());
    capture.events("here").into_iter().map(|event| event.path).collect()
}

const WITH_TASKS: [&str; 6] = ["x/task", "x/task/own", "y/task", "y/task/own", "task", "task/own"];
const WITHOUT_TASKS: [&str; 6] = ["x", "x/own", "y", "y/own", "", "own"];

#[test]
fn each_task_is_under_its_own_submitters_span() {
    own_process(|| assert_eq!(paths_under_x_y_and_none(&Capture::install()), WITH_TASKS));
}

#[test]
fn the_request_is_kept_when_crewpool_is_filtered_out_globally() {
    own_process(|| {
        let capture = Capture::default();
        registry().with(capture.clone()).with(without_crewpool()).init();
        assert_eq!(paths_under_x_y_and_none(&capture), WITHOUT_TASKS);
    });
}

#[test]
fn the_request_is_kept_when_the_only_layer_filters_crewpool_out() {
    own_process(|| {
        let capture = Capture::default();
        registry().with(capture.clone().with_filter(without_crewpool())).init();
        assert_eq!(paths_under_x_y_and_none(&capture), WITHOUT_TASKS);
    });
}

#[test]
fn the_request_is_kept_when_one_layer_of_two_filters_crewpool_out() {
    own_process(|| {
        let (filtered, whole) = (Capture::default(), Capture::default());
        registry()
            .with(filtered.clone().with_filter(without_crewpool()))
            .with(whole.clone())
            .init();
        assert_eq!(paths_under_x_y_and_none(&filtered), WITHOUT_TASKS);
        assert_eq!(
            whole.events("here").iter().map(|event| &event.path).collect::<Vec<_>>(),
            WITH_TASKS
        );
    });
}

#[test]
fn a_scoped_subscriber_travels_with_its_task_and_no_other() {
    own_process(|| {
        let (first, second) = (Capture::default(), Capture::default());
        let pool = one_thread("io", 4).build().unwrap();
        let held = hold(&pool);
        for (capture, text) in [(&first, "from first"), (&second, "from second")] {
            let _scope = registry().with(capture.clone()).set_default();
            info_span!("request").in_scope(|| pool.execute(move || info!("{text}")).unwrap());
        }
        pool.execute(|| info!("from nobody")).unwrap();
        drop(held);
        pool.close();
        for (capture, text) in [(&first, "from first"), (&second, "from second")] {
            assert_eq!(capture.events("from ").len(), 1);
            assert_eq!(capture.event(text).path, "request/task");
            assert_eq!(capture.open(), [""; 0]);
        }
    });
}

#[test]
fn a_caller_run_task_has_its_span_and_leaves_the_callers_alone() {
    own_process(|| {
        let capture = Capture::install();
        let pool =
            one_thread("io", 0).rejection_policy(RejectionPolicy::CallerRuns).build().unwrap();
        let _held = hold(&pool);
        let request = info_span!("request").entered();
        pool.task().name("fine").execute(|| info!("inside")).unwrap();
        pool.task()
            .name("panics")
            .execute(|| info_span!("own").in_scope(|| panic!("on purpose")))
            .unwrap();
        assert_eq!(Span::current().id(), request.id());
        assert_eq!(capture.event("inside").path, "request/task");
        assert_eq!(
            ["fine", "panics"].map(|name| capture.task(name).field("outcome").to_owned()),
            ["completed", "panicked"]
        );
    });
}

#[test]
fn a_task_started_for_a_join_is_under_its_submitter_not_its_joiner() {
    own_process(|| {
        let capture = Capture::install();
        let pool = one_thread("io", 4).build().unwrap();
        let same = pool.clone();
        let outer = pool.submit(move || {
            let inner = info_span!("submits").in_scope(|| same.submit(|| info!("inside")).unwrap());
            let _joins = info_span!("joins").entered();
            inner.join().unwrap();
            info!("afterwards");
        });
        outer.unwrap().join().unwrap();
        assert_eq!(capture.event("inside").path, "task/submits/task");
        assert_eq!(capture.event("afterwards").path, "task/joins");
    });
}

#[test]
fn a_task_that_never_runs_ends_its_span_with_the_reason() {
    own_process(|| {
        // Scoped, and over before the task is dropped: the request closes only if its subscriber travelled.
        let capture = Capture::default();
        let subscriber = tracing::Dispatch::new(registry().with(capture.clone()));
        let submit = |task: crewpool::TaskBuilder<'_>| {
            tracing::dispatcher::with_default(&subscriber, || {
                info_span!("request").in_scope(|| task.submit(|| ()))
            })
        };
        let ended_as = |outcome| {
            let span = capture.task(outcome);
            assert_eq!((&*span.path, span.field("outcome")), ("request/task", outcome));
        };
        let set_policy = |pool: &ThreadPoolExecutor, policy| {
            pool.reconfigure(|config| config.rejection_policy = policy).unwrap()
        };
        let pool = one_thread("io", 1).build().unwrap();
        let held = hold(&pool);

        assert!(submit(pool.task().name("cancelled")).unwrap().cancel());
        ended_as("cancelled");

        _ = submit(pool.task().name("evicted")).unwrap();
        drop(submit(pool.task().name("rejected")).unwrap_err());
        ended_as("rejected");
        set_policy(&pool, RejectionPolicy::Discard);
        _ = submit(pool.task().name("discarded")).unwrap();
        ended_as("discarded");
        set_policy(&pool, RejectionPolicy::DiscardOldest);
        let late =
            submit(pool.task().name("expired").start_deadline(Duration::from_millis(20))).unwrap();
        ended_as("evicted");

        thread::sleep(Duration::from_millis(30));
        drop(held);
        assert!(late.wait_timeout(PATIENCE));
        crate::support::eventually("its span is closed", || capture.open().is_empty());
        ended_as("expired");

        let _held = hold(&pool);
        _ = submit(pool.task().name("shutdown")).unwrap();
        drop(pool.shutdown_now());
        ended_as("shutdown");
        assert_eq!(capture.open(), [""; 0]);
    });
}
