//! Decides where each task goes and which thread runs it. `README.md` gives the protocol.
//!
//! Read `submit`, `worker` and `invariants` first. A file imports only from its own group and those
//! above it.

// Parts: each owns its fields, and none takes a lock or runs user code.
mod admission;
mod backlog;
mod counters;
mod current;
mod effects;
mod hooks;
mod idle;
mod inbox;
mod slots;
mod streak;
mod submitters;
mod timers;
mod waits;

// The parts as one whole, under the locks.
mod delays;
mod invariants;
mod lending;
mod locked;
mod sharing;

// The pool, and what threads do with it.
mod background;
mod blocking;
mod control;
mod deadlock;
mod driven;
mod events;
mod failures;
mod inspect;
mod repeats;
mod reserve;
pub(crate) mod resizing;
mod run;
pub(crate) mod sampling;
mod shared;
mod shutdown;
mod spawn;
mod state;
mod stateful;
mod submit;
mod worker;

pub(crate) use admission::WaitMode;
pub(crate) use blocking::wait_for_task;
pub(crate) use control::Upkeep;
pub(crate) use deadlock::break_deadlocks;
pub(crate) use driven::{catch_up_with_clock, start_next_task, unfinished_tasks};
pub(crate) use events::Closed;
pub(crate) use hooks::Hooks;
pub use hooks::WorkerThread;
pub(crate) use reserve::{
    Reserved, release, reserve, reserve_quickly, stop_reserving, submit_reserved,
};
pub(crate) use run::{report_failure, run_unstarted};
pub(crate) use shared::Scheduler;
pub(crate) use shutdown::{Closing, DrainLimit, await_termination, discard_unstarted};
pub(crate) use spawn::{leave_pool_at_exit, new_scheduler};
pub(crate) use submit::{Admission, submit, try_push, withdraw};
pub(crate) use submitters::{BlockedSubmit, Refusal, RefusalCause};
