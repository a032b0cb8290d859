//! Each feature at a usual size, and at ten times that size.

use std::convert::Infallible;
use std::sync::{Arc, Barrier, mpsc};
use std::time::{Duration, Instant};

use crewpool::{ExecutorBuilder, JoinError, TaskBuilder, ThreadPoolExecutor};
use futures_lite::future::{block_on, poll_once};
use futures_lite::stream;

use crate::growth::{HOUR, drained, table};
use crate::heap::live_bytes;

const USUAL: usize = 2_000;
const SHORT_QUEUE: usize = 16;
const MILLISECOND: Duration = Duration::from_millis(1);

/// Gives the task with this number its options.
type Options = for<'a> fn(TaskBuilder<'a>, usize) -> TaskBuilder<'a>;

const PLAIN: Options = |task, _| task;
const KEY_EACH: Options = |task, number| task.key(number);
const ONE_KEY: Options = |task, _| task.key(0);
const GROUP_EACH: Options = |task, number| task.group(number);
const TEN_TO_A_GROUP: Options = |task, number| task.group(number / 10);

fn one_thread(capacity: usize) -> ExecutorBuilder {
    ThreadPoolExecutor::builder("feature").max_threads(1).queue_capacity(capacity)
}

fn paused(capacity: usize) -> ThreadPoolExecutor {
    let pool = one_thread(capacity).build().unwrap();
    pool.pause();
    pool
}

/// Measures the heap, resumes the pool, has `finish` wait for the work, and checks how many tasks ran.
fn resumed(pool: &ThreadPoolExecutor, expected: usize, finish: impl FnOnce()) -> isize {
    let fullest = live_bytes();
    pool.resume();
    finish();
    assert_eq!(pool.close().completed, expected as u64);
    fullest
}

pub fn groups() -> bool {
    let queued = |groups: usize, tasks_each: usize| {
        drained(2 * groups * tasks_each, groups * tasks_each, |pool| {
            let submit = |task| pool.task().group(task % groups).execute(|| ()).unwrap();
            (0..groups * tasks_each).for_each(submit);
        })
    };
    let waiting = |groups: usize| {
        let (pool, tasks) = (paused(groups), 4 * groups);
        let submit = |task| Box::pin(pool.task().group(task % groups).execute_async(|| ()));
        let mut waiting = Vec::from_iter((0..tasks).map(submit));
        waiting.retain_mut(|future| block_on(poll_once(future)).is_none());
        resumed(&pool, tasks, || waiting.into_iter().for_each(|it| block_on(it).unwrap()))
    };
    table(
        "group",
        10_000,
        &[("A task each", &|n| queued(n, 1)), ("Four tasks each", &|n| queued(n, 4))],
    ) & table("group", 200, &[("One task queued and three waiting for room", &waiting)])
}

pub fn permits() -> bool {
    let held = |permits: usize, options: Options| {
        let pool = paused(2 * permits);
        let reserve = |number| options(pool.task(), number).try_reserve().unwrap();
        let mut held = Vec::from_iter((0..permits).map(reserve));
        resumed(&pool, permits / 2, || {
            held.truncate(permits / 2);
            held.into_iter().for_each(|permit| permit.execute(|| ()).unwrap());
        })
    };
    let awaited = |permits: usize, options: Options| {
        let pool = paused(SHORT_QUEUE);
        let use_place = |number| {
            let permit = options(pool.task(), number).reserve();
            Box::pin(async { permit.await.unwrap().execute(|| ()).unwrap() })
        };
        let mut waiting = Vec::from_iter((0..permits).map(use_place));
        waiting.retain_mut(|future| block_on(poll_once(future)).is_none());
        resumed(&pool, permits, || waiting.into_iter().for_each(block_on))
    };
    table(
        "permit",
        USUAL,
        &[
            ("All held, and half used", &|n| held(n, PLAIN)),
            ("The same, a key each", &|n| held(n, KEY_EACH)),
            ("The same, a group each", &|n| held(n, GROUP_EACH)),
            ("Waiting for a place", &|n| awaited(n, PLAIN)),
            ("The same, a group each", &|n| awaited(n, GROUP_EACH)),
        ],
    )
}

pub fn worker_state() -> bool {
    let make = || Ok::<_, Infallible>(vec![0_u8; 64]);
    let queued = |tasks: usize, panics: bool| {
        let pool = one_thread(tasks).on_failure(|_| ()).build_with_state(make).unwrap();
        pool.pause();
        let task = move |state: &mut Vec<u8>| match panics {
            true => std::panic::resume_unwind(Box::new("on purpose")),
            false => state.reverse(),
        };
        (0..tasks).for_each(|_| pool.execute(task).unwrap());
        resumed(&pool, tasks, || ())
    };
    let threads = |threads: usize| {
        let pool = one_thread(0).max_threads(threads).build_with_state(make).unwrap();
        let all_running = Arc::new(Barrier::new(threads + 1));
        for all_running in vec![all_running.clone(); threads] {
            pool.execute(move |_| _ = all_running.wait()).unwrap();
        }
        resumed(&pool, threads, || _ = all_running.wait())
    };
    table(
        "task",
        10_000,
        &[
            ("Using the worker's state", &|n| queued(n, false)),
            ("Panicking, so that it is made again", &|n| queued(n, true)),
        ],
    ) & table("worker", 50, &[("Making its state, and running a task", &threads)])
}

