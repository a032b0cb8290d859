//! How threads and futures wait. Both go through a `Waker`, so each wait has one protocol.

mod handoff;
mod latch;
mod limit;
mod spin;

pub(crate) use handoff::{Handoff, off_thread};
pub(crate) use latch::{Latch, Wakeups, block_until};
pub(crate) use limit::Limit;
pub(crate) use spin::{SpinFor, lock_in_runs, pause_until, skips_spin, spin_until};
