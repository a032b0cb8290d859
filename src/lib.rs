//! An observable thread-pool executor for services.

mod config;
mod executor;
mod export;
#[cfg(feature = "config")]
mod pools;
mod queue;
mod scheduler;
mod stats;
mod sync;
mod task;
mod telemetry;
mod wait;

pub use config::{ConfigError, PoolConfig, QueueCapacity, RejectionPolicy};
#[cfg(feature = "macros")]
pub use crewpool_macros::offload;
pub use executor::{
    ExecutorBuilder, RejectReason, Rejected, ShutdownReport, TaskBuilder, TaskHandle,
    ThreadPoolExecutor, UnstartedTask,
};
#[cfg(any(feature = "prometheus", feature = "opentelemetry"))]
pub use export::*;
pub use metrics;
#[cfg(feature = "config")]
pub use pools::*;
pub use queue::{BlockingQueue, PutError, TakeError};
pub use scheduler::WorkerThread;
pub use stats::{Dropped, Failed, PoolState, Rejections, RunningTask, Saturation, Stats};
pub use task::{
    Cancelled, ErrorMode, FailureCause, JoinError, JoinErrorKind, PlainResults, Priority,
    ReportErrors, TaskFailure, TaskInfo, Unclaimed, is_cancelled, is_past_deadline, sleep,
};
pub use telemetry::publish_metrics;
