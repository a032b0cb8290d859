//! A task that is tried again when it returns `Err`. Its handle gets the outcome of the last attempt.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use super::failure::{FailureCause, Fault, ReportErrors, TaskFailure, TaskInfo};
use super::join_error::{JoinError, JoinErrorKind};
use super::promise::{LatestId, Outcome, Promise, Promised, RESOLVED, Report};
use super::timing::Rerun;
use crate::sync::{Mutex, dispose};
use crate::wait::{Latch, Wakeups};

/// The pause before each retry. There are no more retries than pauses.
pub(crate) type Pauses = Box<dyn Iterator<Item = Duration> + Send>;

/// Only its outcome is used, and never its closure.
type Delivery<T> = Promise<fn() -> T, T, ReportErrors>;

pub(crate) struct Retried<F, T, E> {
    delivery: Delivery<Result<T, E>>,
    attempts: Mutex<Attempts<F, E>>,
}

struct Attempts<F, E> {
    /// `None` during an attempt, and after the last.
    task: Option<(F, Pauses)>,
    /// The latest attempt, if it has failed and was not to be the last.
    failed: Option<Failed<E>>,
}

struct Failed<E> {
    /// Until the handle has it.
    error: Option<E>,
    failure: TaskFailure,
    pause: Duration,
    report: Option<Report>,
}

impl<F, T, E> Retried<F, T, E> {
    pub fn new(closure: F, pauses: Pauses) -> Self {
        let attempts = Mutex::new(Attempts { task: Some((closure, pauses)), failed: None });
        Self {
            delivery: Promise::new(|| unreachable!("`deliver` is given each closure")),
            attempts,
        }
    }

    /// Makes the latest error the task's outcome. False if no attempt has failed. It runs no user code.
    fn give_up(&self) -> bool {
        let Some(failed) = &mut self.attempts.lock().failed else { return false };
        let unwanted = failed.error.take().and_then(|error| self.delivery.store(Ok(Err(error))));
        failed.error = unwanted.and_then(|outcome| outcome.ok()?.err());
        true
    }
}

impl<F, T, E> Promised for Retried<F, T, E>
where
    F: FnMut() -> Result<T, E> + Send,
    T: Send,
    E: Display + Send,
{
    fn latch(&self) -> &Latch {
        self.delivery.latch()
    }

    fn latest_id(&self) -> &LatestId {
        self.delivery.latest_id()
    }

    fn run(&self, describe: &dyn Fn() -> TaskInfo) -> Option<Box<Fault>> {
        let (mut closure, mut pauses) = self.attempts.lock().task.take()?;
        let earlier = self.attempts.lock().failed.take();
        dispose(earlier);
        let attempt = catch_unwind(AssertUnwindSafe(|| {
            let result = closure();
            let error = result.as_ref().err();
            let retry = error.and_then(|error| Some((pauses.next()?, format!("{error:#}"))));
            (result, retry)
        }));
        let Ok((Err(error), Some((pause, message)))) = attempt else {
            dispose((closure, pauses));
            return self
                .delivery
                .deliver(|| attempt.unwrap_or_else(|panic| resume_unwind(panic)).0, describe);
        };
        let failure = TaskFailure { task: describe(), cause: FailureCause::Error, message };
        let fault = Fault { is_retried: true, ..*Fault::error(failure.message.clone()) };
        let failed = Some(Failed { error: Some(error), failure, pause, report: None });
        *self.attempts.lock() = Attempts { task: Some((closure, pauses)), failed };
        Some(Box::new(fault))
    }

    fn drop_closure(&self) -> bool {
        let Some(task) = self.attempts.lock().task.take() else { return false };
        self.give_up();
        let mut attempts = self.attempts.lock();
        let left = attempts
            .failed
            .as_mut()
            .and_then(|it| Some((it.report.take()?, it.failure.clone(), it.error.take())));
        drop(attempts);
        if let Some((report, failure, unwanted)) = left {
            report(failure);
            dispose(unwanted);
        }
        dispose(task);
        true
    }

    fn explain(&self, error: JoinError) {
        if !self.give_up() {
            self.delivery.explain(error);
        }
    }

    fn fail(&self, kind: JoinErrorKind) -> Wakeups {
        if self.give_up() { self.latch().set(RESOLVED) } else { self.delivery.fail(kind) }
    }

    fn rerun(&self) -> Option<Rerun> {
        self.attempts.lock().failed.as_ref().map(|failed| Rerun::Retry(failed.pause))
    }

    fn on_giving_up(&self, report: Report) {
        if let Some(failed) = &mut self.attempts.lock().failed {
            failed.report = Some(report);
        }
    }
}

impl<F, T, E> Outcome<Result<T, E>> for Retried<F, T, E>
where
    F: FnMut() -> Result<T, E> + Send,
    T: Send,
    E: Display + Send,
{
    fn take(&self) -> Option<Result<Result<T, E>, JoinError>> {
        self.delivery.take()
    }
}
