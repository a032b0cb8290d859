//! The pool as its users hold it.

mod builder;
mod drop_wait;
mod handle;
mod pool;
mod rejected;
mod report;
mod resubmit;
mod shortcuts;
mod stateful;
mod submission;
mod task_builder;

pub use builder::ExecutorBuilder;
#[cfg(feature = "config")]
pub(crate) use drop_wait::DropWait;
pub use handle::TaskHandle;
pub use pool::ThreadPoolExecutor;
pub use rejected::{Rejected, UnstartedTask};
pub use report::ShutdownReport;
pub use resubmit::Resubmitted;
pub use stateful::{StatefulPool, WithState};
pub use task_builder::{NoState, TaskBuilder};
