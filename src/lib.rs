//! An observable thread-pool executor for services.

mod config;
mod executor;
mod queue;
mod scheduler;
mod stats;
mod sync;
mod task;
mod telemetry;
mod wait;

pub use config::{ConfigError, PoolConfig, QueueCapacity, RejectionPolicy};
pub use executor::{
    ExecutorBuilder, RejectReason, Rejected, ShutdownReport, TaskBuilder, TaskHandle,
    ThreadPoolExecutor, UnstartedTask,
};
pub use metrics;
pub use queue::{BlockingQueue, PutError, TakeError};
pub use scheduler::WorkerThread;
pub use stats::{Dropped, Failed, PoolState, Rejections, RunningTask, Saturation, Stats};
pub use task::{
    Cancelled, ErrorMode, FailureCause, JoinError, JoinErrorKind, PlainResults, Priority,
    ReportErrors, TaskFailure, TaskInfo, Unclaimed, is_cancelled, is_past_deadline, sleep,
};
pub use telemetry::publish_metrics;
