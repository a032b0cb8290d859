//! Every item that 0.1.0 exported is still at the crate's root. If not, this file does not compile.

#![expect(unused_imports, reason = "importing them is the check")]

#[cfg(feature = "macros")]
use crewpool::offload;
use crewpool::{
    BlockingQueue, Cancelled, ConfigError, Dropped, ErrorMode, ExecutorBuilder, Failed,
    FailureCause, JoinError, JoinErrorKind, PlainResults, PoolConfig, PoolState, Priority,
    PutError, QueueCapacity, RejectReason, Rejected, RejectionPolicy, Rejections, ReportErrors,
    RunningTask, Saturation, ShutdownReport, Stats, TakeError, TaskBuilder, TaskFailure,
    TaskHandle, TaskInfo, ThreadPoolExecutor, Unclaimed, UnstartedTask, WorkerThread, is_cancelled,
    is_past_deadline, metrics, publish_metrics, sleep,
};
#[cfg(feature = "prometheus")]
use crewpool::{
    EndpointBuilder, EndpointError, MetricsEndpoint, metrics_exporter_prometheus, with_buckets,
};
#[cfg(feature = "config")]
use crewpool::{
    InstalledPools, OffloadError, Pools, PoolsBuilder, PoolsError, PoolsReport, ShutdownSignal,
    shutdown_signal,
};
#[cfg(feature = "opentelemetry")]
use crewpool::{OtlpError, OtlpExport};
