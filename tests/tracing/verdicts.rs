//! The diagnosis in the log and in a refusal.

use std::sync::Mutex;
use std::time::Duration;

use crewpool::ThreadPoolExecutor;
use crewpool::diagnosis::Cause;

use crate::capture::Capture;
use crate::own_process::own_process;
use crate::support::eventually;

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux tells what threads do")]
fn the_log_and_a_refusal_give_the_pools_own_verdict() {
    own_process(|| {
        static LOCK: Mutex<()> = Mutex::new(());
        let capture = Capture::install();
        let builder = ThreadPoolExecutor::builder("billing").core_threads(3).queue_capacity(0);
        let pool = builder.stuck_task_threshold(Duration::from_secs(1)).build().unwrap();
        let held = LOCK.lock();
        let (charge, line) = (|| pool.task().name("charge").execute(|| drop(LOCK.lock())), line!());
        (0..3).for_each(|_| charge().unwrap());

        eventually("the verdict is logged", || !capture.events("pool is slow").is_empty());
        let slow = capture.event("pool is slow");
        assert_eq!((slow.field("cause"), slow.field("task")), ("contended", "charge"));
        assert!(slow.field("location").starts_with(&format!("{}:{line}:", file!())));
        assert!(slow.field("evidence").starts_with("3 of 3 workers wait on the same lock"));
        let stuck = capture.events("past stuck_task_threshold");
        assert!(stuck[0].field("activity").contains("lock"), "{:?}", stuck[0].fields);

        let refusal = charge().unwrap_err().to_string();
        assert!(refusal.ends_with("more threads are not the cure"), "{refusal}");
        eventually("the saturation is logged", || !capture.events("pool saturated").is_empty());
        let (saturated, diagnosis) = (capture.event("pool saturated"), pool.diagnosis());
        assert_eq!(saturated.field("cause"), "contended");
        assert_eq!(Some(saturated.field("advice")), diagnosis.advice.as_deref());

        drop(held);
        eventually("the recovery is logged", || !capture.events("healthy again").is_empty());
        pool.pause();
        assert_eq!(pool.diagnosis().cause, Cause::Paused);
        pool.resume();
        assert_eq!(pool.diagnosis().cause, Cause::Healthy);
    });
}
