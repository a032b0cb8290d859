//! Where the time goes, for tasks that each spend it in one way.

use std::sync::Mutex;
use std::time::Duration;

use crewpool::ThreadPoolExecutor;
use crewpool::diagnosis::Activity::*;
use crewpool::diagnosis::Cause;

use crate::scrape::Scrape;
use crate::support::{eventually, fail_if_hung};

#[test]
fn each_name_has_its_own_split_in_the_diagnosis_and_the_metrics() {
    static LOCK: Mutex<()> = Mutex::new(());
    let _guard = fail_if_hung();
    let pool = ThreadPoolExecutor::builder("split").core_threads(4).wait_for_tasks(false);
    let pool = pool.build().unwrap();
    let (_held, (mut reader, _writer)) = (LOCK.lock(), std::io::pipe().unwrap());
    let task = |name| pool.task().name(name);
    task("spin").execute(|| while !crewpool::is_cancelled() {}).unwrap();
    task("lock").execute(|| drop(LOCK.lock())).unwrap();
    task("read").execute(move || _ = std::io::copy(&mut reader, &mut std::io::sink())).unwrap();
    task("sleep").execute(|| _ = crewpool::sleep(Duration::MAX)).unwrap();

    eventually("each name is seen to do its one thing", || {
        let diagnosis = pool.diagnosis();
        let share = |name, activity| {
            let found = diagnosis.time_by_task.iter().find(|(task, _)| &**task == name);
            found.map_or(0.0, |(_, split)| split.share(activity))
        };
        let shares = [
            share("spin", Computing) + share("spin", WaitingForCpu),
            share("lock", WaitingOnLock),
            share("read", WaitingOnIo),
            share("sleep", Sleeping),
        ];
        let threads = diagnosis.time.total().div_duration_f64(diagnosis.window);
        shares.iter().all(|&share| share > 0.95) && (3.9..4.01).contains(&threads)
    });
    eventually("the metrics have one thread for each", || {
        let scrape = Scrape::parse(&crewpool::render_metrics());
        let reading = [("name", "split"), ("task", "read"), ("activity", "waiting_on_io")];
        let locked = [("name", "split"), ("activity", "waiting_on_lock")];
        let threads = [
            scrape.sum("executor_task_activity_threads", &reading),
            scrape.sum("executor_activity_threads", &locked),
        ];
        threads.iter().all(|threads| (0.85..1.15).contains(threads))
    });
    let diagnosis = pool.diagnosis();
    assert!(diagnosis.time.computing > Duration::ZERO && diagnosis.cpu.cores > 0.0);
    assert_eq!(diagnosis.cause, Cause::Healthy);

    drop((_held, _writer));
    pool.close();
    let closed = [("diagnosis", 0), ("activity_threads", 0), ("task_activity_threads", 0)];
    Scrape::parse(&crewpool::render_metrics()).expect("split", &closed);
}
