//! What became of the tasks of each name.

use crewpool::RejectionPolicy;

use crate::own_process::own_process;
use crate::scrape::Scrape;
use crate::support::{Held, hold, one_thread, panic_quietly};

fn scrape() -> Scrape {
    Scrape::parse(&crewpool::render_metrics())
}

#[test]
fn a_names_series_exist_at_zero_once_its_first_task_is_accepted() {
    own_process(|| {
        let pool = one_thread("io", 2).build().unwrap();
        pool.pause();
        pool.task().name("send").execute(|| ()).unwrap();
        pool.task().name("x".repeat(200)).execute(|| ()).unwrap();
        for task in ["send", "(other)", "(unnamed)"] {
            for metric in [
                "run_seconds_count",
                "queue_wait_seconds_bucket",
                "task_rejections_total",
                "task_failures_total",
                "task_drops_total",
            ] {
                scrape().expect("io", &[(&format!("{metric} task={task}"), 0)]);
            }
        }
    });
}

#[test]
fn rejections_failures_and_drops_are_told_apart_by_name() {
    own_process(|| {
        let pool = one_thread("io", 1).on_failure(|_| ()).build().unwrap();
        let set = |policy| pool.reconfigure(|config| config.rejection_policy = policy).unwrap();
        let task = |name| pool.task().name(name);
        task("a").submit(panic_quietly).unwrap().join().unwrap_err();
        let _held = hold(&pool);
        assert!(task("b").submit(|| ()).unwrap().cancel());
        task("c").execute(|| ()).unwrap();
        assert!(task("a").execute(|| ()).is_err() && pool.execute(|| ()).is_err());
        set(RejectionPolicy::DiscardOldest);
        task("b").execute(|| ()).unwrap();
        set(RejectionPolicy::CallerRuns);
        task("c").report_errors().execute(|| Err::<(), _>("on purpose")).unwrap();
        pool.shutdown_now();

        scrape().expect(
            "io",
            &[
                ("task_failures_total task=a cause=panic", 1),
                ("task_failures_total task=c cause=error", 1),
                ("task_failures_total", 2),
                ("failed_tasks_total", 2),
                ("task_rejections_total task=a policy=abort", 1),
                ("task_rejections_total task=(unnamed) policy=abort", 1),
                ("task_rejections_total task=b policy=discard_oldest", 1),
                ("task_rejections_total task=c policy=caller_runs", 1),
                ("task_rejections_total", 4),
                ("rejected_tasks_total", 4),
                ("task_drops_total task=b reason=cancelled", 1),
                ("task_drops_total task=c reason=evicted", 1),
                ("task_drops_total task=b reason=shutdown", 1),
                ("task_drops_total", 3),
                ("dropped_tasks_total", 3),
            ],
        );
    });
}

#[test]
fn refused_names_past_the_cap_share_one_label_also_after_the_pool_is_gone() {
    own_process(|| {
        let pool = one_thread("io", 1).build().unwrap();
        pool.close();
        (0..100).for_each(|n| assert!(pool.task().name(format!("t{n}")).execute(|| ()).is_err()));
        drop(pool);
        let expected = [("task_rejections_total task=(other)", 36), ("rejected_tasks_total", 100)];
        scrape().expect("io", &expected);
        let refusals = scrape().values("executor_task_rejections_total", &[("policy", "abort")]);
        assert_eq!(refusals.len(), 66);
    });
}

#[test]
fn a_task_whose_caller_gives_up_while_it_runs_is_counted_once() {
    own_process(|| {
        let pool = one_thread("io", 1).build().unwrap();
        pool.task().cancel_on_drop().submit(|| ()).unwrap().join().unwrap();
        let (held, task) = Held::task();
        let handle = pool.task().cancel_on_drop().submit(task).unwrap();
        held.wait_until_started();
        assert!(!handle.cancel());
        drop(handle);
        scrape().expect("io", &[("cancelled_running_tasks_total", 1), ("dropped_tasks_total", 0)]);
    });
}
