//! A task with its type erased, as the queue holds it.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::Arc;

use smallbox::space::S4;
use smallbox::{SmallBox, smallbox};

use super::promise::Promise;
use super::{ErrorMode, Extras, Fault, JoinErrorKind, Outcome, Plan, Priority, Promised, TaskInfo};
use crate::sync::dispose;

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
    /// From `execute`. A closure of up to three words, or four with a pointer, is stored inline.
    Detached(SmallBox<dyn Call, S4>),
    /// From `submit`.
    Joinable(Arc<dyn Promised>),
}

/// `FnOnce` for a box that cannot be moved out of.
pub(crate) trait Call: Send {
    fn call(&mut self) -> Option<Box<Fault>>;
}

struct Once<F, M>(Option<F>, PhantomData<fn() -> M>);

impl<F: FnOnce() -> T + Send, T, M: ErrorMode<T>> Call for Once<F, M> {
    fn call(&mut self) -> Option<Box<Fault>> {
        let closure = self.0.take()?;
        let result = catch_unwind(AssertUnwindSafe(|| M::error_in(&closure()).map(Fault::error)));
        result.unwrap_or_else(|payload| {
            let fault = Fault::panic(&*payload);
            dispose(payload);
            Some(fault)
        })
    }
}

impl Work {
    #[inline]
    pub fn detached<M: ErrorMode<T>, T>(closure: impl FnOnce() -> T + Send + 'static) -> Self {
        Self::Detached(smallbox!(Once::<_, M>(Some(closure), PhantomData)))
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

    /// Prefetches the promise's first cache lines, for writing.
    #[inline]
    pub fn claim_promise(&self) {
        let Self::Joinable(promise) = self else { return };
        let start = Arc::as_ptr(promise).cast::<u8>();
        for offset in [-16, 48, 112] {
            branches::prefetch_write_data::<_, 0>(start.wrapping_offset(offset));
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
