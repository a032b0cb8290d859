//! A program whose waits form no cycle finishes with no error, whatever its pools' settings.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crewpool::RejectionPolicy::{Block, CallerRuns};
use crewpool::{PoolConfig, Priority, TaskBuilder, TaskHandle, ThreadPoolExecutor};
use fastrand::Rng;

use crate::fixtures::FOREVER;
use crate::support::*;

const LEVELS: u32 = 4;
const CHILDREN: u32 = 2;
const ROOTS: usize = 6;

fn shuffle(config: &mut PoolConfig, mut random: Rng) {
    config.max_threads = random.usize(1..4);
    config.core_threads = random.usize(..=config.max_threads);
    config.queue_capacity = random.usize(..5).into();
    config.rejection_policy = if random.bool() { Block } else { CallerRuns };
    config.eager_growth = random.bool();
    config.fair_sharing = random.u8(..3) == 0;
    config.max_running_per_group = (random.u8(..3) == 0).then(|| random.usize(1..3));
    config.max_queued_per_key = (random.u8(..3) == 0).then(|| random.usize(..3));
    config.keep_alive = Duration::from_micros(random.u64(1..2_000));
    config.auto_size = random.u8(..3) == 0 && config.core_threads < config.max_threads;
}

fn choose_options(
    pool: &ThreadPoolExecutor,
    level: u32,
    has_keys: bool,
    mut random: Rng,
) -> TaskBuilder<'_> {
    let priority = random.choice([Priority::Low, Priority::Normal, Priority::High]).unwrap();
    let mut task = pool.task().priority(priority);
    if has_keys && random.bool() {
        task = task.key((level, random.bool()));
    }
    if random.u8(..3) == 0 {
        task = task.group(random.u8(..3));
    }
    if random.u8(..16) == 0 {
        task = task.delay(Duration::from_micros(random.u64(..300)));
    }
    if random.bool() {
        task = task.start_deadline(FOREVER);
    }
    task
}

/// Returns how many leaves ran. A task waits only on its own pool or a later one, and only for the
/// keys of a deeper level.
fn submit(
    pools: &Arc<[ThreadPoolExecutor]>,
    at: usize,
    level: u32,
    has_keys: bool,
    mut random: Rng,
) -> TaskHandle<Result<u32, &'static str>> {
    let options = random.fork();
    let task = move || choose_options(&pools[at], level, has_keys, options.clone());
    let (pools, form) = (pools.clone(), random.u8(..8));
    let mut work = move || {
        thread::sleep(Duration::from_micros(random.u64(..300)));
        if level == LEVELS {
            return Ok(1);
        }
        let child =
            |_| submit(&pools, random.usize(at..pools.len()), level + 1, has_keys, random.fork());
        let children = Vec::from_iter((0..CHILDREN).map(child));
        children.into_iter().map(|child| child.join().unwrap()).sum()
    };
    match form {
        0 => {
            let mut attempts = 0;
            let second_attempt = move || {
                attempts += 1;
                if attempts == 1 { Err("busy") } else { work() }
            };
            task().retry([Duration::from_micros(100)]).submit(second_attempt).unwrap()
        }
        1 if let Ok(permit) = task().try_reserve() => permit.submit(work),
        _ => task().submit(work).unwrap(),
    }
}

#[test]
fn waits_that_form_no_cycle_all_end_well() {
    let seeds = std::env::var("CREWPOOL_SEEDS").map_or(15, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let (_guard, mut random) = (fail_if_hung(), Rng::with_seed(seed));
        let (has_keys, pools) = (random.bool(), random.usize(1..4));
        let build = |_| {
            let mut config = PoolConfig::default();
            shuffle(&mut config, random.fork());
            ThreadPoolExecutor::builder("layer").config(config).build().unwrap()
        };
        let pools = Arc::from_iter((0..pools).map(build));
        thread::scope(|scope| {
            for _ in 0..ROOTS {
                let (pools, random) = (&pools, random.fork());
                scope.spawn(move || {
                    let leaves =
                        submit(pools, 0, 0, has_keys, random).join().map_err(|it| it.to_string());
                    assert_eq!(leaves, Ok(Ok(CHILDREN.pow(LEVELS))), "seed {seed}");
                });
            }
            for _ in 0..random.usize(..8) {
                let (pool, fixed) = (&pools[random.usize(..pools.len())], random.fork());
                pool.pause();
                pool.reconfigure(|config| shuffle(config, fixed.clone())).unwrap();
                pool.resume();
            }
        });
        pools.iter().for_each(assert_unharmed);
    }
}

#[test]
fn many_shallow_jobs_on_a_full_pool_never_reach_the_cap_on_a_chain() {
    fn count_leaves(pool: ThreadPoolExecutor, levels: u32) -> Option<u32> {
        if levels == 0 {
            return Some(1);
        }
        let child = |_| {
            let own = pool.clone();
            pool.submit(move || count_leaves(own, levels - 1)).ok()
        };
        [(); 2].map(child).into_iter().map(|child| child?.join().ok()?).sum()
    }
    let _guard = fail_if_hung();
    for (threads, queue, levels) in [(1, 1, 4), (4, 16, 3)] {
        let pool = ThreadPoolExecutor::fixed("test", threads, queue).unwrap();
        let jobs = (0..100).map(|_| from_task(&pool, move |pool| count_leaves(pool, levels)));
        let leaves = Vec::from_iter(jobs).into_iter().map(|job| job.join().unwrap());
        let failed = leaves.filter(|&leaves| leaves != Some(1 << levels)).count();
        assert_eq!(failed, 0, "jobs that failed with {threads} threads and {queue} slots");
    }
}

#[test]
fn a_task_on_its_caller_can_join_a_child_while_the_only_worker_waits_for_its_key() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 2).rejection_policy(CallerRuns).build().unwrap();
    let (held, own) = (hold(&pool), pool.clone());
    let filler = pool.submit(|| ()).unwrap();
    let waiter = from_task(&pool, |pool| pool.task().key(1).submit(|| ()).unwrap().join().is_ok());
    let on_caller = pool.task().key(1).submit(move || {
        drop((held, filler));
        eventually("the worker waits for the key", || own.stats().queued_behind_key == 1);
        own.submit(|| ()).unwrap().join().is_ok()
    });
    assert_eq!([on_caller.unwrap().join().unwrap(), waiter.join().unwrap()], [true; 2]);
}

#[test]
fn a_drop_returns_at_its_timeout_while_a_queued_tasks_destructor_blocks() {
    let pool = sized(1, 1, 1).await_termination_timeout(MOMENT).build().unwrap();
    let (_held, gate) = (hold(&pool), crate::fixtures::Gate::closed());
    pool.execute(OnDrop::new(gate.passing()).in_task()).unwrap();
    let dropper = thread::spawn(move || drop(pool));
    gate.until_waiting(1);
    eventually("the drop returns", || dropper.is_finished());
}
