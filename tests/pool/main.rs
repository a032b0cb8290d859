//! The executor's behaviour, through its public API.

mod admission;
mod async_callers;
mod blocking_queue;
mod building;
mod guarantees;
mod handles;
mod hooks;
mod jdk;
mod nesting;
mod policies;
mod resizing;
mod shutdown;
#[path = "../support/mod.rs"]
mod support;

use crewpool::RejectionPolicy::{self, *};

const POLICIES: [RejectionPolicy; 5] = [Abort, CallerRuns, Discard, DiscardOldest, Block];
