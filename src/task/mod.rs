//! One task: its closure, its options, its outcome and what it can see while it runs.

mod closure;
mod extras;
mod failure;
mod job;
mod join_error;
mod names;
mod plan;
mod promise;
mod scope;
mod trace;

pub(crate) use closure::{Closure, Shell};
pub(crate) use extras::Extras;
pub(crate) use failure::Fault;
pub use failure::{
    ErrorMode, FailureCause, PlainResults, ReportErrors, TaskFailure, TaskInfo, Unclaimed,
};
pub(crate) use job::{Job, Work};
pub use join_error::{JoinError, JoinErrorKind};
pub(crate) use names::{Label, MOST_TASK_NAMES, OTHER_TASKS, TaskNames, UNNAMED_TASKS};
pub use plan::Priority;
pub(crate) use plan::{Key, Plan};
pub(crate) use promise::{CANCELLED, DOOMED, Outcome, Promised, RESOLVED};
pub use scope::{Cancelled, is_cancelled, is_past_deadline, sleep};
pub(crate) use scope::{PoolScope, TaskScope, block_unless_cancelled};
pub(crate) use trace::Trace;
