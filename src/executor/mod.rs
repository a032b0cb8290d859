//! The pool as its users hold it.

#[cfg(feature = "backoff")]
mod backoff;
mod batch;
mod builder;
mod drop_wait;
mod handle;
mod options;
mod owner;
mod permit;
mod pool;
mod rejected;
mod report;
mod resubmit;
mod retry;
mod retry_forms;
mod schedule;
#[cfg(feature = "tower")]
mod service;
mod shortcuts;
mod stateful;
mod submission;
mod task_builder;
mod task_forms;
mod test_driver;

#[cfg(feature = "backoff")]
pub use backoff::Backoff;
pub use batch::{Batch, BatchStream};
pub use builder::ExecutorBuilder;
#[cfg(feature = "config")]
pub(crate) use drop_wait::DropWait;
pub use handle::TaskHandle;
pub use permit::Permit;
pub use pool::ThreadPoolExecutor;
pub use rejected::{Rejected, UnstartedTask};
pub use report::ShutdownReport;
pub use resubmit::Resubmitted;
pub use retry::RetryBuilder;
pub use schedule::Schedule;
#[cfg(feature = "tower")]
pub use service::PoolService;
pub use stateful::{StatefulPool, WithState};
pub use task_builder::{NoState, TaskBuilder};
pub use test_driver::TestDriver;
