//! A task with its type erased, as the queue holds it.

use std::panic::Location;
use std::sync::Arc;

use super::closure::Closure;
use super::constraints::{Deadline, Key, Priority};
use super::failure::{ErrorMode, Fault, TaskInfo};
use super::group::GroupIndex;
use super::join_error::JoinErrorKind;
use super::names::Label;
use super::promise::{CANCELLED, Outcome, Promise, Promised};
use super::timing::{Rerun, ScheduleId, Timing};
use super::trace::{Context, Tags};
use crate::sync::dispose;
use crate::wait::Wakeups;

/// The moment at which a pool accepted a task. It is moved on by a nanosecond where that is needed
/// to keep a pool's ids rising, so it also gives the order of acceptance.
pub(crate) type TaskId = u64;

pub(crate) struct Job {
    pub work: Work,
    pub location: &'static Location<'static>,
    pub label: Label,
    pub priority: Priority,
    pub weight: u16,
    pub group: GroupIndex,
    pub key: Option<Key>,
    pub deadline: Option<Deadline>,
    pub context: Option<Arc<Context>>,
}

pub(crate) enum Work {
    /// From `execute`.
    Detached(Closure),
    /// From `submit`.
    Joinable(Arc<dyn Promised>),
}

impl Work {
    #[inline]
    pub fn detached<M: ErrorMode<T>, T>(closure: impl FnOnce() -> T + Send + 'static) -> Self {
        Self::Detached(Closure::new::<M, T>(closure))
    }

    #[inline]
    pub fn joinable<M: ErrorMode<T>, T: Send + 'static>(
        closure: impl FnOnce() -> T + Send + 'static,
    ) -> (Self, Arc<dyn Outcome<T>>) {
        let promise = Arc::new(Promise::<_, T, M>::new(closure));
        (Self::Joinable(promise.clone()), promise)
    }

    /// Never unwinds.
    #[inline]
    pub fn run(&mut self, describe: impl Fn() -> TaskInfo) -> Option<Box<Fault>> {
        match self {
            Self::Detached(closure) => closure.call(),
            Self::Joinable(promise) => promise.run(&{ describe }),
        }
    }

    #[inline]
    pub fn promise(&self) -> Option<&Arc<dyn Promised>> {
        match self {
            Self::Detached(_) => None,
            Self::Joinable(promise) => Some(promise),
        }
    }
}

impl Job {
    /// Drops a task that has run. Most own nothing by then, and the general destructor would add
    /// a tenth to their cost.
    ///
    /// One that is to run again has kept its context. It is left in its place, and this returns false.
    #[inline(always)]
    pub fn clear_after_run(place: &mut Option<Self>) -> bool {
        match place {
            Some(Self { work: Work::Detached(closure), context: None, .. })
                if !closure.is_boxed() =>
            {
                std::mem::forget(place.take());
            }
            Some(Self { context: Some(_), .. }) => return false,
            _ => *place = None,
        }
        true
    }

    pub fn tags(&self) -> Option<&Arc<Tags>> {
        self.context.as_ref()?.tags.as_ref()
    }

    #[inline]
    pub fn timing(&self) -> Option<&Timing> {
        self.context.as_ref()?.timing()
    }

    pub fn schedule(&self) -> Option<ScheduleId> {
        self.timing()?.schedule().map(|(_, id)| id)
    }

    pub fn is_cancelled(&self) -> bool {
        self.work.promise().is_some_and(|promise| promise.latch().is_set(CANCELLED))
    }

    pub fn rerun(&self) -> Option<Rerun> {
        self.work.promise()?.rerun()
    }

    /// The key that it keeps between a failed attempt and the next.
    pub fn kept_key(&self) -> Option<Key> {
        self.key.filter(|_| matches!(self.rerun(), Some(Rerun::Retry(_))))
    }

    /// Tells the task's handle its new id. Call it under the pool's locks.
    pub fn follow_with_handle(&self, id: TaskId) {
        self.work.promise().inspect(|promise| promise.latest_id().set(id));
    }

    /// Resolves the handle with an error, and keeps the closure. This runs no user code.
    pub fn fail(&self, kind: JoinErrorKind) -> Wakeups {
        self.work.promise().map(|promise| promise.fail(kind)).unwrap_or_default()
    }

    /// Closes the span of a task that the pool will not run.
    pub fn end_span(&mut self, outcome: &'static str) {
        if let Some(context) = self.context.take() {
            context.record_outcome(outcome, None);
            self.context = Context::with_tags_only(context.tags.clone());
            dispose(context);
        }
    }

    /// Closes the span, drops the closure unrun, and resolves the handle if that is still to do.
    pub fn discard(mut self, kind: JoinErrorKind) {
        self.end_span(kind.outcome());
        match self.work {
            Work::Detached(closure) => dispose(closure),
            Work::Joinable(promise) => {
                promise.drop_closure();
                promise.fail(kind).wake();
            }
        }
    }
}
