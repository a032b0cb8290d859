//! What a running task can find out about itself: whether to stop, and whether it is late.

use std::cell::RefCell;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::constraints::Deadline;
use super::promise::{CANCELLED, Promised};
use crate::sync::thread_local;
use crate::time::{ManualClock, TimeLimit, nanos, now};
use crate::wait::{Latch, block_until};

/// A flag of a pool's stop signal: it is shut down, so its test is no longer moving the clock.
pub(crate) const CLOCK_STOPPED: u8 = 8;

#[derive(Clone, Default)]
struct Scope {
    /// Has `CANCELLED` once the whole pool is told to stop.
    pool: Option<Arc<Latch>>,
    /// That of a pool that a test drives.
    clock: Option<Arc<ManualClock>>,
    promise: Option<Arc<dyn Promised>>,
    deadline: Option<Deadline>,
}

impl Scope {
    fn latches(&self) -> impl Iterator<Item = &Latch> {
        self.pool.as_deref().into_iter().chain(self.promise.as_deref().map(Promised::latch))
    }

    fn is_cancelled(&self) -> bool {
        self.latches().any(|latch| latch.is_set(CANCELLED))
    }

    /// `until` is when `done` comes true on a test's clock, if that is what it waits for.
    fn block(
        &self,
        latches: &[&Latch],
        limit: TimeLimit,
        until: Option<u64>,
        done: impl Fn() -> bool,
    ) -> Result<bool, Cancelled> {
        let latches: SmallVec<[&Latch; 4]> =
            self.latches().chain(latches.iter().copied()).collect();
        let is_over = || done() || self.is_cancelled();
        match self.clock.as_ref().filter(|_| limit == TimeLimit::NONE) {
            Some(clock) => {
                clock.wait(until, is_over, |is_over| _ = block_until(&latches, limit, is_over))
            }
            None => _ = block_until(&latches, limit, is_over),
        }
        match done() {
            false if self.is_cancelled() => Err(Cancelled),
            done => Ok(done),
        }
    }
}

thread_local! {
    static SCOPE: RefCell<Scope> =
        const { RefCell::new(Scope { pool: None, clock: None, promise: None, deadline: None }) };
}

/// A thread-local's destructor may run after ours, and is then in no task.
#[inline]
fn with_scope<R: Default>(visit: impl FnOnce(&mut Scope) -> R) -> R {
    SCOPE.try_with(|scope| visit(&mut scope.borrow_mut())).unwrap_or_default()
}

/// Ties this thread to a pool's stop signal until dropped. A worker does it once, not per task.
pub(crate) struct PoolScope(Option<Arc<Latch>>, Option<Arc<ManualClock>>);

impl PoolScope {
    pub fn enter(stop: Option<Arc<Latch>>, clock: Option<Arc<ManualClock>>) -> Self {
        let mut scope = Self(stop, clock);
        scope.swap();
        scope
    }

    fn swap(&mut self) {
        with_scope(|scope| {
            std::mem::swap(&mut scope.pool, &mut self.0);
            std::mem::swap(&mut scope.clock, &mut self.1);
        });
    }
}

impl Drop for PoolScope {
    fn drop(&mut self) {
        self.swap();
    }
}

/// Ties this thread to one task's handle and deadline. No task unwinds, so `leave` is always reached.
#[must_use]
pub(crate) struct TaskScope(Option<Arc<dyn Promised>>, Option<Deadline>);

impl TaskScope {
    #[inline]
    pub fn enter(mut promise: Option<Arc<dyn Promised>>, deadline: Option<Deadline>) -> Self {
        // Unlike `swap`, `replace` keeps both values in registers.
        let deadline = with_scope(|scope| {
            promise = std::mem::replace(&mut scope.promise, promise.take());
            std::mem::replace(&mut scope.deadline, deadline)
        });
        Self(promise, deadline)
    }

