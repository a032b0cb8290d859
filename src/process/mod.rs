//! What concerns all the pools of a process: their upkeep, their sampling, and draining them when it exits.

mod exit;
mod monitor;
mod registry;
mod sampler;
mod sizer;

use std::sync::Arc;

pub(crate) use monitor::ensure_monitor;

use crate::scheduler::Scheduler;

/// Has a new pool kept up, and drained at exit.
pub(crate) fn register(pool: &Arc<Scheduler>) {
    // A model's pools live on the checker's threads, which the process's own cannot touch.
    if !cfg!(crewpool_model) {
        registry::add(pool);
        ensure_monitor();
        exit::ensure_handler();
    }
}

/// Makes `is_cancelled` true in every task of every pool.
#[cfg(feature = "config")]
pub(crate) fn ask_all_tasks_to_stop() {
    registry::pools().iter().for_each(|pool| pool.ask_tasks_to_stop());
}
