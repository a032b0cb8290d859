//! Small reads from `/proc`.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;

use crate::os::readings::ThreadId;

pub(crate) fn current_thread() -> Option<ThreadId> {
    Some(rustix::thread::gettid().as_raw_nonzero().get())
}

/// Parses a one-line file about a thread. It takes half the system calls of `fs::read_to_string`.
pub(super) fn thread_file<T>(
    thread: ThreadId,
    name: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Option<T> {
    let mut line = [0; 256];
    let mut file = File::open(format!("/proc/self/task/{thread}/{name}")).ok()?;
    let length = file.read(&mut line).ok()?;
    parse(str::from_utf8(&line[..length]).ok()?.trim_end())
}

/// A copy of some of the process's own memory. The kernel refuses an address that is not mapped.
pub(super) fn peek<const N: usize>(address: usize) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, address as u64).ok()?;
    Some(bytes)
}
