//! The user's hold on a periodic task.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::handle::TaskHandle;
use super::options::Options;
use super::rejected::Rejected;
use super::submission::{carry_runtime, submit_slowly};
use crate::scheduler::Scheduler;
use crate::task::{ErrorMode, Periodic, Repeat, Work};

/// A periodic task, from [`every`](crate::TaskBuilder::every).
///
/// Dropping this leaves the task running, unless it has `cancel_on_drop`. A schedule does not keep its
/// pool alive, unless its closure holds a clone of the pool.
#[derive(Debug)]
pub struct Schedule(TaskHandle<()>);

impl Schedule {
    #[track_caller]
    pub(super) fn start<M: ErrorMode<T>, T>(
        scheduler: &Arc<Scheduler>,
        mut options: Options,
        period: Duration,
        task: impl FnMut() -> T + Send + 'static,
    ) -> Result<Self, Rejected> {
        static SCHEDULES: AtomicU64 = AtomicU64::new(0);
        assert!(!period.is_zero(), "the period given to `every` is zero; it must be longer");
        options.timing().repeat = Some(Repeat::Every(period, SCHEDULES.fetch_add(1, Relaxed)));
        let promise = Arc::new(Periodic::<_, M>::new(task));
        let (work, cancel_on_drop) = (Work::Joinable(promise.clone()), options.cancel_on_drop);
        let job = options.into_job(scheduler, Location::caller(), work, |context| {
            carry_runtime(context, || false)
        });
        let id = submit_slowly(scheduler, job, None, None)?;
        Ok(Self(TaskHandle::new(promise, scheduler.clone(), cancel_on_drop).accepted(id)))
    }

    /// Ends the schedule. A run that has started is asked to stop, and is the last.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Whether it has been cancelled or its pool shut down, and its last run is over.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// Waits up to `timeout` for [`is_finished`](Self::is_finished), and returns that.
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.0.wait_timeout(timeout)
    }
}
