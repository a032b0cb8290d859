//! In a long run of small tasks, which workers take by a shorter way, each is still a task of its own.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::panic::Location;
use std::sync::Arc;

use crewpool::{Priority, ThreadPoolExecutor};

use crate::support::*;

const TASKS: usize = 100;
const NAMES: [&str; 3] = ["first", "second", "third"];

/// Queues the whole run behind a held worker, and lets it go. Returns each task's name and line.
fn run(
    pool: &ThreadPoolExecutor,
    task: impl Fn(&ThreadPoolExecutor, usize) + Send + Sync + 'static,
) -> Vec<(Option<Arc<str>>, u32)> {
    #[track_caller]
    fn submit(pool: &ThreadPoolExecutor, name: &str, task: impl FnOnce() + Send + 'static) -> u32 {
        pool.task().name(name).execute(task).unwrap();
        Location::caller().line()
    }
    let (_held, shared) = (hold(pool), Arc::new((task, pool.clone())));
    let queue = |n| {
        let (name, shared) = (NAMES[n % 3], shared.clone());
        let task = move || shared.0(&shared.1, n);
        // Two call sites, so that neighbours differ in their line.
        let line = match n % 2 {
            0 => submit(pool, name, task),
            _ => submit(pool, name, task),
        };
        (Some(name.into()), line)
    };
    (0..TASKS).map(queue).collect()
}

#[test]
fn each_is_counted_and_listed_while_it_runs() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, TASKS).build().unwrap(), Log::new());
    let seen = log.clone();
    let submitted = run(&pool, move |pool, _| seen.push((pool.stats(), pool.running_tasks())));
    pool.close();
    assert_eq!(log.entries().len(), TASKS);
    for (n, (stats, running)) in log.entries().into_iter().enumerate() {
        assert_eq!((stats.completed, stats.active, stats.queued), (n as u64 + 1, 1, TASKS - 1 - n));
        let [running] = &running[..] else { panic!("one task runs") };
        assert_eq!((running.name.clone(), running.location.line()), submitted[n]);
    }
}

#[test]
fn each_frees_exactly_one_place() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, TASKS).build().unwrap();
    run(&pool, |pool, _| {
        pool.try_execute(|| ()).unwrap();
        pool.try_execute(|| ()).unwrap_err();
    });
    eventually("the queue drains", || pool.stats().completed > TASKS as u64);
    pool.close();
    let stats = pool.stats();
    assert_eq!((stats.completed, stats.failed.total()), (2 * TASKS as u64 + 1, 0));
}

#[test]
fn each_failure_names_its_own_task() {
    let _guard = fail_if_hung();
    let log = Log::new();
    let failures = log.clone();
    let builder = sized(1, 1, TASKS).on_failure(move |failure| {
        failures.push((failure.task.name.clone(), failure.task.location.line()));
    });
    let pool = builder.build().unwrap();
    let submitted = run(&pool, |_, _| panic_quietly());
    pool.close();
    assert_eq!(log.entries(), submitted);
    assert_eq!(pool.stats().failed.panicked, TASKS as u64);
}

#[test]
fn each_runs_inside_the_hook() {
    let _guard = fail_if_hung();
    let log = Log::new();
    let around = log.clone();
    let builder = sized(1, 1, TASKS).around_task(move |task, run| {
        around.push((task.name.clone(), task.location.line()));
        run();
    });
    let pool = builder.build().unwrap();
    let submitted = run(&pool, |_, _| ());
    pool.close();
    assert_eq!(log.entries()[1..], submitted);
}

#[test]
fn any_of_them_can_pause_the_rest() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, TASKS).build().unwrap();
    run(&pool, |pool, n| _ = (n % 5 == 4).then(|| pool.pause()));
    for ran in (5..=TASKS).step_by(5) {
        eventually("the worker stops", || pool.stats().completed > ran as u64);
        assert_eq!((pool.stats().active, pool.stats().queued), (0, TASKS - ran));
        pool.resume();
    }
}

#[test]
fn an_urgent_task_starts_before_the_rest() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 10 * TASKS).build().unwrap(), Log::new());
    let order = log.clone();
    run(&pool, move |pool, n| {
        order.push(n);
        if n % 5 == 4 {
            pool.task().priority(Priority::High).execute(order.task(n)).unwrap();
        }
    });
    eventually("all have run", || log.entries().len() == TASKS + TASKS / 5);
    assert!(log.entries().is_sorted(), "{:?}", log.entries());
}

#[test]
fn they_keep_their_order_among_handles_and_cancelled_tasks() {
    let _guard = fail_if_hung();
    let mut random = fastrand::Rng::with_seed(1);
    let (pool, log) = (sized(1, 1, 10 * TASKS).build().unwrap(), Log::new());
    let (held, mut handles, mut expected) = (hold(&pool), Vec::new(), BTreeSet::new());
    for n in 0..10 * TASKS {
        match random.u8(..8) {
            0 => handles.push((n, pool.submit(log.task(n)).unwrap())),
            _ => pool.execute(log.task(n)).unwrap(),
        }
        expected.insert(n);
    }
    // The later half has no gaps.
    handles.retain(|(n, handle)| {
        !(*n < 5 * TASKS && random.bool() && handle.cancel() && expected.remove(n))
    });
    drop(held);
    handles.into_iter().for_each(|(_, handle)| handle.join().unwrap());
    assert_unharmed(&pool);
    assert_eq!(log.entries(), Vec::from_iter(expected));
}

#[test]
fn a_large_closure_lets_go_of_what_it_holds_as_it_ends() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, TASKS).build().unwrap(), Log::new());
    let held = hold(&pool);
    for _ in 0..TASKS {
        let (log, words) = (log.clone(), [0_u64; 16]);
        let shared = Arc::new(());
        pool.execute(move || log.push((Arc::downgrade(&shared), black_box(words)))).unwrap();
    }
    drop(held);
    eventually("all have run", || pool.stats().completed > TASKS as u64);
    let holders = Vec::from_iter(log.entries().iter().map(|(shared, _)| shared.strong_count()));
    assert_eq!(holders, [0; TASKS]);
}
