//! What counts as a failure, and what hooks are told about a task.

use std::any::Any;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

/// Which task a hook is called for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskInfo {
    /// The pool's name.
    pub pool: Arc<str>,
    /// The name given with `task().name(..)`.
    pub name: Option<Arc<str>>,
    /// Where it was submitted.
    pub location: &'static Location<'static>,
}

impl fmt::Display for TaskInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("task ")?;
        self.name.iter().try_for_each(|name| write!(f, "{name:?} "))?;
        write!(f, "of pool {:?} from {}", self.pool, self.location)
    }
}

/// How a task failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FailureCause {
    /// It panicked.
    Panic,
    /// It was submitted with `report_errors` and returned `Err`.
    Error,
}

/// A failure that would otherwise go unseen, as passed to the pool's `on_failure` hook.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskFailure {
    /// The task.
    pub task: TaskInfo,
    /// How it failed.
    pub cause: FailureCause,
    /// The panic's message, or the error as it displays.
    pub message: String,
}

impl fmt::Display for TaskFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.cause == FailureCause::Panic { "panicked" } else { "failed" };
        write!(f, "{} {verb}: {}", self.task, self.message)
    }
}

/// A failure on its way out of a task.
#[derive(Debug)]
pub(crate) struct Fault {
    pub cause: FailureCause,
    pub message: String,
    /// The handle holds the panic, and reports it if it is dropped unread.
    pub held_by_handle: bool,
    /// Another attempt is to follow, so the task has not failed yet.
    pub is_retried: bool,
}

impl Fault {
    #[cold]
    pub fn error(message: String) -> Box<Self> {
        Box::new(Self {
            cause: FailureCause::Error,
            message,
            held_by_handle: false,
            is_retried: false,
        })
    }

    #[cold]
    pub fn panic(payload: &(dyn Any + Send)) -> Box<Self> {
        let text = payload.downcast_ref::<&str>().copied();
        let text = text.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        let message = text.unwrap_or("the payload is not text").to_owned();
        Box::new(Self {
            cause: FailureCause::Panic,
            message,
            held_by_handle: false,
            is_retried: false,
        })
    }
}

/// Marks a [`TaskBuilder`](crate::TaskBuilder) whose task fails only by panicking.
#[derive(Clone, Copy, Debug)]
pub enum PlainResults {}

/// Marks a [`TaskBuilder`](crate::TaskBuilder) whose task also fails by returning `Err`.
#[derive(Clone, Copy, Debug)]
pub enum ReportErrors {}

mod sealed {
    pub trait Sealed: 'static {}
    impl Sealed for super::PlainResults {}
    impl Sealed for super::ReportErrors {}

    /// Stable Rust can name the type `!` only as a function's output.
    pub trait Function {
        type Output;
    }

    impl<T> Function for fn() -> T {
        type Output = T;
    }
}

/// Decides whether a task that returned a `T` has failed.
#[diagnostic::on_unimplemented(
    message = "after `report_errors()`, a task must return a `Result` whose error is `Display`"
)]
pub trait ErrorMode<T>: sealed::Sealed {
    #[doc(hidden)]
    fn error_in(value: &T) -> Option<String>;
}

impl<T> ErrorMode<T> for PlainResults {
    #[inline]
    fn error_in(_: &T) -> Option<String> {
        None
    }
}

impl<T, E: fmt::Display> ErrorMode<Result<T, E>> for ReportErrors {
    fn error_in(value: &Result<T, E>) -> Option<String> {
        // The alternate form makes `anyhow` and its like include their causes.
        value.as_ref().err().map(|error| format!("{error:#}"))
    }
}

/// Allows `execute` only for a `T` that hides no failure when it is dropped unread.
#[diagnostic::on_unimplemented(
    message = "nobody would see the `{T}` that this task returns",
    label = "this task returns a value",
    note = "to have an `Err` counted and reported, write `pool.task().report_errors().execute(..)`",
    note = "to receive the value, use `submit` or `run`",
    note = "if it is an `async` block, spawn it on a runtime: a pool runs closures, not futures"
)]
pub trait Unclaimed<T>: ErrorMode<T> {}

#[diagnostic::do_not_recommend]
impl Unclaimed<()> for PlainResults {}
// With `()` as the only choice, rustc would assume it and suggest a semicolon, which loses the `Err`.
#[diagnostic::do_not_recommend]
impl Unclaimed<<fn() -> ! as sealed::Function>::Output> for PlainResults {}
impl<T, E: fmt::Display> Unclaimed<Result<T, E>> for ReportErrors {}
