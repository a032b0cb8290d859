//! Pools and queues work as usual when the CPU's counter steps back, or differs between cores.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::clock::faulty_counter::set_skew;
use crate::{BlockingQueue, ExecutorBuilder, JoinErrorKind, ThreadPoolExecutor};

const STEP_BACK: i64 = -3_000_000_000;
const LAG: i64 = -1_600_000_000;
/// The skews of a submitter and a worker, when one of the two lags.
const ONE_LAGS: [(i64, i64); 2] = [(LAG, 0), (0, LAG)];
const SHORT: Duration = Duration::from_millis(10);
/// Less than either fault, and more than a busy machine adds to a wait.
const LONG: Duration = Duration::from_millis(1_500);
const PATIENCE: Duration = Duration::from_secs(60);

fn one_worker(skew: i64) -> ExecutorBuilder {
    let pool = ThreadPoolExecutor::builder("clocks").max_threads(1).prestart(true);
    pool.await_termination_timeout(PATIENCE).on_thread_start(move || set_skew(skew))
}

/// Holds the worker until the result is dropped.
fn hold(pool: &ThreadPoolExecutor) -> mpsc::Sender<()> {
    let ((release, released), (start, started)) = (mpsc::channel(), mpsc::channel());
    let task = move || {
        start.send(()).unwrap();
        _ = released.recv();
    };
    pool.task().start_deadline(PATIENCE).execute(task).unwrap();
    started.recv_timeout(PATIENCE).unwrap();
    release
}

#[track_caller]
fn assert_ends_on_time(wait: impl FnOnce()) {
    let began = Instant::now();
    wait();
    let took = began.elapsed();
    assert!((SHORT..LONG).contains(&took), "a wait of {SHORT:?} took {took:?}");
}

#[test]
fn a_timed_wait_ends_on_time_after_the_counter_steps_back() {
    let (queue, pool) = (BlockingQueue::new(8), one_worker(0).queue_capacity(1).build().unwrap());
    let _held = hold(&pool);
    let queued = pool.submit(|| ()).unwrap();
    (0..4).for_each(|item| queue.put(item).unwrap());
    (0..4).for_each(|item| assert_eq!(queue.take().unwrap(), item));

    set_skew(STEP_BACK);
    assert_ends_on_time(|| assert!(queue.take_timeout(SHORT).is_err()));
    set_skew(2 * STEP_BACK);
    assert_ends_on_time(|| assert!(!queued.wait_timeout(SHORT)));
    set_skew(3 * STEP_BACK);
    assert_ends_on_time(|| assert!(pool.execute_timeout(|| (), SHORT).is_err()));
    set_skew(4 * STEP_BACK);
    assert_ends_on_time(|| crate::sleep(SHORT).unwrap());
}

#[test]
fn a_healthy_task_does_not_expire_when_one_counter_lags() {
    for (submitter, worker) in ONE_LAGS {
        let pool = one_worker(worker).start_deadline(LONG).build().unwrap();
        set_skew(submitter);
        for _ in 0..100 {
            let is_late = pool.submit(crate::is_past_deadline).unwrap().join();
            assert_eq!(is_late.map_err(|error| error.kind()), Ok(false), "{submitter}, {worker}");
        }
    }
}

#[test]
fn a_late_task_expires_on_time_when_its_submitters_counter_is_ahead() {
    let pool = one_worker(0).build().unwrap();
    let _held = hold(&pool);
    set_skew(-STEP_BACK);
    assert_ends_on_time(|| {
        let late = pool.task().start_deadline(SHORT).submit(|| ()).unwrap();
        assert!(late.wait_timeout(PATIENCE));
        assert_eq!(late.join().unwrap_err().kind(), JoinErrorKind::Expired);
    });
}

#[test]
fn tasks_keep_their_order_and_their_deadlines_however_the_counter_jumps() {
    let (pool, (ran, order)) = (one_worker(0).build().unwrap(), mpsc::channel());
    let held = hold(&pool);
    for (number, skew) in [0, STEP_BACK, LAG].into_iter().cycle().take(60).enumerate() {
        set_skew(skew);
        let task = match number % 4 {
            0 => pool.task().key("account"),
            1 => pool.task().start_deadline(LONG),
            _ => pool.task(),
        };
        let ran = ran.clone();
        task.execute(move || ran.send(number).unwrap()).unwrap();
    }
    set_skew(0);
    drop(held);
    assert!(pool.close().terminated);
    let order = Vec::from_iter(order.try_iter());
    assert_eq!(order, Vec::from_iter(0..60));
}

#[test]
fn ages_and_timings_are_true_when_one_counter_lags() {
    for (submitter, worker) in ONE_LAGS {
        let (began, pool) = (Instant::now(), one_worker(worker).build().unwrap());
        pool.submit(|| ()).unwrap().join().unwrap();
        set_skew(submitter);
        let held = hold(&pool);
        pool.execute(|| ()).unwrap();
        std::thread::sleep(SHORT);
        let (stats, age) = (pool.stats(), pool.running_tasks()[0].age);
        // A timestamp may be a little off, so half of the sleep is the lower bound.
        let possible = SHORT / 2..began.elapsed();
        for time in [stats.oldest_queued, stats.longest_running, age] {
            assert!(possible.contains(&time), "{time:?} is not in {possible:?}");
        }
        drop(held);
        set_skew(0);
    }
}

#[test]
fn a_task_during_which_the_counter_jumps_is_timed_truly() {
    for skew in [STEP_BACK, -STEP_BACK] {
        let (began, name) = (Instant::now(), format!("jump{skew}"));
        let pool = ThreadPoolExecutor::builder(&name).max_threads(1).build().unwrap();
        let jump = move || {
            set_skew(skew);
            std::thread::sleep(SHORT);
        };
        pool.submit(jump).unwrap().join().unwrap();
        let possible = SHORT / 2..began.elapsed();
        let metrics = crate::render_metrics();
        let is_sum =
            |line: &&str| line.starts_with("executor_run_seconds_sum") && line.contains(&name);
        let seconds = metrics.lines().filter(is_sum).map(|line| line.rsplit(' ').next().unwrap());
        let ran = Duration::from_secs_f64(seconds.map(|it| it.parse::<f64>().unwrap()).sum());
        assert!(possible.contains(&ran), "{ran:?} is not in {possible:?}");
    }
}
