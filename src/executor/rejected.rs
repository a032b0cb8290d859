//! Tasks that come back to the user.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::scheduler::{Refusal, RefusalCause, Scheduler, run_unstarted};
use crate::stats::{Cause, RejectReason};
use crate::task::{Context, Job, JoinError, JoinErrorKind, Label, TaskInfo};

/// The `TaskHandle` that a refused `submit` did not return.
pub(super) type KeptHandle = Box<dyn Any + Send + Sync>;

/// A task that the pool did not run: refused, or handed back at shutdown.
///
/// Dropping it drops the closure.
pub struct UnstartedTask {
    scheduler: Arc<Scheduler>,
    /// The lock makes it `Sync`. Empty only on its way to being run.
    job: Mutex<Option<Job>>,
    /// If set, the task's span is closed with this outcome when the task is run or dropped. Closing it
    /// any sooner could make a `try_` call or a `close` wait for a log writer.
    span_outcome: Option<&'static str>,
}

// The closure inside is moved about, and never pinned.
impl Unpin for UnstartedTask {}

impl UnstartedTask {
    fn new(scheduler: &Arc<Scheduler>, mut job: Job, span_outcome: Option<&'static str>) -> Self {
        Context::release_clock(&mut job.context);
        Self { scheduler: scheduler.clone(), job: Mutex::new(Some(job)), span_outcome }
    }

    pub(super) fn handed_back(scheduler: &Arc<Scheduler>, job: Job) -> Self {
        Self::new(scheduler, job, Some(JoinErrorKind::ShutDown.outcome()))
    }

    fn take_job(&mut self) -> Option<Job> {
        let mut job = self.job.get_mut().take()?;
        self.span_outcome.inspect(|outcome| job.end_span(outcome));
        Some(job)
    }

    /// The job with its span still open, and its name under the label that this pool has for it.
    pub(super) fn into_job_for(mut self, scheduler: &Arc<Scheduler>) -> Job {
        let name = self.info().name;
        let mut job = self.job.get_mut().take().expect("only `run` takes the job");
        if let Some(name) = name {
            job.label = scheduler.names.label(&name);
            if job.label == Label::OTHER {
                job.context = Some(Context::with_name(job.context.take(), name));
            }
        }
        job
    }

    /// Its pool, name and submit location.
    pub fn info(&self) -> TaskInfo {
        let job = self.job.lock();
        let job = job.as_ref().expect("only `run` takes the job");
        self.scheduler.describe(job.label, job.location, job.context.as_deref())
    }

    /// Runs it on this thread, with the pool's task hook and failure handling but not its key order.
    ///
    /// If the pool has worker state, this thread makes one for the task.
    pub fn run(mut self) {
        if let Some(job) = self.take_job() {
            run_unstarted(&self.scheduler, job);
        }
    }
}

impl Drop for UnstartedTask {
    fn drop(&mut self) {
        if let Some(job) = self.take_job() {
            job.discard(JoinErrorKind::Discarded);
        }
    }
}

impl fmt::Debug for UnstartedTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("UnstartedTask").field(&self.info()).finish()
    }
}

/// A task that did not get into a pool, with the reason and the pool's state.
///
/// ```
/// use crewpool::{RejectReason, ThreadPoolExecutor};
///
/// let pool = ThreadPoolExecutor::builder("mail").build()?;
/// pool.shutdown();
/// let rejected = pool.execute(|| println!("sent")).unwrap_err();
/// assert_eq!(rejected.reason(), RejectReason::ShutDown);
/// rejected.into_task().run();
/// # Ok::<(), crewpool::ConfigError>(())
/// ```
pub struct Rejected(Box<Details>);

struct Details {
    task: UnstartedTask,
    cause: RefusalCause,
    handle: Option<KeptHandle>,
}

impl Rejected {
    pub(super) fn new(scheduler: &Arc<Scheduler>, Refusal { job, cause }: Refusal) -> Self {
        Self(Box::new(Details {
            task: UnstartedTask::new(scheduler, job, None),
            cause,
            handle: None,
        }))
    }

    /// The error goes back to the submitter, so the task's span ends as rejected.
    pub(super) fn for_submitter(mut self) -> Self {
        self.0.task.span_outcome = Some("rejected");
        self
    }

