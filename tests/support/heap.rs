//! Counts the test binary's heap.

#![allow(dead_code, reason = "each test binary uses a part of it")]

use std::alloc::System;

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// How many times the whole process allocated or reallocated while `work` ran.
pub fn allocations_in(work: impl FnOnce()) -> usize {
    let before = HEAP.stats();
    work();
    let change = HEAP.stats() - before;
    change.allocations + change.reallocations
}

pub fn live_bytes() -> isize {
    let stats = HEAP.stats();
    stats.bytes_allocated as isize - stats.bytes_deallocated as isize
}
