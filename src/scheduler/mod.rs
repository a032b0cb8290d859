//! Decides where each task goes and which thread runs it. `README.md` gives the protocol.

mod admission;
mod backlog;
mod events;
mod hooks;
mod inspect;
mod lifecycle;
mod locked;
mod nested;
mod planned;
mod relay;
mod run;
mod seat;
mod shells;
mod sprint;
mod state;
mod threads;
mod timer;
mod waiters;
mod worker;

pub(crate) use admission::{Admission, Patience, Refusal};
pub(crate) use hooks::Hooks;
pub use hooks::WorkerThread;
pub(crate) use lifecycle::{Closed, Closing};
pub(crate) use state::Scheduler;
pub(crate) use waiters::Waiting;
