//! The pool as its users hold it.

mod builder;
mod handle;
mod pool;
mod rejected;
mod report;
mod submission;
mod task_builder;

pub use builder::ExecutorBuilder;
pub use handle::TaskHandle;
pub use pool::ThreadPoolExecutor;
pub use rejected::{RejectReason, Rejected, UnstartedTask};
pub use report::ShutdownReport;
pub use task_builder::TaskBuilder;
