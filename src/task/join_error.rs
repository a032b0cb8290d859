//! Why a handle has no value to give.

use std::any::Any;
use std::fmt;

use parking_lot::Mutex;

use super::failure::TaskFailure;

/// The kinds of [`JoinError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum JoinErrorKind {
    /// The task panicked.
    Panicked,
    /// It was cancelled before it started.
    Cancelled,
    /// The pool was full, and its policy or handler dropped the task.
    Discarded,
    /// A newer task pushed it out of the queue.
    Evicted,
    /// It did not start by its deadline.
    Expired,
    /// The pool stopped before it started.
    ShutDown,
    /// A task joined another that could not finish first. That one stays in the pool, detached.
    WouldDeadlock,
    /// The joining task was asked to stop. The one that it joined stays in the pool, detached.
    Interrupted,
}

impl JoinErrorKind {
    /// The `outcome` of the task's span.
    pub(crate) fn outcome(self) -> &'static str {
        match self {
            Self::Panicked => "panicked",
            Self::Cancelled => "cancelled",
            Self::Discarded => "discarded",
            Self::Evicted => "evicted",
            Self::Expired => "expired",
            Self::ShutDown => "shutdown",
            Self::WouldDeadlock => "would_deadlock",
            Self::Interrupted => "interrupted",
        }
    }
}

/// Why a task gave no value.
///
/// ```
/// use crewpool::{JoinErrorKind, ThreadPoolExecutor};
///
/// let pool = ThreadPoolExecutor::builder("mail").build()?;
/// let error = pool.submit(|| panic!("no route"))?.join().unwrap_err();
/// assert_eq!(error.kind(), JoinErrorKind::Panicked);
/// assert!(error.to_string().ends_with("panicked: no route"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct JoinError {
    kind: JoinErrorKind,
    panic: Option<Box<Panic>>,
}

struct Panic {
    failure: TaskFailure,
    /// The lock makes the error `Sync`.
    payload: Mutex<Box<dyn Any + Send>>,
}

impl JoinError {
    pub(crate) fn new(kind: JoinErrorKind) -> Self {
        Self { kind, panic: None }
    }

    pub(crate) fn panicked(failure: TaskFailure, payload: Box<dyn Any + Send>) -> Self {
        let panic = Box::new(Panic { failure, payload: Mutex::new(payload) });
        Self { kind: JoinErrorKind::Panicked, panic: Some(panic) }
    }

    pub(crate) fn failure(&self) -> Option<&TaskFailure> {
        self.panic.as_ref().map(|panic| &panic.failure)
    }

    /// What became of the task.
    pub fn kind(&self) -> JoinErrorKind {
        self.kind
    }

    /// The panic's payload, as [`std::panic::resume_unwind`] takes it.
    ///
    /// # Errors
    /// This same error, if the task did not panic.
    pub fn try_into_panic(self) -> Result<Box<dyn Any + Send>, Self> {
        self.panic.map(|panic| panic.payload.into_inner()).ok_or(Self::new(self.kind))
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(failure) = self.failure() {
            return failure.fmt(f);
        }
        f.write_str(match self.kind {
            JoinErrorKind::Panicked => "the task panicked",
            JoinErrorKind::Cancelled => "the task was cancelled before it started",
            JoinErrorKind::Discarded => {
                "the task was discarded by a pool that was full or paused; make room in it, or change rejection_policy"
            }
            JoinErrorKind::Evicted => {
                "the task was evicted by a newer one from a pool that was full or paused; make room in it, or change rejection_policy"
            }
            JoinErrorKind::Expired => {
                "the task did not start by its deadline, as the pool was busy or paused; make room in it, or allow a later start_deadline"
            }
            JoinErrorKind::ShutDown => {
                "the pool stopped before the task started; to run queued tasks, use close with wait_for_tasks and a longer await_termination_timeout"
            }
            JoinErrorKind::WouldDeadlock => {
                "the joined task cannot finish before the task that joins it; join it from outside the pool, give it another key, or nest less deeply"
            }
            JoinErrorKind::Interrupted => "the joining task was asked to stop while it waited",
        })
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JoinError").field(&self.kind).field(&format_args!("{self}")).finish()
    }
}

impl std::error::Error for JoinError {}
