//! An observable thread-pool executor for services.
//!
//! It has the model of Java's `ThreadPoolExecutor`: core and max threads, a bounded queue, rejection
//! policies and graceful shutdown. Every task is timed for [`metrics`] and runs in a `tracing` span.
//!
//! ```
//! use crewpool::{RejectionPolicy, ThreadPoolExecutor};
//!
//! let pool = ThreadPoolExecutor::builder("mail")
//!     .core_threads(10)
//!     .max_threads(200)
//!     .queue_capacity(25)
//!     .rejection_policy(RejectionPolicy::CallerRuns)
//!     .build()?;
//!
//! pool.execute(|| println!("sent"))?;
//! let handle = pool.task().name("answer").submit(|| 6 * 7)?;
//! assert_eq!(handle.join()?, 42); // or `handle.await`
//!
//! println!("{}", pool.close());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Start at [`ThreadPoolExecutor`]. [`ExecutorBuilder`] has the settings and hooks, and
//! [`TaskBuilder`] the options of one task. The manual is in the `docs` folder of the package.
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `prometheus` | yes | `MetricsEndpoint`, `install_recorder` and `with_buckets` |
//! | `tower` | yes | `StatusPage` and `PoolService` |
//! | `config` | yes | `Pools`, `shutdown_signal`, and serde for [`PoolConfig`] and [`Stats`] |
//! | `tokio` | yes | tasks that see their submitter's runtime, and a drop that never blocks its only thread |
//! | `backoff` | yes | `Backoff`, the usual pauses between retries |
//! | `macros` | no | `#[offload]` |
//! | `metrics_0_24` | no | publishing to a recorder on `metrics` 0.24 |
//! | `prometheus_0_14`, `prometheus_client_0_26` | no | `MetricsCollector` |
//! | `opentelemetry` | no | `register_instruments`, `OtlpExport`, `linked_trace`, and trace context across threads |

mod config;
mod diagnosis;
mod executor;
mod export;
mod groups;
mod log;
mod os;
mod permits;
#[cfg(feature = "config")]
mod pools;
mod process;
mod queue;
mod scheduler;
mod schedules;
mod sizing;
mod stats;
mod sync;
mod task;
mod telemetry;
mod time;
mod wait;
mod worker_state;

pub use config::{ConfigError, PoolConfig, QueueCapacity, RejectionPolicy};
#[cfg(feature = "macros")]
pub use crewpool_macros::offload;
#[cfg(feature = "backoff")]
pub use executor::Backoff;
#[cfg(feature = "tower")]
pub use executor::PoolService;
pub use executor::{
    Batch, BatchStream, ExecutorBuilder, NoState, Permit, Rejected, Resubmitted, RetryBuilder,
    Schedule, ShutdownReport, StatefulPool, TaskBuilder, TaskHandle, TestDriver,
    ThreadPoolExecutor, UnstartedTask, WithState,
};
#[allow(unused_imports, reason = "with no features it is empty")]
pub use export::*;
pub use metrics;
#[cfg(feature = "config")]
pub use pools::*;
pub use queue::{BlockingQueue, PutError, TakeError};
pub use scheduler::WorkerThread;
pub use sizing::LimitReason;
pub use stats::{
    Activity, Cause, CpuUse, Culprit, Diagnosis, Dropped, Durations, Failed, GroupStats, PoolState,
    RejectReason, Rejections, RunOutcome, RunningTask, Saturation, ScheduleStats, Stats,
    TaskActivity, TimeSplit,
};
#[cfg(crewpool_model)]
#[doc(hidden)]
pub use sync::clock as model_clock;
pub use task::{
    CancelToken, Cancelled, ErrorMode, FailureCause, JoinError, JoinErrorKind, PlainResults,
    Priority, ReportErrors, TaskFailure, TaskInfo, Unclaimed, cancel_token, is_cancelled,
    is_past_deadline, sleep,
};
pub use telemetry::{histogram_buckets, publish_metrics, render_metrics};

/// Compiles and runs the manual's Rust blocks.
#[cfg(all(
    doctest,
    feature = "backoff",
    feature = "prometheus",
    feature = "macros",
    feature = "opentelemetry"
))]
mod manual {
    macro_rules! pages {
        ($($page:ident)*) => {$(
            #[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))]
            mod $page {}
        )*};
    }
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[doc = include_str!("../tests/released/programs.md")]
    mod released {}
    pages!(autosize batches configuration diagnosis groups metrics offload overload recipes scheduling services shutdown sizing status tasks testing tracing tutorial);
}
