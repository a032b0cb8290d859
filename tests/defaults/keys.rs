//! Equal numbers are one key, and a key's order does not bury an urgent task.

use std::hash::Hash;

use crewpool::Priority::{self, High, Low, Normal};

use crate::support::*;

/// How many keys a pool sees in these two.
fn distinct(first: impl Hash, second: impl Hash) -> usize {
    let pool = sized(2, 2, 8).build().unwrap();
    pool.pause();
    pool.task().key(first).execute(|| ()).unwrap();
    pool.task().key(second).execute(|| ()).unwrap();
    pool.stats().active_keys
}

#[test]
fn tasks_with_one_number_in_two_widths_run_one_at_a_time() {
    let _guard = fail_if_hung();
    let pool = sized(2, 2, 8).build().unwrap();
    let (held, first) = Held::task();
    pool.task().key(17_u32).execute(first).unwrap();
    held.wait_until_started();
    let second = pool.task().key(17_u64).submit(|| ()).unwrap();
    assert_eq!(pool.stats().queued_behind_key, 1);
    drop(held);
    second.join().unwrap();
}

#[test]
fn integers_of_every_width_are_equal_by_value() {
    let _guard = fail_if_hung();
    macro_rules! assert_one_key {
        ($value:literal: $($width:ty)*) => {$(
            let narrow: $width = $value;
            assert_eq!(distinct(narrow, $value as i64), 1, "{narrow} as {}", stringify!($width));
        )*};
    }
    assert_one_key!(17: u8 u16 u32 u64 u128 usize i8 i16 i32 i128 isize);
    assert_one_key!(-17: i8 i16 i32 i128 isize);
    assert_eq!(distinct(u64::MAX, i128::from(u64::MAX)), 1);
    assert_eq!(distinct(("user", 17_u32), ("user", 17_u64)), 1);
    assert_eq!(distinct(Some(17_u8), Some(17_i64)), 1);
}

#[test]
fn integers_with_equal_bits_and_different_values_are_two_keys() {
    let _guard = fail_if_hung();
    assert_eq!(distinct(-1_i8, u8::MAX), 2);
    assert_eq!(distinct(-1_i64, u64::MAX), 2);
    assert_eq!(distinct(-1_i128, u128::MAX), 2);
    assert_eq!(distinct(17_u64, (1_u128 << 64) + 17), 2);
}

/// The order in which one worker runs these tasks. Those whose name starts with `key` share one.
fn order(is_key_running: bool, tasks: &[(&'static str, Priority)]) -> Vec<&'static str> {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 16).build().unwrap(), Log::new());
    let task = |is_keyed| if is_keyed { pool.task().key(1) } else { pool.task() };
    let (held, first) = Held::task();
    task(is_key_running).execute(first).unwrap();
    held.wait_until_started();
    for &(name, priority) in tasks {
        task(name.starts_with("key")).priority(priority).execute(log.task(name)).unwrap();
    }
    drop(held);
    pool.close();
    log.entries()
}

#[test]
fn a_task_inherits_the_priority_of_one_that_waits_behind_it() {
    let tasks = [("a", Normal), ("key 1", Low), ("b", Normal), ("key 2", High)];
    assert_eq!(order(false, &tasks), ["key 1", "key 2", "a", "b"]);
}

#[test]
fn it_inherits_when_it_becomes_the_next_of_its_key() {
    let tasks = [("a", Normal), ("key 1", Low), ("b", Normal), ("key 2", High)];
    assert_eq!(order(true, &tasks), ["key 1", "key 2", "a", "b"]);
}

#[test]
fn the_highest_priority_reaches_every_task_ahead_and_none_behind() {
    let tasks = [("a", Normal), ("key 1", Low), ("key 2", Normal), ("key 3", High), ("key 4", Low)];
    assert_eq!(order(false, &tasks), ["key 1", "key 2", "key 3", "a", "key 4"]);
}

#[test]
fn normal_priority_is_inherited_too() {
    let tasks = [("a", Low), ("key 1", Low), ("key 2", Normal), ("b", High)];
    assert_eq!(order(false, &tasks), ["b", "key 1", "key 2", "a"]);
}