pub fn delays() -> bool {
    let due = |tasks: usize, capacity: usize, options: Options| {
        let pool = paused(capacity);
        let submit = |number| {
            let delay = Duration::from_micros(fastrand::u64(1..1000));
            options(pool.task(), number).delay(delay).submit(|| ()).unwrap()
        };
        let handles = Vec::from_iter((0..tasks).map(submit));
        resumed(&pool, tasks, || handles.into_iter().for_each(|handle| handle.join().unwrap()))
    };
    let cancelled = |tasks: usize| {
        let pool = paused(SHORT_QUEUE);
        let submit = |_| pool.task().delay(HOUR).jitter(HOUR).submit(|| ()).unwrap();
        let mut handles = Vec::from_iter((0..tasks).map(submit));
        fastrand::shuffle(&mut handles);
        resumed(&pool, 0, || assert!(handles.iter().all(|handle| handle.cancel())))
    };
    table(
        "delayed task",
        USUAL,
        &[
            ("Cancelled in any order", &cancelled),
            ("Due, with room", &|n| due(n, n, PLAIN)),
            ("Due on a full pool", &|n| due(n, SHORT_QUEUE, PLAIN)),
            ("The same, one key", &|n| due(n, SHORT_QUEUE, ONE_KEY)),
            ("The same, a key each", &|n| due(n, SHORT_QUEUE, KEY_EACH)),
            ("The same, ten to a group", &|n| due(n, SHORT_QUEUE, TEN_TO_A_GROUP)),
        ],
    )
}

pub fn periodic() -> bool {
    let one_run_each = |count: usize, capacity: usize, options: Options| {
        let (pool, (ran, runs)) = (paused(capacity), mpsc::channel());
        let schedule = |number| {
            let (ran, task) = (ran.clone(), options(pool.task(), number).delay(MILLISECOND));
            task.every(HOUR, move || ran.send(()).unwrap()).unwrap()
        };
        let schedules = Vec::from_iter((0..count).map(schedule));
        resumed(&pool, count, || {
            runs.iter().take(count).for_each(drop);
            assert_eq!(pool.schedules().len(), count);
            schedules.iter().for_each(|schedule| schedule.cancel());
        })
    };
    table(
        "schedule",
        USUAL,
        &[
            ("Run once, listed and cancelled", &|n| one_run_each(n, n, PLAIN)),
            ("The same on a full pool, a group each", &|n| {
                one_run_each(n, SHORT_QUEUE, GROUP_EACH)
            }),
        ],
    )
}

pub fn retries() -> bool {
    let three_attempts = |tasks: usize, options: Options| {
        let pool = one_thread(2 * tasks).max_queued_per_key(tasks).build().unwrap();
        pool.pause();
        let submit = |number| {
            let mut replies = [Err("busy"), Err("busy"), Ok(())].into_iter();
            let task = options(pool.task(), number).retry([Duration::ZERO; 2]);
            task.submit(move || replies.next().unwrap()).unwrap()
        };
        let handles = Vec::from_iter((0..tasks).map(submit));
        resumed(&pool, 3 * tasks, || handles.into_iter().for_each(|it| it.join().unwrap().unwrap()))
    };
    table(
        "retried task",
        USUAL,
        &[
            ("Three attempts", &|n| three_attempts(n, PLAIN)),
            ("The same, one key", &|n| three_attempts(n, ONE_KEY)),
            ("The same, a key each", &|n| three_attempts(n, KEY_EACH)),
            ("The same, a group each", &|n| three_attempts(n, GROUP_EACH)),
        ],
    )
}

pub fn map() -> bool {
    type Items<'a> = &'a mut dyn Iterator<Item = usize>;
    type Results<'a> = Box<dyn Iterator<Item = Result<(), JoinError>> + 'a>;
    type Start = for<'a> fn(&ThreadPoolExecutor, Items<'a>, usize) -> Results<'a>;
    /// Slower than the caller, who therefore waits for most results.
    fn work(_: usize) {
        let began = Instant::now();
        while began.elapsed() < Duration::from_micros(10) {}
    }
    // Nothing runs until the window holds the whole input.
    let taking = |items: usize, wanted: usize, start: Start| {
        let (pool, mut fullest) = (paused(4 * items), 0);
        let mut input = (1..=items).inspect(|&item| {
            if item == items {
                fullest = live_bytes();
                pool.resume();
            }
        });
        let results = start(&pool, &mut input, items).take(wanted);
        assert_eq!(results.map(Result::unwrap).count(), wanted);
        fullest
    };
    let ordered: Start = |pool, items, n| Box::new(pool.map(items, work).window(n));
    let by_default = |items: usize, start: Start| {
        let (pool, mut input) = (one_thread(1024).build().unwrap(), 0..items);
        let results = start(&pool, &mut input, items);
        results.map(|result| result.map(|()| live_bytes()).unwrap()).max().unwrap()
    };
    let unordered: Start = |pool, items, _| Box::new(pool.map_unordered(items, work));
    let streamed: Start = |pool, items, _| {
        Box::new(stream::block_on(pool.map_unordered_async(stream::iter(items), work)))
    };
    let quick = |items: usize| {
        let pool = one_thread(1024).build().unwrap();
        let results = pool.map(0..items, |item| item).step_by(10_000);
        results.map(|result| result.map(|_| live_bytes()).unwrap()).max().unwrap()
    };
    table(
        "item",
        USUAL,
        &[
            ("`map`, all in one window", &|n| taking(n, n, ordered)),
            ("The same, dropped after one result", &|n| taking(n, 1, ordered)),
            ("`map_unordered`, with the default window", &|n| by_default(n, unordered)),
            ("The same as a stream", &|n| by_default(n, streamed)),
        ],
    ) & table("item", 1_000_000, &[("`map`, with items that share tasks", &quick)])
}
