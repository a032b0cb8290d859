//! Thread names, the factory, the hooks and the failure handler.

use std::thread;

use crewpool::{FailureCause, RejectionPolicy, ThreadPoolExecutor};

use crate::support::*;

fn thread_name() -> String {
    thread::current().name().unwrap().to_owned()
}

#[test]
fn threads_are_named_after_the_pool_or_the_prefix_and_snapshots_give_the_name_whole() {
    let _guard = fail_if_hung();
    let pool = sized(2, 2, 0).build().unwrap();
    let names = [(); 2].map(|()| pool.submit(thread_name).unwrap().join().unwrap());
    assert_eq!(names, ["test-1", "test-2"]);

    let pool = sized(1, 1, 0).thread_name_prefix("a-long-taskExecutor->").build().unwrap();
    let (_held, line) = (hold(&pool), line!());
    let [running] = &pool.running_tasks()[..] else { panic!("one task runs") };
    assert_eq!(&*running.thread, "a-long-taskExecutor->1");
    assert_eq!((running.name.as_deref(), running.location.line()), (Some("held"), line));
}

#[test]
fn stack_size_reaches_the_thread_also_through_a_factory() {
    let _guard = fail_if_hung();
    let large = || sized(1, 1, 0).stack_size(64 << 20);
    let through_factory = large().thread_factory(|worker| {
        let (builder, body) = worker.into_parts();
        builder.spawn(body)
    });
    for builder in [large(), through_factory] {
        // Four times the default stack.
        let task = || (std::hint::black_box(&mut [0_u8; 8 << 20]).len(), thread_name());
        let ran = builder.build().unwrap().submit(task).unwrap().join().unwrap();
        assert_eq!(ran, (8 << 20, "test-1".into()));
    }
}

#[test]
fn hooks_run_on_the_worker_in_order() {
    let _guard = fail_if_hung();
    let log = Log::new();
    let note = |what: &'static str| {
        let log = log.clone();
        move || log.push(format!("{what} on {}", thread_name()))
    };
    let (wrapper, before, after) = (note("wrapper"), note("before"), note("after"));
    let builder = sized(1, 1, 4)
        .thread_factory(move |worker| {
            let ((builder, body), wrapper) = (worker.into_parts(), wrapper.clone());
            builder.spawn(move || {
                wrapper();
                body();
            })
        })
        .on_thread_start(note("start"))
        .on_thread_stop(note("stop"))
        .around_task(move |_, task| {
            before();
            task();
            after();
        });
    let pool = builder.build().unwrap();
    pool.execute(note("task")).unwrap();
    pool.execute(|| panic!("the hook goes on")).unwrap();
    pool.close();
    let expected = ["wrapper", "start", "before", "task", "after", "before", "after", "stop"];
    assert_eq!(log.entries(), expected.map(|what| format!("{what} on test-1")));
}

#[test]
fn a_task_runs_once_however_often_its_hook_calls_it() {
    let _guard = fail_if_hung();
    for calls in [0, 2] {
        let builder = sized(1, 1, 0).around_task(move |_, task| (0..calls).for_each(|_| task()));
        let (pool, log) = (builder.build().unwrap(), Log::new());
        pool.submit(log.task(())).unwrap().join().unwrap();
        assert_eq!(log.entries().len(), 1);
    }
}

#[test]
fn the_task_hook_is_told_the_task_wherever_it_runs() {
    let _guard = fail_if_hung();
    let log = Log::new();
    let seen = log.clone();
    let builder = sized(1, 1, 0).rejection_policy(RejectionPolicy::CallerRuns);
    let pool = builder.around_task(move |info, _| seen.push(info.clone())).build().unwrap();
    let _held = hold(&pool);
    pool.task().name("on caller").execute(|| ()).unwrap();
    pool.task().name("given back").try_execute(|| ()).unwrap_err().into_task().run();
    let names = Vec::from_iter(log.entries().iter().map(|info| info.name.clone().unwrap()));
    assert_eq!(names, ["held", "on caller", "given back"].map(Into::into));
    assert!(log.entries().iter().all(|info| info.location.file() == file!()));
}

fn with_failures() -> (ThreadPoolExecutor, Log<(FailureCause, String)>) {
    let log = Log::new();
    let seen = log.clone();
    let builder = sized(1, 1, 8)
        .on_failure(move |failure| seen.push((failure.cause, failure.message.clone())));
    (builder.build().unwrap(), log)
}

#[test]
fn each_panic_that_no_handle_shows_goes_to_the_failure_handler_once() {
    let _guard = fail_if_hung();
    let (pool, failures) = with_failures();
    let held = hold(&pool);
    pool.execute(|| panic!("no handle")).unwrap();
    drop(pool.submit(|| panic!("dropped {}", "before")).unwrap());
    let unread = pool.submit(|| panic!("dropped after")).unwrap();
    let read = pool.submit(|| panic!("read")).unwrap();
    drop(held);
    assert!(read.join().unwrap_err().to_string().ends_with("panicked: read"));
    drop(unread);
    let expected = ["no handle", "dropped before", "dropped after"];
    assert_eq!(failures.entries(), expected.map(|text| (FailureCause::Panic, text.into())));
    assert_eq!(pool.stats().failed.panicked, 4);
}

#[test]
fn a_reported_err_is_counted_and_handled_and_a_handle_still_gets_it() {
    let _guard = fail_if_hung();
    let (pool, failures) = with_failures();
    pool.task().report_errors().execute(|| Err::<(), _>("forgotten")).unwrap();
    pool.task().report_errors().execute(|| Ok::<_, &str>(1)).unwrap();
    let reported = pool.task().report_errors().submit(|| Err::<(), _>("joined")).unwrap();
    let plain = pool.submit(|| Err::<(), _>("only a value")).unwrap();
    assert_eq!(reported.join().unwrap(), Err("joined"));
    assert_eq!(plain.join().unwrap(), Err("only a value"));
    let expected = ["forgotten", "joined"].map(|text| (FailureCause::Error, text.into()));
    assert_eq!(failures.entries(), expected);
    assert_eq!((pool.stats().failed.errored, pool.stats().completed), (2, 4));
}
