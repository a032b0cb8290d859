//! Reads what Linux tells a process about itself. None of it needs privilege or stops a thread.

mod cpus;
mod descriptors;
mod files;
mod futex;
mod std_mutex;
mod threads;

pub(crate) use cpus::cpu_counters;
pub(crate) use descriptors::descriptor_name;
pub(crate) use files::current_thread;
pub(crate) use threads::{process_cpu, thread_clocks, thread_state};
