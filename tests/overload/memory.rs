//! These features cost memory only while a task uses them.

use crewpool::Priority::High;
use crewpool::ThreadPoolExecutor;

use crate::heap::live_bytes;
use crate::own_process::own_process;
use crate::support::*;
use crate::{DISTANT, hold_as, keyed};

/// Keeping eight bytes for each would pass the limit.
const MANY: usize = 20_000;
const LIMIT: isize = 100_000;

#[track_caller]
fn assert_heap_returns_to(before: isize) {
    eventually("the memory is given back", || live_bytes() - before < LIMIT);
}

#[test]
fn an_idle_key_holds_no_memory() {
    own_process(|| {
        let pool = ThreadPoolExecutor::fixed("test", 2, MANY).unwrap();
        let before = live_bytes();
        pool.pause();
        (0..MANY).for_each(|task| pool.task().key(task / 2).execute(|| ()).unwrap());
        assert_eq!(pool.stats().active_keys, MANY / 2);
        pool.resume();
        eventually("all have run", || pool.stats().completed == MANY as u64);
        assert_eq!(pool.stats().active_keys, 0);
        assert_heap_returns_to(before);
    });
}

#[test]
fn cancelled_tasks_leave_no_deadline_or_turn_behind() {
    own_process(|| {
        let pool = sized(1, 1, 4).build().unwrap();
        let _held = hold_as(keyed(&pool, "a"));
        keyed(&pool, "a").execute(|| ()).unwrap();
        let before = live_bytes();
        for _ in 0..MANY {
            let options = keyed(&pool, "a").priority(High).start_deadline(DISTANT);
            assert!(options.submit(|| ()).unwrap().cancel());
        }
        assert_heap_returns_to(before);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn only_a_pool_with_deadlines_has_a_timer_thread_and_it_leaves_with_the_pool() {
    own_process(|| {
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let pool = sized(1, 1, 4).build().unwrap();
        let before = threads();
        let held = hold(&pool);
        keyed(&pool, "a").priority(High).execute(|| ()).unwrap();
        assert_eq!(threads(), before + 1);
        pool.task().start_deadline(DISTANT).execute(|| ()).unwrap();
        assert_eq!(threads(), before + 2);
        drop((held, pool));
        eventually("both threads exit", || threads() == before);
    });
}
