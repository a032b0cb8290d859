//! Runs user code so that its panic stops there. The panic hook has already printed it.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// `None` if `code` panicked.
pub(crate) fn contain<R>(code: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(code)).map_err(dispose).ok()
}

/// Drops a value whose destructor may panic.
pub(crate) fn dispose<T>(value: T) {
    let Err(payload) = catch_unwind(AssertUnwindSafe(|| drop(value))) else { return };
    // A payload's own destructor can panic with another such payload, without end.
    if let Err(again) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        std::mem::forget(again);
    }
}

/// Runs `task` exactly once: inside `wrapper`, or after it if it panics first or never calls it.
pub(crate) fn run_within<R>(wrapper: impl FnOnce(&mut dyn FnMut()), task: impl FnOnce() -> R) -> R {
    let (mut task, mut result) = (Some(task), None);
    let mut once = || {
        if let Some(task) = task.take() {
            result = Some(task());
        }
    };
    contain(|| wrapper(&mut once));
    once();
    result.expect("the task catches its own panics")
}
