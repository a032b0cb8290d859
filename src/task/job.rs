//! A task with its type erased, as the queue holds it.

use std::panic::Location;
use std::sync::Arc;

use super::promise::Promise;
use super::{
    Closure, ErrorMode, Extras, Fault, JoinErrorKind, Outcome, Plan, Priority, Promised, TaskInfo,
};
use crate::sync::{claim, dispose};

/// Taking a job from its slot writes the id before it, and the tag of `extras` to mark `None`.
/// In this order, those two touch every cache line of a lane; `Lane::pop` says why that matters.
#[repr(C)]
pub(crate) struct Job {
    pub work: Work,
    pub location: &'static Location<'static>,
    pub extras: Extras,
    /// When the pool accepted it, on the task clock.
    pub accepted: u64,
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
    pub fn run(&mut self, describe: &dyn Fn() -> TaskInfo) -> Option<Box<Fault>> {
        match self {
            Self::Detached(closure) => closure.call(),
            Self::Joinable(promise) => promise.run(describe),
        }
    }

    #[inline(always)]
    pub fn is_boxed(&self) -> bool {
        matches!(self, Self::Detached(closure) if closure.is_boxed())
    }

    /// Prefetches what it has on the heap.
    #[inline]
    pub fn claim(&self) {
        match self {
            Self::Detached(closure) => closure.claim(),
            Self::Joinable(promise) => claim(&**promise),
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
    #[inline]
    pub fn plan(&self) -> Plan {
        self.extras.plan()
    }

    /// Whether it simply waits its turn: normal priority, no key and no deadline.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        matches!(self.extras, Extras::Bare(_, Priority::Normal)) || self.plan() == Plan::default()
    }

    /// Its closure, if that is all that it owns.
    #[inline(always)]
    pub fn bare_closure(&mut self) -> Option<&mut Closure> {
        match self {
            Self { extras: Extras::Bare(..), work: Work::Detached(closure), .. } => Some(closure),
            _ => None,
        }
    }

    pub fn end_span(&mut self, outcome: &'static str) {
        if let Some(trace) = self.extras.take_trace() {
            trace.end_unrun(outcome);
        }
    }

    /// Resolves the handle but keeps the closure, which the user may still run.
    pub fn hand_back(&mut self) {
        self.end_span(JoinErrorKind::ShutDown.outcome());
        if let Some(promise) = self.work.promise() {
            promise.fail(JoinErrorKind::ShutDown);
        }
    }

    /// Drops the closure unrun, then resolves the handle.
    pub fn discard(mut self, kind: JoinErrorKind) {
        self.end_span(kind.outcome());
        match self.work {
            Work::Detached(closure) => dispose(closure),
            Work::Joinable(promise) => {
                promise.drop_closure();
                promise.fail(kind);
            }
        }
    }
}
