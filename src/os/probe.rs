//! Systems that do not tell a process what its threads are doing.

use std::thread::available_parallelism;
use std::time::Duration;

use super::readings::{Clocks, CpuCounters, ThreadId, ThreadState};

pub(crate) fn current_thread() -> Option<ThreadId> {
    None
}

pub(crate) fn thread_clocks(_thread: ThreadId) -> Option<Clocks> {
    None
}

pub(crate) fn process_cpu() -> Duration {
    Duration::ZERO
}

pub(crate) fn thread_state(_thread: ThreadId) -> ThreadState {
    ThreadState::Unknown
}

pub(crate) fn descriptor_name(descriptor: i32, _is_urgent: bool) -> String {
    format!("descriptor {descriptor}")
}

pub(crate) fn cpu_counters() -> CpuCounters {
    let cpus = available_parallelism().map_or(1, usize::from);
    CpuCounters { cpus, cores: cpus as f64, ..CpuCounters::default() }
}
