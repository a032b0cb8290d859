//! A place in a pool, held for a task that is yet to come.

use std::fmt;
use std::marker::PhantomData;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::handle::TaskHandle;
use super::options::Options;
use super::rejected::Rejected;
use super::submission::{Submitted, carry_runtime, conclude};
use super::task_builder::{NoState, TaskBuilder};
use crate::permits::Place;
use crate::scheduler::{
    BlockedSubmit, Reserved, Scheduler, release, reserve, reserve_quickly, stop_reserving,
    submit_reserved,
};
use crate::task::{ErrorMode, JoinError, PlainResults, Unclaimed, Work};

/// A place in a pool for one task, from [`try_reserve`](TaskBuilder::try_reserve) or
/// [`reserve`](TaskBuilder::reserve). With it, a server can refuse a request before it reads the body.
///
/// Its task cannot be refused for lack of room, even if the pool has since been paused or made smaller.
/// Dropping it frees the place. It does not keep the pool open, and `close` does not wait for it.
///
/// ```
/// let pool = crewpool::ThreadPoolExecutor::builder("uploads").build()?;
/// let permit = pool.task().group("acme").try_reserve()?;
/// let body = vec![6, 7];
/// let handle = permit.submit(move || body[0] * body[1]);
/// assert_eq!(handle.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping a permit frees its place"]
pub struct Permit<M = PlainResults, S = NoState> {
    held: Held,
    options: Options,
    mode: PhantomData<fn() -> (M, S)>,
}

// As for the pool: no user code runs under its locks.
impl<M, S> UnwindSafe for Permit<M, S> {}
impl<M, S> RefUnwindSafe for Permit<M, S> {}

struct Held {
    scheduler: Arc<Scheduler>,
    /// `None` until it is granted, and once its task has it.
    place: Option<Place>,
    /// Also the task's, so that both are in one group under `fair_sharing`.
    location: &'static Location<'static>,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.place.take().inspect(|&place| release(&self.scheduler, place));
    }
}

impl<M, S> Permit<M, S> {
    pub(super) fn try_new(
        task: TaskBuilder<'_, M, S>,
        location: &'static Location<'static>,
    ) -> Result<Self, Rejected> {
        let mut permit = Self::without_place(task, location);
        permit.ask(false)?;
        Ok(permit)
    }

    fn without_place(task: TaskBuilder<'_, M, S>, location: &'static Location<'static>) -> Self {
        let held = Held { scheduler: task.scheduler.clone(), place: None, location };
        Self { held, options: task.options, mode: PhantomData }
    }

    /// Takes a place, or else gets in line.
    fn ask(&mut self, may_wait: bool) -> Result<Option<(BlockedSubmit, Place)>, Rejected> {
        let Held { scheduler, place, location } = &mut self.held;
        let quickly = self.options.is_plain().then(|| reserve_quickly(scheduler)).flatten();
        let slowly = || reserve(scheduler, self.options.stand_in(location), may_wait);
        match quickly.map_or_else(slowly, Reserved::Held) {
            Reserved::Held(held) => *place = Some(held),
            Reserved::Blocked(blocked, place) => return Ok(Some((blocked, place))),
            Reserved::Refused(refusal) => return Err(Rejected::new(scheduler, refusal)),
        }
        Ok(None)
    }

    /// Sets options that were not known when the place was taken, such as a key from the request's body.
    ///
    /// The task still cannot be refused for lack of room, so it may take its key or group past its limit.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("orders").build()?;
    /// let permit = pool.try_reserve()?;
    /// let customer = "acme";
    /// pool.pause();
    /// permit.options(|task| task.key(customer)).execute(|| println!("ordered"))?;
    /// assert_eq!(pool.stats().active_keys, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn options<N>(
        self,
        set: impl FnOnce(TaskBuilder<'_, M, S>) -> TaskBuilder<'_, N, S>,
    ) -> Permit<N, S> {
        let mut task = TaskBuilder::new(&self.held.scheduler, None).retyped();
        task.options = self.options;
        let options = set(task).options;
        Permit { held: self.held, options, mode: PhantomData }
    }

