//! The closure of a schedule, which all its runs share. It resolves when the schedule has ended.

use std::marker::PhantomData;

use super::closure::call_for_fault;
use super::failure::{ErrorMode, FailureCause, Fault, TaskInfo};
use super::join_error::{JoinError, JoinErrorKind};
use super::promise::{LatestId, Outcome, Promised, RESOLVED};
use super::timing::Rerun;
use crate::sync::{Mutex, dispose};
use crate::wait::{Latch, Wakeups};

pub(crate) struct Periodic<F, M> {
    latch: Latch,
    latest_id: LatestId,
    /// The closure, except while it runs, and how it failed the last time.
    at_rest: Mutex<Option<(F, Option<FailureCause>)>>,
    mode: PhantomData<fn() -> M>,
}

impl<F, M> Periodic<F, M> {
    pub fn new(closure: F) -> Self {
        let at_rest = Mutex::new(Some((closure, None)));
        Self { latch: Latch::default(), latest_id: LatestId::default(), at_rest, mode: PhantomData }
    }
}

impl<F: FnMut() -> T + Send, T, M: ErrorMode<T>> Promised for Periodic<F, M> {
    fn latch(&self) -> &Latch {
        &self.latch
    }

    fn latest_id(&self) -> &LatestId {
        &self.latest_id
    }

    fn run(&self, _: &dyn Fn() -> TaskInfo) -> Option<Box<Fault>> {
        let (mut closure, _) = self.at_rest.lock().take()?;
        let fault = call_for_fault::<M, T>(&mut closure);
        *self.at_rest.lock() = Some((closure, fault.as_ref().map(|fault| fault.cause)));
        fault
    }

    fn drop_closure(&self) -> bool {
        let closure = self.at_rest.lock().take();
        closure.map(dispose).is_some()
    }

    fn explain(&self, _: JoinError) {}

    fn fail(&self, _: JoinErrorKind) -> Wakeups {
        self.latch.set(RESOLVED)
    }

    fn rerun(&self) -> Option<Rerun> {
        self.at_rest.lock().as_ref().map(|(_, failure)| Rerun::Periodic(*failure))
    }
}

impl<F: FnMut() -> T + Send, T, M: ErrorMode<T>> Outcome<()> for Periodic<F, M> {
    fn take(&self) -> Option<Result<(), JoinError>> {
        None
    }
}
