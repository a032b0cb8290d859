//! Tasks arrive on a fixed schedule, whatever the pool does, and count only if they finish in time.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crewpool::{Priority, ThreadPoolExecutor};

use crate::{TARGET, WORKERS};

const TASK: Duration = Duration::from_millis(10);
const BUDGET: Duration = Duration::from_millis(100);
/// Leaves time to run, and as much again for a late wake-up.
const START_WITHIN: Duration = BUDGET.saturating_sub(TASK).saturating_sub(TASK);
const LOAD_LASTS: Duration = Duration::from_secs(5);
const CAPACITY: u32 = WORKERS as u32 * (LOAD_LASTS.as_millis() / TASK.as_millis()) as u32;
const OFFERED: u32 = 2 * CAPACITY;
const ONE_URGENT_IN: u32 = 10;

type Task = Box<dyn FnOnce() + Send>;

struct Ran {
    is_urgent: bool,
    due: Instant,
    started: Instant,
    finished: Instant,
}

/// Prints a row, and returns the share of capacity that went to tasks finished within budget.
fn offer(name: &str, submit: impl Fn(Task, bool)) -> f64 {
    let ((report, reports), began) = (mpsc::channel(), Instant::now());
    for number in 0..OFFERED {
        // Times count from the schedule, so a submitter that falls behind hides nothing.
        let due = began + LOAD_LASTS * number / OFFERED;
        thread::sleep(due.saturating_duration_since(Instant::now()));
        let (report, is_urgent) = (report.clone(), number % ONE_URGENT_IN == 0);
        let task = move || {
            let started = Instant::now();
            thread::sleep(TASK);
            report.send(Ran { is_urgent, due, started, finished: Instant::now() }).unwrap();
        };
        submit(Box::new(task), is_urgent);
    }
    drop(report);
    let ran = Vec::from_iter(reports);

    let is_good = |task: &&Ran| task.finished <= (task.due + BUDGET).min(began + LOAD_LASTS);
    let share = ran.iter().filter(is_good).count() as f64 / f64::from(CAPACITY);
    let late = ran.iter().filter(|task| task.finished > task.due + BUDGET).count();
    let urgent = ran.iter().filter(|task| task.is_urgent);
    let urgent_share =
        urgent.clone().filter(is_good).count() as f64 / f64::from(OFFERED / ONE_URGENT_IN);
    let mut waits = Vec::from_iter(urgent.map(|task| task.started - task.due));
    waits.sort();
    let p99 = waits.get((OFFERED / ONE_URGENT_IN) as usize * 99 / 100);
    let p99 = p99.map_or("never started".to_owned(), |wait| format!("{wait:.1?}"));
    let dropped = OFFERED as usize - ran.len();
    println!(
        "| {name} | {:.1}% | {late} | {dropped} | {:.1}% | {p99} |",
        100.0 * share,
        100.0 * urgent_share
    );
    share
}

/// What a careful user adds to a pool that has no deadlines.
fn unless_late(task: Task) -> impl FnOnce() + Send {
    let deadline = Instant::now() + START_WITHIN;
    move || _ = (Instant::now() < deadline).then(task)
}

pub fn goodput() -> bool {
    println!(
        "\n### {OFFERED} tasks of {TASK:?} in {LOAD_LASTS:?} on {WORKERS} threads, each with {BUDGET:?} \
         to finish; one in {ONE_URGENT_IN} is urgent\n\n\
         | Pool | In time, of capacity | Ran too late | Dropped unrun | Urgent, in time | Urgent, p99 wait |\n\
         |---|--:|--:|--:|--:|--:|"
    );
    let builder = || ThreadPoolExecutor::builder("goodput").max_threads(WORKERS).unbounded_queue();
    let pool = builder().start_deadline(START_WITHIN).build().unwrap();
    let share = offer("crewpool, deadlines and priorities", |task, is_urgent| {
        let priority = if is_urgent { Priority::High } else { Priority::Normal };
        pool.task().priority(priority).execute(task).unwrap();
    });

    let pool = builder().build().unwrap();
    offer("crewpool, first in, first out", |task, _| pool.execute(task).unwrap());

    let pool = threadpool::ThreadPool::new(WORKERS);
    offer("threadpool, with a deadline check", |task, _| pool.execute(unless_late(task)));

    let mut tokio = tokio::runtime::Builder::new_current_thread();
    let tokio = tokio.max_blocking_threads(WORKERS).build().unwrap();
    offer("tokio spawn_blocking, with a deadline check", |task, _| {
        drop(tokio.spawn_blocking(unless_late(task)));
    });

    blocking::set_max_blocking_threads(WORKERS.try_into().unwrap());
    offer("blocking, with a deadline check", |task, _| {
        blocking::unblock(unless_late(task)).detach()
    });

    share >= TARGET
}
