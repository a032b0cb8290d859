//! How threads and futures wait.

mod handoff;
mod latch;
mod spin;

pub(crate) use handoff::{Handoff, off_thread};
pub(crate) use latch::{Latch, Wakeups, block_until};
pub(crate) use spin::{SpinFor, lock_with_backoff, may_spin, pause, spin_until};
