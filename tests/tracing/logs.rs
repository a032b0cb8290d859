//! The pool's own events.

use std::time::Instant;

use crewpool::RejectionPolicy;
use tracing::{Level, info_span};

use crate::capture::Capture;
use crate::own_process::own_process;
use crate::support::{hold, one_thread};

#[test]
fn each_change_of_state_or_setting_is_one_event() {
    own_process(|| {
        let capture = Capture::install();
        let pool = one_thread("io", 4).build().unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        pool.pause();
        pool.pause();
        pool.resume();
        pool.reconfigure(|_| ()).unwrap();
        pool.reconfigure(|config| config.max_threads = 0).unwrap_err();
        pool.reconfigure(|config| {
            (config.max_threads, config.rejection_policy) = (3, RejectionPolicy::Block)
        })
        .unwrap();
        pool.close();

        let logged = |message, fields: &[&str]| -> Vec<String> {
            let events = capture.events(message).into_iter();
            events
                .map(|event| Vec::from_iter(fields.iter().map(|name| event.field(name))).join(" "))
                .collect()
        };
        let states = logged("changed state", &["pool", "from", "to"]);
        assert_eq!(states, ["io running paused", "io paused running", "io running draining"]);
        let settings = logged("reconfigured", &["pool", "setting", "old", "new"]);
        assert_eq!(settings, ["io max_threads 1 3", "io rejection_policy abort block"]);
        assert_eq!(logged("pool closed", &["pool", "terminated", "completed"]), ["io true 1"]);
    });
}

#[test]
fn a_storm_of_rejections_is_a_few_lines_that_add_up() {
    own_process(|| {
        let capture = Capture::install();
        let started = Instant::now();
        let pool = one_thread("io", 0).build().unwrap();
        let held = hold(&pool);
        assert!(pool.execute(|| ()).is_err());
        assert_eq!(capture.event("found no room").field("refused"), "1");

        (0..3000).for_each(|_| assert!(pool.execute(|| ()).is_err()));
        pool.reconfigure(|config| config.rejection_policy = RejectionPolicy::Discard).unwrap();
        (0..2000).for_each(|_| pool.execute(|| ()).unwrap());
        drop(held);
        pool.close();

        let summaries = capture.events("found no room");
        let total = |field| {
            summaries.iter().map(|event| event.field(field).parse().unwrap_or(0)).sum::<u32>()
        };
        assert_eq!(["refused", "discarded", "ran_on_caller"].map(total), [3001, 2000, 0]);
        let warnings =
            capture.events("").iter().filter(|event| event.level == Level::WARN).count() as u64;
        assert!(warnings <= 3 + 2 * (started.elapsed().as_secs() / 10), "{warnings} warnings");
    });
}

#[test]
fn a_failure_that_nobody_reads_is_logged_in_its_request() {
    own_process(|| {
        let capture = Capture::install();
        let pool = one_thread("io", 4).build().unwrap();
        assert!(pool.submit(|| panic!("the caller sees this")).unwrap().join().is_err());
        info_span!("request")
            .in_scope(|| pool.task().name("send").execute(|| panic!("no disk")).unwrap());
        pool.close();

        let [failure] = &capture.events("task failed")[..] else {
            panic!("{:#?}", capture.events(""))
        };
        assert_eq!((failure.level, &*failure.path), (Level::ERROR, "request/task"));
        assert_eq!(
            ["task", "cause", "error"].map(|name| failure.field(name)),
            ["send", "panic", "no disk"]
        );
    });
}

#[test]
fn tasks_handed_back_are_logged() {
    own_process(|| {
        let capture = Capture::install();
        let pool = one_thread("io", 4).build().unwrap();
        let _held = hold(&pool);
        (0..3).for_each(|_| pool.execute(|| ()).unwrap());
        pool.shutdown_now();
        assert_eq!(capture.event("handed back").field("tasks"), "3");
    });
}
