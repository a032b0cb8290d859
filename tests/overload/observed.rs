//! Each feature shows in the metrics and in traces.

use crewpool::JoinErrorKind::Expired;
use crewpool::Priority::{High, Low};

use crate::capture::Capture;
use crate::own_process::own_process;
use crate::support::*;
use crate::{DISTANT, keyed};

#[cfg(feature = "prometheus")]
#[test]
fn each_shows_in_the_metrics() {
    use crate::scrape::{Scrape, start_endpoint};

    own_process(|| {
        let endpoint = start_endpoint();
        let pool = sized(1, 2, 8).eager_growth(true).max_queued_per_key(2).build().unwrap();
        let held = [crate::hold_as(keyed(&pool, "a")), hold(&pool)];
        pool.pause();
        assert_eq!(fate(pool.task().start_deadline(MOMENT).submit(|| ()).unwrap()), Expired);
        (0..2).for_each(|_| keyed(&pool, "a").priority(High).execute(|| ()).unwrap());
        keyed(&pool, "a").execute(|| ()).unwrap_err();
        (0..3).for_each(|key| pool.task().key(key).priority(Low).execute(|| ()).unwrap());
        pool.execute(|| ()).unwrap();

        let gauges = [
            ("eager_growth", 1),
            ("pool_size_threads", 2),
            ("queued_tasks", 6),
            ("priority_queued_tasks priority=high", 2),
            ("priority_queued_tasks priority=normal", 1),
            ("priority_queued_tasks priority=low", 3),
            ("key_queued_tasks", 2),
            ("active_keys", 4),
            ("state state=paused", 1),
        ];
        let counters = [
            ("dropped_tasks_total reason=expired", 1),
            ("rejected_tasks_total policy=abort reason=key_limit", 1),
        ];
        let scrape = Scrape::of(&endpoint);
        scrape.expect("test", &gauges);
        scrape.expect("test", &[("state state=running", 0), ("queue_remaining_tasks", 2)]);
        scrape.expect("test", &counters);

        drop(held);
        pool.close();
        let scrape = Scrape::of(&endpoint);
        scrape.expect("test", &gauges.map(|(gauge, _)| (gauge, 0)));
        scrape.expect("test", &counters);
    });
}

#[test]
fn a_tasks_options_show_in_its_span() {
    own_process(|| {
        let capture = Capture::install();
        let pool = sized(1, 1, 4).build().unwrap();
        let held = hold(&pool);
        let late = pool.task().name("late").start_deadline(MOMENT).submit(|| ()).unwrap();
        assert_eq!(fate(late), Expired);
        let options = keyed(&pool, "ann@example.com").priority(High).start_deadline(DISTANT);
        options.name("all").execute(|| ()).unwrap();
        drop(held);
        pool.close();

        assert_eq!(capture.task("late").field("outcome"), "expired");
        let (all, plain) = (capture.task("all"), capture.task("held"));
        assert_eq!([all.field("priority"), all.field("keyed")], ["high", "true"]);
        let start_by: f64 = all.field("start_deadline_seconds").parse().unwrap();
        assert!(
            (DISTANT - PATIENCE..=DISTANT).contains(&std::time::Duration::from_secs_f64(start_by))
        );
        assert!(!format!("{all:?}").contains("ann@"), "a key may be personal data");
        let fields = ["priority", "keyed", "start_deadline_seconds"];
        assert_eq!(fields.map(|field| plain.field(field)), [""; 3]);
    });
}

#[test]
fn a_pools_default_deadline_shows_in_a_tasks_span() {
    own_process(|| {
        let capture = Capture::install();
        let pool = sized(1, 1, 4).start_deadline(DISTANT).build().unwrap();
        pool.task().name("due").execute(|| ()).unwrap();
        pool.close();
        let due = capture.task("due");
        assert_eq!(due.field("outcome"), "completed");
        let start_by: f64 = due.field("start_deadline_seconds").parse().unwrap();
        assert!(start_by > (DISTANT - PATIENCE).as_secs_f64());
    });
}

#[test]
fn pausing_and_turning_on_eager_growth_are_logged() {
    own_process(|| {
        let capture = Capture::install();
        let pool = sized(1, 2, 4).build().unwrap();
        pool.pause();
        pool.pause();
        pool.resume();
        pool.reconfigure(|config| config.eager_growth = true).unwrap();

        let changes = capture.events("pool changed state");
        assert_eq!(Vec::from_iter(changes.iter().map(|to| to.field("to"))), ["paused", "running"]);
        let change = capture.event("pool reconfigured");
        assert_eq!([change.field("setting"), change.field("new")], ["eager_growth", "true"]);
    });
}
