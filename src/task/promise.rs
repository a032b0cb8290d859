//! The one allocation that a submitted task shares with its handle: closure first, then outcome.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::failure::{ErrorMode, Fault, TaskFailure, TaskInfo};
use super::join_error::{JoinError, JoinErrorKind};
use super::timing::Rerun;
use crate::sync::{Mutex, dispose};
use crate::wait::{Latch, Wakeups};

/// The outcome may be read. Set only after the pool has counted the task and freed its place.
pub(crate) const RESOLVED: u8 = 1;
/// The task has been asked to stop.
pub(crate) const CANCELLED: u8 = 2;
/// The pool will never start the task.
pub(crate) const NEVER_STARTS: u8 = 4;

/// A task gets a new id whenever it falls due, and its handle finds it by this. The pool's locks guard it.
#[derive(Default)]
pub(crate) struct LatestId(AtomicU64);

impl LatestId {
    pub fn set(&self, id: u64) {
        self.0.store(id, Relaxed);
    }

    /// `first` is the id that its submitter was given. Ids only rise.
    pub fn or(&self, first: u64) -> u64 {
        self.0.load(Relaxed).max(first)
    }
}

pub(super) type Report = Box<dyn FnOnce(TaskFailure) + Send>;

/// The pool's side.
pub(crate) trait Promised: Send + Sync {
    fn latch(&self) -> &Latch;
    fn latest_id(&self) -> &LatestId;
    /// Runs the closure and stores its outcome, without resolving.
    fn run(&self, describe: &dyn Fn() -> TaskInfo) -> Option<Box<Fault>>;
    /// Drops the closure unrun. False if it has already been taken.
    fn drop_closure(&self) -> bool;
    /// Stores the error that `fail` is to resolve with. It must hold no panic.
    fn explain(&self, error: JoinError);
    /// Resolves with an error, unless there is an outcome already.
    fn fail(&self, kind: JoinErrorKind) -> Wakeups;
    /// `Some` if it has run, and still has its closure.
    fn rerun(&self) -> Option<Rerun> {
        None
    }
    /// Says what to do with the latest attempt's failure, should the task be dropped before the next.
    fn on_giving_up(&self, _report: Report) {}
}

/// The handle's side.
pub(crate) trait Outcome<T>: Promised {
    /// Takes the outcome if there is one, and gives up on it if not.
    fn take(&self) -> Option<Result<T, JoinError>>;
}

pub(super) struct Promise<F, T, M> {
    latch: Latch,
    latest_id: LatestId,
    state: Mutex<State<F, T>>,
    mode: PhantomData<fn() -> M>,
}

struct State<F, T> {
    closure: Option<F>,
    delivery: Delivery<T>,
}

enum Delivery<T> {
    Awaited,
    Held(Result<T, JoinError>),
    /// The handle has taken its outcome, or is gone.
    Over,
}

impl<F, T, M> Promise<F, T, M> {
    pub fn new(closure: F) -> Self {
        let state = Mutex::new(State { closure: Some(closure), delivery: Delivery::Awaited });
        Self { latch: Latch::default(), latest_id: LatestId::default(), state, mode: PhantomData }
    }

    /// Runs `closure` and stores its outcome, without resolving.
    #[inline(always)]
    pub fn deliver(
        &self,
        closure: impl FnOnce() -> T,
        describe: &dyn Fn() -> TaskInfo,
    ) -> Option<Box<Fault>>
    where
        M: ErrorMode<T>,
    {
        let result = catch_unwind(AssertUnwindSafe(|| {
            let value = closure();
            let fault = M::error_in(&value).map(Fault::error);
            drop(self.store(Ok(value)));
            fault
        }));
        result.unwrap_or_else(|payload| {
            let mut fault = Fault::panic(&*payload);
            let failure = TaskFailure {
                task: describe(),
                cause: fault.cause,
                message: fault.message.clone(),
            };
            let unwanted = self.store(Err(JoinError::panicked(failure, payload)));
            fault.held_by_handle = unwanted.is_none();
            dispose(unwanted);
            Some(fault)
        })
    }

    /// Gives the outcome back if the handle will not read it.
    pub fn store(&self, outcome: Result<T, JoinError>) -> Option<Result<T, JoinError>> {
        let delivery = &mut self.state.lock().delivery;
        if !matches!(delivery, Delivery::Awaited) {
            return Some(outcome);
        }
        *delivery = Delivery::Held(outcome);
        None
    }
}

impl<F: FnOnce() -> T + Send, T: Send, M: ErrorMode<T>> Promised for Promise<F, T, M> {
    fn latch(&self) -> &Latch {
        &self.latch
    }

    fn latest_id(&self) -> &LatestId {
        &self.latest_id
    }

    fn run(&self, describe: &dyn Fn() -> TaskInfo) -> Option<Box<Fault>> {
        let closure = self.state.lock().closure.take()?;
        self.deliver(closure, describe)
    }

    fn drop_closure(&self) -> bool {
        let closure = self.state.lock().closure.take();
        closure.map(dispose).is_some()
    }

    fn explain(&self, error: JoinError) {
        self.store(Err(error));
    }

    fn fail(&self, kind: JoinErrorKind) -> Wakeups {
        self.explain(JoinError::new(kind));
        self.latch.set(NEVER_STARTS | RESOLVED)
    }
}

impl<F: FnOnce() -> T + Send, T: Send, M: ErrorMode<T>> Outcome<T> for Promise<F, T, M> {
    fn take(&self) -> Option<Result<T, JoinError>> {
        match std::mem::replace(&mut self.state.lock().delivery, Delivery::Over) {
            Delivery::Held(outcome) => Some(outcome),
            Delivery::Awaited | Delivery::Over => None,
        }
    }
}
