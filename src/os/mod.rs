//! What the operating system gives a new thread, and what it tells about a running one.
//!
//! All that is particular to Linux is in `linux.rs` and `procfs`.

mod cores;
mod permit;
#[cfg_attr(all(target_os = "linux", not(crewpool_model)), path = "linux.rs")]
mod platform;
#[cfg_attr(all(target_os = "linux", not(crewpool_model)), path = "procfs/mod.rs")]
mod probe;
mod readings;
mod settings;

pub(crate) use cores::{cores, read_cpus};
pub(crate) use permit::ThreadPermit;
pub(crate) use probe::{current_thread, descriptor_name, process_cpu, thread_clocks, thread_state};
pub(crate) use readings::{Clocks, CpuCounters, ThreadId, ThreadState};
pub(crate) use settings::ThreadSettings;
