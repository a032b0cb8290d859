//! The executor's behaviour, through its public API.

mod admission;
mod async_callers;
mod blocking_queue;
mod building;
mod guarantees;
mod handles;
#[path = "../support/heap.rs"]
mod heap;
mod hooks;
mod jdk;
mod manual;
mod memory;
mod nesting;
#[path = "../support/own_process.rs"]
mod own_process;
mod policies;
mod resizing;
mod shutdown;
mod streams;
#[path = "../support/mod.rs"]
mod support;
mod traits;
