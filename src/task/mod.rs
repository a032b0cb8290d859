//! One task: its closure, its options, its outcome and what it can see while it runs.

mod closure;
mod constraints;
mod failure;
mod group;
mod job;
mod join_error;
mod names;
mod otel;
mod periodic;
mod promise;
mod retried;
mod runtime;
mod scope;
mod timing;
mod trace;
mod with_latch;

pub use constraints::Priority;
pub(crate) use constraints::{Deadline, Key};
pub(crate) use failure::Fault;
pub use failure::{
    ErrorMode, FailureCause, PlainResults, ReportErrors, TaskFailure, TaskInfo, Unclaimed,
};
pub(crate) use group::{GroupIndex, GroupTag, UNGROUPED, UNRESOLVED};
pub(crate) use job::{Job, TaskId, Work};
pub use join_error::{JoinError, JoinErrorKind};
pub(crate) use names::{Label, MAX_TASK_NAMES, OTHER_TASKS, TaskNames, UNNAMED_TASKS};
pub(crate) use periodic::Periodic;
pub(crate) use promise::{CANCELLED, NEVER_STARTS, Outcome, Promised, RESOLVED};
pub(crate) use retried::Retried;
#[cfg(feature = "tokio")]
pub(crate) use runtime::is_on_loan;
pub(crate) use runtime::{Runtime, hold_clock_until_woken};
pub(crate) use scope::{CLOCK_STOPPED, PoolScope, TaskScope, block_unless_cancelled, is_in_task};
pub use scope::{CancelToken, Cancelled, cancel_token, is_cancelled, is_past_deadline, sleep};
pub(crate) use timing::{Repeat, Rerun, ScheduleId, Start, Timing, jittered};
pub(crate) use trace::{
    Context, Details, SpanFields, Tags, has_subscriber, note_global_subscriber,
};
pub(crate) use with_latch::WithLatch;
