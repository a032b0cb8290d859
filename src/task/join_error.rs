//! Why a handle has no value to give.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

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
    /// `run` or a batch could not get the task into a pool that was open, as when no thread could be started.
    Refused,
    /// No worker could make its state, so none could run the task.
    NoWorkerState,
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
            Self::Refused => "rejected",
            Self::NoWorkerState => "no_worker_state",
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
    details: Option<Box<Details>>,
}

enum Details {
    Panic {
        failure: TaskFailure,
        /// The lock makes the error `Sync`.
        payload: Mutex<Box<dyn Any + Send>>,
    },
    /// Says more than the kind's own message.
    Message(Arc<str>),
}

impl JoinError {
    pub(crate) fn new(kind: JoinErrorKind) -> Self {
        Self { kind, details: None }
    }

    pub(crate) fn explained(kind: JoinErrorKind, message: Arc<str>) -> Self {
        Self { kind, details: Some(Box::new(Details::Message(message))) }
    }

    pub(crate) fn panicked(failure: TaskFailure, payload: Box<dyn Any + Send>) -> Self {
        let panic = Box::new(Details::Panic { failure, payload: Mutex::new(payload) });
        Self { kind: JoinErrorKind::Panicked, details: Some(panic) }
    }

    pub(crate) fn failure(&self) -> Option<&TaskFailure> {
        match self.details.as_deref()? {
            Details::Panic { failure, .. } => Some(failure),
            Details::Message(_) => None,
        }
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
        match self.details.map(|details| *details) {
            Some(Details::Panic { payload, .. }) => Ok(payload.into_inner()),
            details => Err(Self { kind: self.kind, details: details.map(Box::new) }),
        }
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.details.as_deref() {
            Some(Details::Panic { failure, .. }) => return failure.fmt(f),
            Some(Details::Message(message)) => return f.write_str(message),
            None => {}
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
            JoinErrorKind::Refused => "the pool refused the task",
            JoinErrorKind::NoWorkerState => "the task never ran, as no worker could make its state",
        })
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JoinError").field(&self.kind).field(&format_args!("{self}")).finish()
    }
}

impl std::error::Error for JoinError {}