    #[cold]
    pub(super) fn keeping(mut self, handle: KeptHandle) -> Self {
        self.0.handle = Some(handle);
        self
    }

    pub(super) fn into_parts(self) -> (UnstartedTask, Option<KeptHandle>) {
        (self.0.task, self.0.handle)
    }

    /// For a call that has one error type. This drops the task.
    pub(super) fn into_join_error(self) -> JoinError {
        self.to_join_error()
    }

    /// For a call that always returns a handle. This drops the task.
    pub(super) fn fail_handle(mut self) {
        let error = self.to_join_error();
        if let Some(promise) = self.0.task.job.get_mut().as_ref().and_then(|job| job.work.promise())
        {
            promise.explain(error);
        }
    }

    fn to_join_error(&self) -> JoinError {
        let kind = match self.reason() {
            RejectReason::ShutDown => JoinErrorKind::ShutDown,
            RejectReason::WouldDeadlock => JoinErrorKind::WouldDeadlock,
            RejectReason::Interrupted => JoinErrorKind::Interrupted,
            _ => JoinErrorKind::Refused,
        };
        JoinError::explained(kind, self.to_string().into())
    }

    /// Why the task did not get in.
    pub fn reason(&self) -> RejectReason {
        self.0.cause.reason
    }

    /// The task, to run some other way. To get its result, [resubmit](crate::ThreadPoolExecutor::resubmit_timeout) the error.
    pub fn into_task(self) -> UnstartedTask {
        self.0.task
    }
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let RefusalCause { reason, threads, max_threads, queued, capacity, permits, .. } =
            &self.0.cause;
        let pool = self.0.task.scheduler.name();
        let (problem, advice) = match reason {
            RejectReason::DelayLimit => {
                let delayed = self.0.cause.delayed;
                return write!(
                    f,
                    "pool {pool:?} has {delayed} delayed tasks, and may have no more; cancel some, or raise max_delayed_tasks"
                );
            }
            RejectReason::Saturated if self.0.cause.is_paused => {
                ("is paused, and its queue is full", "resume it, or try later")
            }
            RejectReason::KeyLimit if self.0.cause.is_paused => {
                ("is paused, and has no more room for this key", "resume it, or try later")
            }
            RejectReason::GroupLimit if self.0.cause.is_paused => {
                ("is paused, and has no more room for this group", "resume it, or try later")
            }
            RejectReason::GroupLimit => {
                ("has no more room for this group", "try later, or submit less for the group")
            }
            RejectReason::Saturated if self.0.cause.is_below_max => (
                "is full, and auto_size found that more threads would not help",
                "try later, or raise queue_capacity",
            ),
            RejectReason::Saturated => match self.0.cause.diagnosed {
                Cause::Healthy | Cause::TooFewThreads | Cause::Bursts | Cause::Unknown => {
                    ("is full", "try later, or raise max_threads or queue_capacity")
                }
                _ => ("is full", "try later, and see its diagnosis: more threads are not the cure"),
            },
            RejectReason::KeyLimit => {
                ("has no more room for this key", "try later, or raise max_queued_per_key")
            }
            RejectReason::ShutDown => ("is shut down", "stop submitting before you close it"),
            RejectReason::SpawnFailed => (
                "could not start a thread",
                "lower max_threads or stack_size, or raise the process's limits",
            ),
            RejectReason::WouldDeadlock => (
                "would deadlock waiting for room",
                "submit from outside the pool, or raise queue_capacity",
            ),
            RejectReason::Interrupted => {
                ("had no room, and the submitting task was asked to stop", "let that task end")
            }
        };
        let reserved = if *permits > 0 { format!(", {permits} reserved") } else { String::new() };
        write!(
            f,
            "pool {pool:?} {problem} ({threads} of {max_threads} threads, {queued} of {capacity} queued{reserved}); {advice}"
        )
    }
}

impl fmt::Debug for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tuple = f.debug_tuple("Rejected");
        tuple.field(&self.0.cause.reason).field(&format_args!("{self}"));
        if let Some(error) = &self.0.cause.spawn_error {
            tuple.field(error);
        }
        tuple.finish()
    }
}

impl std::error::Error for Rejected {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.cause.spawn_error.as_ref()?)
    }
}
