//! How long dropping a pool may wait for its tasks.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DropWait {
    /// As `close` does.
    AsConfigured,
    /// The thread is panicking, and the tasks may be waiting for something that it will now never do.
    WhileTasksFinish,
    /// The tasks may need the runtime that this thread drives. The process's exit waits for them.
    Never,
}

impl DropWait {
    pub fn on_this_thread() -> Self {
        if is_only_runtime_thread() {
            Self::Never
        } else if std::thread::panicking() {
            Self::WhileTasksFinish
        } else {
            Self::AsConfigured
        }
    }
}

#[cfg(feature = "tokio")]
fn is_only_runtime_thread() -> bool {
    use tokio::runtime::{Handle, RuntimeFlavor};
    Handle::try_current().is_ok_and(|runtime| {
        let has_one_thread = runtime.runtime_flavor() == RuntimeFlavor::CurrentThread
            || (runtime.metrics().num_workers() == 1 && tokio::task::try_id().is_some());
        has_one_thread && !crate::task::is_on_loan(&runtime)
    })
}

#[cfg(not(feature = "tokio"))]
fn is_only_runtime_thread() -> bool {
    false
}
