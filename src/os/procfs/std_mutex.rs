//! Tells a wait for `std`'s `Mutex` by the place in the code from which it called the kernel.
//!
//! A condition variable waits on its count of notifications. While that is 2, the system call is the
//! same as that of a contended mutex.

use std::sync::{Mutex, Once, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use super::files::{current_thread, peek, thread_file};

/// Here libc's `syscall` has no stack frame, so the stack pointer points to its return address.
const CAN_TELL: bool = cfg!(all(target_arch = "x86_64", target_env = "gnu"));
const MAX_LOOKS: usize = 1_000;

static MUTEX_CALLER: OnceLock<usize> = OnceLock::new();

/// False if that is not known. The first call starts to find out, and does not wait for the answer.
pub(super) fn is_other_caller(syscall_line: &str) -> bool {
    static SEARCH: Once = Once::new();
    if CAN_TELL {
        SEARCH.call_once(|| drop(probe_thread().spawn(find_mutex_caller)));
    }
    MUTEX_CALLER.get().is_some_and(|&mutex| caller(syscall_line).is_some_and(|it| it != mutex))
}

fn probe_thread() -> thread::Builder {
    thread::Builder::new().name("crewpool-probe".into())
}

/// The line ends with the stack pointer and the program counter.
fn caller(syscall_line: &str) -> Option<usize> {
    let stack = syscall_line.rsplit(' ').nth(1)?.strip_prefix("0x")?;
    peek(usize::from_str_radix(stack, 16).ok()?).map(usize::from_ne_bytes)
}

/// Has a thread wait for a mutex, and looks at it.
fn find_mutex_caller() -> Option<()> {
    static LOCK: Mutex<()> = Mutex::new(());
    let (_held, (sender, receiver)) = (LOCK.lock(), mpsc::channel());
    let wait = move || sender.send(current_thread()).map(|()| drop(LOCK.lock()));
    probe_thread().spawn(wait).ok()?;
    let waiter = receiver.recv().ok()??;
    let waiting = format!("{} {:#x} ", libc::SYS_futex, std::ptr::from_ref(&LOCK).addr());
    let found = (0..MAX_LOOKS).find_map(|_| {
        thread::sleep(Duration::from_millis(1));
        thread_file(waiter, "syscall", |line| caller(line.strip_prefix(&waiting)?))
    });
    MUTEX_CALLER.set(found?).ok()
}
