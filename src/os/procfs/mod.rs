//! Reads what Linux tells a process about itself. None of it needs privilege or stops a thread.

mod cpus;
mod descriptors;
mod files;
mod futex;
mod threads;

pub(crate) use cpus::cpu_counters;
pub(crate) use descriptors::descriptor_name;
pub(crate) use threads::{current_thread, process_cpu, thread_clocks, thread_state};
