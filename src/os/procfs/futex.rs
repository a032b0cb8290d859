//! Tells a wait for a lock from the other waits on a futex: channels, condition variables and joins.
//!
//! The kernel does not know the difference. Each kind shows in the value that the thread expects,
//! or in the words beside the futex. `tests/diagnosis/waits.rs` checks each against the real thing.

use super::files::peek;
use super::std_mutex::is_other_caller;
use crate::os::readings::ThreadState;

const WORD: usize = size_of::<usize>();

/// What the mutexes of `std` and of glibc hold while a thread waits for them.
const MUTEX_CONTENDED: u32 = 2;
/// What `thread::park` waits on, and so most channels and `block_on`s.
const PARKED: u32 = u32::MAX;
/// What every wait of `parking_lot` waits on.
const PARKING_LOT_PARKED: u32 = 1;

// The state of `std`'s `RwLock`.
const READERS_WAITING: u32 = 1 << 30;
const WRITERS_WAITING: u32 = 1 << 31;
const WRITE_LOCKED: u32 = READERS_WAITING - 1;

/// `line` is the whole of the thread's `syscall` file.
pub(super) fn classify(
    address: usize,
    operation: i32,
    value: u32,
    is_timed: bool,
    line: &str,
) -> ThreadState {
    let command = operation & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME);
    let lock = match (command, value) {
        (libc::FUTEX_LOCK_PI, _) => Some(address),
        (libc::FUTEX_WAIT, PARKING_LOT_PARKED) => parking_lot_lock(address),
        // No lock of `std` has a time limit.
        _ if is_timed => None,
        (_, PARKED) => None,
        (libc::FUTEX_WAIT_BITSET, MUTEX_CONTENDED) => {
            rwlock_of_writer(address).or_else(|| (!is_other_caller(line)).then_some(address))
        }
        (_, MUTEX_CONTENDED) => Some(address),
        _ if is_held_rwlock(value, READERS_WAITING) => Some(address),
        (libc::FUTEX_WAIT_BITSET, _) => rwlock_of_writer(address),
        _ => None,
    };
    lock.map_or(ThreadState::Parked { is_timed }, |lock| ThreadState::Lock(Some(lock)))
}

fn is_held_rwlock(state: u32, waiting: u32) -> bool {
    state & waiting != 0 && matches!(state & WRITE_LOCKED, 1..=0xffff | WRITE_LOCKED)
}

/// A writer waits on a counter, as a condition variable does. The lock's state lies just before it.
fn rwlock_of_writer(counter: usize) -> Option<usize> {
    let lock = counter.checked_sub(size_of::<u32>())?;
    is_held_rwlock(u32::from_ne_bytes(peek(lock)?), WRITERS_WAITING).then_some(lock)
}

/// Each thread waits on a futex of its own. The four words before it begin with the address of what
/// it waits for, and end with a token that only an `RwLock` sets.
fn parking_lot_lock(futex: usize) -> Option<usize> {
    let bytes = peek::<{ 4 * WORD }>(futex.checked_sub(4 * WORD)?)?;
    let words = bytes.as_chunks::<WORD>().0;
    let (key, token) = (usize::from_ne_bytes(words[0]), usize::from_ne_bytes(words[3]));
    match (token, peek(key)?) {
        // A writer that waits for readers to leave adds one to the address.
        (8 | 16 | 20, _) => Some(key & !1),
        // A `Mutex` is one byte, here with its bit for waiters. A `Condvar` holds a pointer.
        (0, [2 | 3]) => Some(key),
        _ => None,
    }
}