    /// Gives the task's promise back.
    #[inline]
    pub fn leave(self) -> Option<Arc<dyn Promised>> {
        Self::enter(self.0, self.1).0
    }
}

/// The current task was asked to stop while it waited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cancelled;

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task was asked to stop")
    }
}

impl std::error::Error for Cancelled {}

/// Whether the current task has been asked to stop, by its handle or by its pool's shutdown.
///
/// Rust cannot interrupt a thread, so a long task checks this between steps. Outside a task it is
/// false.
///
/// ```
/// let pool = crewpool::ThreadPoolExecutor::builder("index").build()?;
/// let handle = pool.submit(|| while !crewpool::is_cancelled() { /* one step */ })?;
/// handle.cancel();
/// assert!(handle.wait_timeout(std::time::Duration::from_secs(60)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn is_cancelled() -> bool {
    with_scope(|scope| scope.is_cancelled())
}

/// Whether this thread is running a task, or a hook, of any pool.
pub(crate) fn is_in_task() -> bool {
    with_scope(|scope| scope.pool.is_some())
}

/// The current task's request to stop, as a value that other threads can check.
///
/// [`is_cancelled`] is false on a thread that helps a task, such as one of rayon's. Pass it this.
/// A token taken outside a task is never cancelled.
///
/// ```
/// let pool = crewpool::ThreadPoolExecutor::builder("index").build()?;
/// let handle = pool.submit(|| {
///     let token = crewpool::cancel_token();
///     std::thread::spawn(move || while !token.is_cancelled() { /* one step */ }).join()
/// })?;
/// handle.cancel();
/// assert!(handle.wait_timeout(std::time::Duration::from_secs(60)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub fn cancel_token() -> CancelToken {
    CancelToken(with_scope(|scope| scope.clone()))
}

/// Tells any thread whether one task has been asked to stop. See [`cancel_token`].
#[derive(Clone)]
pub struct CancelToken(Scope);

// It only reads flags that are set once.
impl UnwindSafe for CancelToken {}
impl RefUnwindSafe for CancelToken {}

impl CancelToken {
    /// Whether the task has been asked to stop, by its handle or by its pool's shutdown.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelToken").field("is_cancelled", &self.is_cancelled()).finish()
    }
}

/// Whether the current task has a start deadline and that moment has now passed.
pub fn is_past_deadline() -> bool {
    with_scope(|scope| {
        let now = || scope.clock.as_deref().map_or_else(now, ManualClock::now);
        scope.deadline.is_some_and(|deadline| now() >= deadline.moment())
    })
}

/// Sleeps like [`std::thread::sleep`], but wakes when the current task is asked to stop.
///
/// ```
/// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
/// let (send, started) = std::sync::mpsc::channel();
/// let handle = pool.submit(move || {
///     send.send(()).unwrap();
///     crewpool::sleep(std::time::Duration::from_secs(3600))
/// })?;
/// started.recv()?;
/// handle.cancel();
/// assert!(handle.join()?.is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// [`Cancelled`], if the task is asked to stop before or during the sleep.
pub fn sleep(duration: Duration) -> Result<(), Cancelled> {
    let scope = with_scope(|scope| scope.clone());
    let (Some(clock), Some(pool)) = (&scope.clock, &scope.pool) else {
        return scope.block(&[], TimeLimit::after(duration), None, || false).map(drop);
    };
    let until = clock.now().saturating_add(nanos(duration));
    let is_over = || !scope.is_cancelled() && (clock.now() >= until || pool.is_set(CLOCK_STOPPED));
    scope.block(&[], TimeLimit::NONE, Some(until), is_over).map(drop)
}

/// `block_until` that cancellation cuts short.
pub(crate) fn block_unless_cancelled(
    latches: &[&Latch],
    limit: TimeLimit,
    done: impl Fn() -> bool,
) -> Result<bool, Cancelled> {
    with_scope(|scope| scope.clone()).block(latches, limit, None, done)
}
