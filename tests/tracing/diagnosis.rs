//! Running tasks, the watchdog and saturations.

use std::thread;
use std::time::{Duration, Instant};

use crewpool::ThreadPoolExecutor;

use crate::capture::Capture;
use crate::own_process::own_process;
use crate::support::{eventually, hold, one_thread};

#[test]
fn running_tasks_are_listed_oldest_first() {
    own_process(|| {
        let builder = ThreadPoolExecutor::builder("io")
            .max_threads(2)
            .thread_name_prefix("longer-than-fifteen-bytes-");
        let pool = builder.build().unwrap();
        let (older, first_line) = (hold(&pool), line!());
        thread::sleep(Duration::from_millis(20));
        let (younger, second_line) = (hold(&pool), line!());
        pool.execute(|| ()).unwrap();

        let running = pool.running_tasks();
        let places: Vec<_> =
            running.iter().map(|task| (task.location.file(), task.location.line())).collect();
        assert_eq!(places, [(file!(), first_line), (file!(), second_line)]);
        assert!(running[0].age > running[1].age + Duration::from_millis(19));
        assert_eq!((running[0].name.as_deref(), &running[0].trace_id), (Some("held"), &None));
        assert!(
            running[0].thread.starts_with("longer-than-fifteen-bytes-")
                && running[0].thread != running[1].thread
        );

        drop((older, younger));
        eventually("nothing runs", || pool.running_tasks().is_empty());
    });
}

#[test]
fn a_hung_task_is_reported_once_and_named_in_the_log_and_the_report() {
    own_process(|| {
        let capture = Capture::install();
        let soon = Duration::from_millis(20);
        let builder = ThreadPoolExecutor::builder("io").max_threads(2).stuck_task_threshold(soon);
        let pool = builder.await_termination_timeout(soon).build().unwrap();
        let unwatched = one_thread("unwatched", 0).stuck_task_threshold(None).build().unwrap();
        let _long = hold(&unwatched);

        let (_hung, place) = (hold(&pool), format!("{}:{}:", file!(), line!()));
        let warning = capture.event("past stuck_task_threshold");
        assert_eq!(["pool", "task"].map(|name| warning.field(name)), ["io", "held"]);
        assert!(warning.field("location").starts_with(&place), "{warning:?}");
        assert_eq!((pool.stats().stuck, unwatched.stats().stuck), (1, 0));

        // The report of a second task shows that the watchdog has been round again.
        let second = hold(&pool);
        eventually("the second is reported", || {
            capture.events("past stuck_task_threshold").len() > 1
        });
        drop(second);
        eventually("the gauge falls", || pool.stats().stuck == 1);

        let report = pool.close();
        assert!(!report.terminated && report.to_string().contains(&place), "{report}");
        assert!(capture.event("abandoned").field("location").starts_with(&place));
        let warnings = capture.events("past stuck_task_threshold");
        assert_eq!(
            warnings.iter().filter(|event| event.field("location").starts_with(&place)).count(),
            1
        );
    });
}

#[test]
fn a_saturation_is_kept_after_the_queue_drains_and_logged_by_call_site() {
    own_process(|| {
        let capture = Capture::install();
        let started = Instant::now();
        let pool =
            ThreadPoolExecutor::builder("io").max_threads(3).queue_capacity(2).build().unwrap();
        let (one, rare) = (hold(&pool), line!());
        let (two, common) = ([(); 2].map(|()| hold(&pool)), line!());
        (0..2).for_each(|_| pool.execute(|| ()).unwrap());
        assert_eq!(pool.saturations(), []);
        (0..100).for_each(|_| assert!(pool.execute(|| ()).is_err()));
        drop((one, two));
        eventually("the pool drains", || pool.stats().completed == 5);

        let kept = pool.saturations();
        assert!(kept.len() as u64 <= 1 + started.elapsed().as_secs() / 10);
        assert_eq!((kept[0].threads, kept[0].queued, kept[0].running.len()), (3, 2, 3));
        let sites: Vec<_> = kept[0]
            .by_call_site()
            .into_iter()
            .map(|(task, count)| (task.location.line(), count))
            .collect();
        assert_eq!(sites, [(common, 2), (rare, 1)]);

        assert_eq!(capture.events("pool saturated").len(), kept.len());
        let event = capture.event("pool saturated");
        let (first, second) = event.field("held_by").split_once("; ").unwrap();
        assert!(first.starts_with(&format!("2 x \"held\" from {}:{common}:", file!())), "{first}");
        assert!(second.starts_with(&format!("1 x \"held\" from {}:{rare}:", file!())), "{second}");
    });
}
