//! An ordinary program meets no abort, lost work, wrong result or hang.
//!
//! Those are the ways in which these tests fail, so most run in a process of their own.

mod cancellation;
mod child;
mod cycles;
mod endings;
mod exit;
mod exit_cleanup;
mod fixtures;
#[path = "../support/heap.rs"]
mod heap;
mod keys;
mod layers;
mod logs;
mod messages;
mod nesting;
#[path = "../support/own_process.rs"]
mod own_process;
mod slow_code;
mod span_chains;
#[path = "../support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
mod threads;
mod unseen_work;
