//! What those who wait behind a key cost the tasks that have nothing to do with it.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crewpool::{TaskBuilder, ThreadPoolExecutor};

use crate::dispatch::TASKS;
use crate::load::{Tally, micros, process_cpu, wait_for_quiet};
use crate::table::{ROUNDS, contestant, heading, medians, race, row};

const KEY: &str = "slow";

/// Starts a task that holds its worker until the sender is dropped.
fn hold(task: TaskBuilder<'_>) -> mpsc::Sender<()> {
    let ((started, has_started), (release, released)) = (mpsc::channel(), mpsc::channel());
    task.execute(move || {
        started.send(()).unwrap();
        released.recv().unwrap_err();
    })
    .unwrap();
    has_started.recv().unwrap();
    release
}

pub fn joiners() {
    const JOINERS: usize = 400;
    const UNRELATED: u32 = 200;
    heading("An unrelated task every 200 µs", "µs of CPU per task");
    let enter = |name, joiners| {
        let pool = Arc::new(ThreadPoolExecutor::fixed("bench", JOINERS + 5, 4 * JOINERS).unwrap());
        contestant(name, move || {
            let release = hold(pool.task().key(KEY));
            let join_behind_key = |_| {
                let own = pool.clone();
                pool.submit(move || own.task().key(KEY).submit(|| ()).unwrap().join().unwrap())
            };
            let handles = Vec::from_iter((0..joiners).map(join_behind_key).map(Result::unwrap));
            let began = Instant::now();
            while pool.stats().queued_behind_key < joiners {
                assert!(began.elapsed() < Duration::from_secs(120), "a joiner never started");
                thread::sleep(Duration::from_millis(1));
            }
            wait_for_quiet();

            let before = process_cpu();
            for _ in 0..UNRELATED {
                pool.submit(|| ()).unwrap().join().unwrap();
                thread::sleep(Duration::from_micros(200));
            }
            let cpu = process_cpu() - before;
            drop(release);
            handles.into_iter().for_each(|handle| handle.join().unwrap());
            micros(cpu / UNRELATED)
        })
    };
    race(
        "while 400 workers join tasks behind one slow key",
        vec![enter("crewpool", JOINERS), enter("none joins", 0)],
    );
}

pub fn key_limit() {
    heading("`execute`, 1 into 2, beside a submitter blocked at its key's limit", "ns per task");
    // The third worker runs the key's first task. Its second is queued, and a third has to wait.
    let enter = |name, keyed_tasks: usize| {
        let (pool, tally) = (ThreadPoolExecutor::fixed("bench", 3, 1 << 20).unwrap(), Tally::new());
        pool.reconfigure(|config| config.max_queued_per_key = Some(1)).unwrap();
        contestant(name, move || {
            let release = hold(if keyed_tasks == 0 { pool.task() } else { pool.task().key(KEY) });
            thread::scope(|scope| {
                let submit = |_| pool.task().key(KEY).submit(|| ()).unwrap();
                let submitter = scope.spawn(move || Vec::from_iter((1..keyed_tasks).map(submit)));
                wait_for_quiet();
                let figure = tally.burst(1, TASKS, |id| pool.execute(tally.task(id)).unwrap());
                assert_eq!(submitter.is_finished(), keyed_tasks < 3, "only the third task waits");
                drop(release);
                submitter.join().unwrap().into_iter().for_each(|handle| handle.join().unwrap());
                figure
            })
        })
    };
    let contestants = vec![enter("crewpool", 3), enter("none blocked", 2), enter("no key", 0)];
    let figures = medians(3 * ROUNDS, contestants);
    row("against the same key, with nobody blocked", &figures[..2]);
    row("against a pool with no key in use", &[figures[0], figures[2]]);
}
