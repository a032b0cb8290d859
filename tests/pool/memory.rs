//! What tasks cost on the heap. Each test has a process to itself, since the count is global.

use std::hint::black_box;

use crewpool::{Priority, TaskBuilder, ThreadPoolExecutor};

use crate::heap::{allocations_in, live_bytes};
use crate::own_process::own_process;
use crate::support::*;

/// Keeping four bytes for each would pass the limit.
const MANY: usize = 30_000;
const LIMIT: isize = 100_000;

fn three_words(n: usize) -> impl FnOnce() + Send {
    let words = [n; 3];
    let task = move || _ = black_box(words);
    assert_eq!(size_of_val(&task), size_of::<[usize; 3]>());
    task
}

#[test]
fn executing_a_small_closure_does_not_allocate() {
    own_process(|| {
        let pool = sized(2, 2, 0).unbounded_queue().build().unwrap();
        let allocations = allocations_in(|| {
            (0..100_000).for_each(|n| pool.execute(three_words(n)).unwrap());
            (0..100_000).for_each(|n| pool.task().name("named").execute(three_words(n)).unwrap());
            eventually("all have run", || pool.stats().completed == 200_000);
        });
        let each = allocations as f64 / 200_000.0;
        println!("{each} allocations a task");
        assert!(each < 0.05);
    });
}

#[test]
fn a_refusal_allocates_at_most_once() {
    own_process(|| {
        let pool = sized(1, 1, 0).build().unwrap();
        let _held = hold(&pool);
        let batch = |_| {
            allocations_in(|| (0..100).for_each(|n| assert!(pool.execute(three_words(n)).is_err())))
        };
        // The monitor thread allocates during a few of the batches.
        let mut batches = Vec::from_iter((0..101).map(batch));
        batches.sort_unstable();
        println!("{} allocations for 100 refusals", batches[50]);
        assert!(batches[50] <= 100);
    });
}

#[test]
fn memory_follows_the_backlog() {
    own_process(|| {
        assert_unharmed(&sized(1, 1, 1).build().unwrap());
        let before = live_bytes();
        let growth = || live_bytes() - before;
        let pool = sized(1, 1, 1_000_000_000).build().unwrap();
        let held = hold(&pool);
        assert!(growth() < LIMIT, "capacity cost {} bytes", growth());

        (0..MANY).for_each(|n| pool.execute(three_words(n)).unwrap());
        (0..MANY).for_each(|n| pool.task().key(n).execute(three_words(n)).unwrap());
        assert!(growth() > 10 * LIMIT);
        drop(held);
        eventually("the burst's memory is given back", || growth() < LIMIT);
    });
}

#[test]
fn the_boxes_of_large_closures_are_given_back() {
    fn queue<const BYTES: usize>(pool: &ThreadPoolExecutor, tasks: usize) {
        let bytes = [0_u8; BYTES];
        (0..tasks).for_each(|_| pool.execute(move || _ = black_box(bytes)).unwrap());
    }
    own_process(|| {
        let pool = sized(1, 1, MANY).build().unwrap();
        let held = hold(&pool);
        let before = live_bytes();
        queue::<20_000>(&pool, 500);
        queue::<2_000>(&pool, 5_000);
        let (last, task) = Held::task();
        pool.execute(task).unwrap();
        drop(held);
        last.wait_until_started();
        // The queue's own buffer, and the few boxes that wait to be used again.
        assert!(live_bytes() - before < 20 * LIMIT, "{} bytes are kept", live_bytes() - before);
        eventually("those are given back too", || live_bytes() - before < LIMIT);
    });
}

#[test]
fn cancelled_tasks_leave_nothing_behind_while_every_worker_is_stuck() {
    own_process(|| {
        let options: [fn(TaskBuilder<'_>, usize) -> TaskBuilder<'_>; 5] = [
            |task, _| task,
            |task, _| task.priority(Priority::High),
            |task, _| task.start_deadline(PATIENCE * 10),
            |task, _| task.key("shared"),
            |task, n| task.key(n),
        ];
        let pool = sized(1, 1, 16).build().unwrap();
        let _held = hold(&pool);
        // What stays at the head keeps the gaps behind it from simply being popped.
        options.iter().for_each(|with| with(pool.task(), MANY).execute(|| ()).unwrap());
        let before = live_bytes();
        for with in options {
            (0..MANY).for_each(|n| assert!(with(pool.task(), n).submit(|| ()).unwrap().cancel()));
            assert!(live_bytes() - before < LIMIT, "grew by {} bytes", live_bytes() - before);
        }
    });
}

#[test]
fn pools_that_are_dropped_leave_nothing_behind() {
    own_process(|| {
        let cycle = |n: usize| {
            let pool = ThreadPoolExecutor::fixed(["a", "b", "c"][n % 3], 1, 1).unwrap();
            pool.task().name("named").execute(|| ()).unwrap();
        };
        (0..9).for_each(cycle);
        let before = live_bytes();
        (0..300).for_each(cycle);
        eventually("their memory is freed", || live_bytes() - before < 10_000);
    });
}
