//! What the current thread is doing for which pool.
//!
//! None of these thread-locals has a destructor, so all still answer while a thread's others are dropped.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use smallvec::SmallVec;

use super::slots::SlotIndex;
use crate::sync::thread_local;

/// Unique in the process, unlike an address.
pub(super) type PoolId = u64;

/// The longest chain of tasks that wait one on another, on spare threads or under `CallerRuns`.
pub(super) const MAX_DEPTH: u32 = 64;
/// Rust's default for a thread that it spawns.
const DEFAULT_STACK_BYTES: usize = 2 << 20;

thread_local! {
    /// The pool that this thread works for, and its slot while it has one.
    static WORKER: Cell<Option<(PoolId, Option<SlotIndex>)>> = const { Cell::new(None) };
    /// Other pools whose termination waits for what this thread is doing.
    static ON_BEHALF_OF: RefCell<ManuallyDrop<SmallVec<[PoolId; 4]>>> =
        RefCell::new(ManuallyDrop::new(SmallVec::new()));
    /// How many tasks wait above the one that this thread runs.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    /// Where the stack stood when the outermost `CallerRuns` task began.
    static STACK_MARK: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Makes this thread a worker of the pool until it exits. Returns what it was before.
pub(super) fn set_worker(
    worker: Option<(PoolId, Option<SlotIndex>)>,
) -> Option<(PoolId, Option<SlotIndex>)> {
    WORKER.with(|current| current.replace(worker))
}

pub(super) fn slot_in(pool: PoolId) -> Option<SlotIndex> {
    WORKER.with(Cell::get).filter(|&(id, _)| id == pool)?.1
}

/// Whether the pool's termination waits for this thread, which must then not wait for that.
pub(super) fn belongs_to(pool: PoolId) -> bool {
    WORKER.with(Cell::get).is_some_and(|(id, _)| id == pool)
        || ON_BEHALF_OF.with(|pools| pools.borrow().contains(&pool))
}

/// Whether some pool's task could be waiting for this thread.
pub(super) fn belongs_to_any() -> bool {
    WORKER.with(Cell::get).is_some() || ON_BEHALF_OF.with(|pools| !pools.borrow().is_empty())
}

/// Runs `work`, which must not unwind, as one that belongs to the pool.
pub(super) fn on_behalf_of<R>(pool: PoolId, work: impl FnOnce() -> R) -> R {
    ON_BEHALF_OF.with(|pools| pools.borrow_mut().push(pool));
    let result = work();
    ON_BEHALF_OF.with(|pools| {
        let mut pools = pools.borrow_mut();
        pools.pop();
        pools.shrink_to_fit();
    });
    result
}

pub(super) fn depth() -> u32 {
    DEPTH.with(Cell::get)
}

pub(super) fn set_depth(depth: u32) {
    DEPTH.with(|current| current.set(depth));
}

/// Whether one more task may run on top of this thread's. Those already there may use half the stack.
pub(super) fn may_nest(stack_size: Option<usize>) -> bool {
    let stack = stack_size.map_or(DEFAULT_STACK_BYTES, |size| size.min(DEFAULT_STACK_BYTES));
    let used = STACK_MARK.with(Cell::get).map_or(0, |mark| mark.abs_diff(stack_position()));
    depth() < MAX_DEPTH && used < stack / 2
}

/// Runs `task`, which must not unwind, one level deeper.
pub(super) fn nested<R>(task: impl FnOnce() -> R) -> R {
    let outer = STACK_MARK.with(|mark| mark.replace(mark.get().or(Some(stack_position()))));
    set_depth(depth() + 1);
    let result = task();
    set_depth(depth() - 1);
    STACK_MARK.with(|mark| mark.set(outer));
    result
}

#[inline(never)]
fn stack_position() -> usize {
    std::ptr::from_ref(std::hint::black_box(&std::hint::black_box(0_u8))).addr()
}
