//! What one thread is doing, and how much CPU it has had.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use super::files::{peek, thread_file};
use super::futex;
use crate::os::readings::{Clocks, ThreadId, ThreadState};

const WAITING_FOR_IO: ThreadState = ThreadState::OtherIo("waiting for I/O");

pub(crate) fn thread_clocks(thread: ThreadId) -> Option<Clocks> {
    thread_file(thread, "schedstat", |line| {
        let mut fields = line.split(' ').map(|field| field.parse().ok());
        Some(Clocks { cpu: fields.next()??, cpu_wait: fields.next()??, slices: fields.next()?? })
    })
}

/// The CPU time of all the process's threads.
pub(crate) fn process_cpu() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

/// A process that has changed its user may not read `syscall`. `wchan` then tells the kind of wait.
pub(crate) fn thread_state(thread: ThreadId) -> ThreadState {
    thread_file(thread, "syscall", parse_syscall)
        .or_else(|| thread_file(thread, "wchan", parse_wchan))
        .unwrap_or(ThreadState::Unknown)
}

/// The line has the call's number, and then its arguments in hexadecimal.
fn parse_syscall(line: &str) -> Option<ThreadState> {
    let mut fields = line.split(' ');
    let number = match fields.next()? {
        "running" => return Some(ThreadState::Running),
        "-1" => return Some(ThreadState::OtherIo("waiting for a page of memory")),
        number => number.parse().ok()?,
    };
    let mut argument = || usize::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok();
    classify(number, [argument()?, argument()?, argument()?, argument()?], line)
}

/// `None` for a call that is not listed. Each architecture has its own set.
fn classify(number: libc::c_long, arguments: [usize; 4], line: &str) -> Option<ThreadState> {
    use libc::*;
    let [first, second, third, fourth] = arguments;
    let on_descriptor = |words| ThreadState::Descriptor(words, first as i32);
    #[allow(non_upper_case_globals, reason = "the names are libc's")]
    Some(match number {
        SYS_read | SYS_readv | SYS_pread64 | SYS_recvfrom | SYS_recvmsg => {
            on_descriptor("reading from")
        }
        SYS_write | SYS_writev | SYS_pwrite64 | SYS_sendto | SYS_sendmsg => {
            on_descriptor("writing to")
        }
        SYS_connect => on_descriptor("connecting to"),
        SYS_accept4 => on_descriptor("accepting on"),
        SYS_fsync | SYS_fdatasync => on_descriptor("syncing"),
        SYS_flock => ThreadState::Lock(None),
        SYS_waitid => ThreadState::OtherIo("waiting for a child process"),
        #[cfg(target_pointer_width = "64")]
        SYS_wait4 => ThreadState::OtherIo("waiting for a child process"),
        #[cfg(target_pointer_width = "64")]
        SYS_fcntl => ThreadState::Lock(None),
        #[cfg(target_pointer_width = "64")]
        SYS_futex => futex::classify(first, second as i32, third as u32, fourth != 0, line),
        #[cfg(target_pointer_width = "64")]
        SYS_nanosleep | SYS_clock_nanosleep => ThreadState::Sleeping,
        #[cfg(target_pointer_width = "64")]
        SYS_ppoll => polled(first, second),
        #[cfg(target_arch = "x86_64")]
        SYS_poll => polled(first, second),
        _ => return None,
    })
}

/// Clients such as libpq and curl poll their one socket before they read it.
fn polled(list: usize, count: usize) -> ThreadState {
    match count {
        0 => ThreadState::Sleeping,
        1 => peek(list).map_or(WAITING_FOR_IO, |descriptor| {
            ThreadState::Descriptor("waiting on", i32::from_ne_bytes(descriptor))
        }),
        _ => WAITING_FOR_IO,
    }
}

/// The line is the name of the kernel's function in which the thread waits, or 0.
fn parse_wchan(function: &str) -> Option<ThreadState> {
    let has = |part| function.contains(part);
    match function {
        _ if function == "0" || has("futex") => None,
        _ if has("nanosleep") => Some(ThreadState::Sleeping),
        _ if has("rwsem") || has("mutex") => Some(ThreadState::Lock(None)),
        _ => Some(WAITING_FOR_IO),
    }
}