    pub(super) fn retyped<R>(self) -> Permit<M, R> {
        Permit { held: self.held, options: self.options, mode: PhantomData }
    }

    fn admit(self, work: Work) -> Submitted {
        let Self { mut held, options, .. } = self;
        let scheduler = &held.scheduler;
        // The pool may look fully reserved, which this very permit is about to end.
        let job = options.into_job(scheduler, held.location, work, |context| {
            carry_runtime(context, || !scheduler.is_paused())
        });
        let place = held.place.take().expect("a permit has a place until it is used");
        conclude(scheduler, submit_reserved(scheduler, job, place), None)
    }
}

impl<M> Permit<M> {
    /// Runs `task` on the pool, and never waits.
    ///
    /// # Errors
    /// The pool has been shut down, or has no thread and can start none.
    pub fn execute<T>(self, task: impl FnOnce() -> T + Send + 'static) -> Result<(), Rejected>
    where
        M: Unclaimed<T>,
    {
        self.admit(Work::detached::<M, T>(task)).map(drop)
    }

    /// Runs `task` on the pool and returns its handle, and never waits.
    ///
    /// If the pool has been shut down, the handle resolves as [`ShutDown`](crate::JoinErrorKind::ShutDown).
    pub fn submit<T: Send + 'static>(
        self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> TaskHandle<T>
    where
        M: ErrorMode<T>,
    {
        let (work, promise) = Work::joinable::<M, T>(task);
        let handle =
            TaskHandle::new(promise, self.held.scheduler.clone(), self.options.cancel_on_drop);
        handle.accepted(self.admit(work).map_err(Rejected::fail_handle).unwrap_or(None))
    }

    /// Submits `task` at once, and awaits its result. Dropping the future cancels the task.
    ///
    /// # Errors
    /// The task panicked or never ran. [`JoinError::kind`] says why.
    pub fn run<T, F>(
        self,
        task: F,
    ) -> impl Future<Output = Result<T, JoinError>> + Send + use<T, F, M>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
        M: ErrorMode<T>,
    {
        self.submit(task).for_run()
    }
}

impl<M, S> fmt::Debug for Permit<M, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit")
            .field("pool", self.held.scheduler.name())
            .field("options", &self.options)
            .finish()
    }
}

/// Waits for a place without blocking. Dropping it leaves the line.
pub(super) struct Reserving<M, S> {
    permit: Option<Permit<M, S>>,
    blocked: Option<(BlockedSubmit, Place)>,
}

impl<M, S> Reserving<M, S> {
    pub fn new(task: TaskBuilder<'_, M, S>, location: &'static Location<'static>) -> Self {
        Self { permit: Some(Permit::without_place(task, location)), blocked: None }
    }
}

impl<M, S> Future for Reserving<M, S> {
    type Output = Result<Permit<M, S>, Rejected>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let permit = this.permit.as_mut().expect("polled after completion");
        if this.blocked.is_none() {
            this.blocked = permit.ask(true)?;
        }
        if let Some((blocked, place)) = &this.blocked {
            let answer = ready!(blocked.reply.poll(context.waker())).map(|_| *place);
            this.blocked = None;
            permit.held.place =
                Some(answer.map_err(|refusal| Rejected::new(&permit.held.scheduler, refusal))?);
        }
        Poll::Ready(Ok(this.permit.take().expect("it was there a moment ago")))
    }
}

impl<M, S> Drop for Reserving<M, S> {
    fn drop(&mut self) {
        if let (Some(permit), Some((blocked, place))) = (&self.permit, &self.blocked) {
            stop_reserving(&permit.held.scheduler, blocked, *place);
        }
    }
}
