//! A thread pool for blocking and CPU-heavy work, which can say why it is slow, choose its own size and
//! keep quick tasks from waiting behind slow ones.
//!
//! ```
//! use crewpool::ThreadPoolExecutor;
//!
//! let pool = ThreadPoolExecutor::builder("mail").max_threads(8).queue_capacity(100).build()?;
//!
//! // Hand a task over and forget it, or keep a handle to its result.
//! pool.execute(|| println!("sent"))?;
//! let handle = pool.task().name("answer").submit(|| 6 * 7)?;
//! assert_eq!(handle.join()?, 42);
//!
//! // Closing waits for the tasks that are left. So does dropping the pool.
//! assert_eq!(pool.close().completed, 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`ThreadPoolExecutor`] follows the model of the Java class of that name. A new task goes to one of its
//! core threads, or else waits in a bounded queue. When the queue is full, the pool adds threads up to its
//! maximum. After that its [`RejectionPolicy`] decides, and by default you get an error that holds the task.
//!
//! # In async code
//!
//! [`run`](ThreadPoolExecutor::run) awaits room in the pool and then the result, on any runtime. Dropping its
//! future cancels the task.
//!
//! ```
//! # futures_lite::future::block_on(async {
//! let pool = crewpool::ThreadPoolExecutor::builder("hash").auto_size(true).build()?;
//! assert_eq!(pool.run(|| 6 * 7).await?, 42);
//! pool.close_async().await;
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```
//!
//! # Where to look
//!
//! | To | Use |
//! |---|---|
//! | set a pool's size, queue and hooks | [`ExecutorBuilder`] |
//! | let the pool choose its size | [`auto_size`](ExecutorBuilder::auto_size) |
//! | give a task a name, a priority, an order or a deadline | [`TaskBuilder`] |
//! | keep one tenant or one kind of task from taking the pool | [`group`](TaskBuilder::group), [`fair_sharing`](ExecutorBuilder::fair_sharing) |
//! | run a task later, periodically or until it succeeds | [`delay`](TaskBuilder::delay), [`every`](TaskBuilder::every), [`retry`](TaskBuilder::retry) |
//! | run one function over many items | [`map`](ThreadPoolExecutor::map) |
//! | give each worker a connection of its own | [`StatefulPool`] |
//! | refuse a request before reading its body | [`Permit`] |
//! | stop a task | [`TaskHandle::cancel`], [`is_cancelled`] |
//! | find out why a pool is slow | [`diagnosis`] |
//! | read a pool's numbers, or send them to Prometheus or OpenTelemetry | [`stats`], [`export`] |
#![cfg_attr(
    feature = "config",
    doc = "| declare pools in a file, and reload it live | [`pools`] |"
)]
//! | test code that uses a pool, without waiting | [`TestDriver`] |
//!
//! The `docs` folder of the package has a tutorial, recipes and the rest of the manual.
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `prometheus` | yes | `MetricsEndpoint`, which serves `/metrics`; turns on `tower` and `tokio` |
//! | `tower` | yes | `StatusPage` and `PoolService` |
//! | `tokio` | yes | tasks that can use their submitter's runtime, and a drop that never blocks a runtime's only thread |
//! | `config` | yes | the `pools` module, and serde for [`PoolConfig`] and [`Stats`] |
//! | `backoff` | yes | `Backoff`, the usual pauses between retries |
//! | `metrics_0_24` | yes | publishing to a recorder on `metrics` 0.24, as well as on 0.25 |
//! | `macros` | no | `#[offload]`, which makes a function run on a pool |
//! | `prometheus_0_14`, `prometheus_client_0_26` | no | `export::MetricsCollector`, for those crates' registries |
//! | `opentelemetry` | no | `OtlpExport`, `export::register_instruments`, `linked_trace`, and trace context across threads |

pub mod diagnosis;
pub mod export;
#[cfg(feature = "config")]
pub mod pools;
pub mod queue;
pub mod stats;

/// Types and traits that only appear in signatures. The compiler infers them, so you seldom write one.
///
/// A [`TaskBuilder`] or a [`Permit`] has two type parameters. `M` says whether an `Err` from the task is a
/// failure, and `S` says whether the task takes its worker's state. The traits are sealed.
pub mod marker {
    pub use crate::executor::{NoState, Resubmitted, WithState};
    pub use crate::task::{ErrorMode, PlainResults, ReportErrors, Unclaimed};
}

mod config;
mod executor;
mod groups;
mod log;
mod os;
mod permits;
mod process;
mod scheduler;
mod schedules;
mod sizing;
mod sync;
mod task;
mod telemetry;
mod time;
mod wait;
mod worker_state;

pub use config::{ConfigError, PoolConfig, QueueCapacity, RejectionPolicy};
/// Makes every call of a function a task on a pool of the [installed](Pools::install) set.
///
/// ```
/// #[crewpool::offload("mail")]
/// fn send(to: String) -> String {
///     format!("sent to {to}")
/// }
///
/// let _pools = crewpool::Pools::builder().toml("[pools.mail]").build()?.install()?;
/// assert_eq!(send("support".into())?.join()?, "sent to support");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
#[cfg(feature = "macros")]
pub use crewpool_macros::offload;
#[cfg(feature = "backoff")]
pub use executor::Backoff;
#[cfg(feature = "tower")]
pub use executor::PoolService;
pub use executor::{
    Batch, BatchStream, ExecutorBuilder, Permit, Rejected, RetryBuilder, Schedule, ShutdownReport,
    StatefulPool, TaskBuilder, TaskHandle, TestDriver, ThreadPoolExecutor, UnstartedTask,
};
pub use metrics;
pub use scheduler::WorkerThread;
pub use stats::counts::RejectReason;
pub use task::{
    CancelToken, Cancelled, FailureCause, JoinError, JoinErrorKind, Priority, TaskFailure,
    TaskInfo, cancel_token, is_cancelled, is_past_deadline, sleep,
};

// The main items of each module.
#[cfg(feature = "prometheus")]
#[doc(no_inline)]
pub use export::MetricsEndpoint;
#[cfg(feature = "opentelemetry")]
#[doc(no_inline)]
pub use export::OtlpExport;
#[cfg(feature = "tower")]
#[doc(no_inline)]
pub use export::StatusPage;
#[cfg(feature = "config")]
#[doc(no_inline)]
pub use pools::{Pools, shutdown_signal};
#[doc(no_inline)]
pub use {export::render_metrics, queue::BlockingQueue, stats::Stats};

// The other paths of 0.1.0. They keep working, and each item is documented in its module.
#[cfg(feature = "opentelemetry")]
#[doc(hidden)]
pub use export::OtlpError;
#[cfg(feature = "prometheus")]
#[doc(hidden)]
pub use export::{EndpointBuilder, EndpointError, metrics_exporter_prometheus, with_buckets};
#[cfg(feature = "config")]
#[doc(hidden)]
pub use pools::{
    InstalledPools, OffloadError, PoolsBuilder, PoolsError, PoolsReport, ShutdownSignal,
};
#[doc(hidden)]
pub use {
    export::publish_metrics,
    marker::{ErrorMode, PlainResults, ReportErrors, Unclaimed},
    queue::{PutError, TakeError},
    stats::{Dropped, Failed, PoolState, Rejections, RunningTask, Saturation},
};

// For the code that `#[offload]` writes, and for the model checker.
#[cfg(feature = "config")]
#[doc(hidden)]
pub use pools::offload::{__offload_later, __offload_pool, __offload_pool_with_state};
#[cfg(crewpool_model)]
#[doc(hidden)]
pub use sync::clock as model_clock;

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
