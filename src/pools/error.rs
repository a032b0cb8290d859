//! What loading, reloading and installing a set can fail with.

use std::error::Error;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use crate::config::quote;

const MAX_LISTED: usize = 32;

/// Why a set of pools could not be loaded, reloaded, watched or installed.
///
/// The message names the file or environment variable, the pool and the key, and shows a right form.
#[derive(Clone)]
pub struct PoolsError {
    message: String,
    source: Option<Arc<dyn Error + Send + Sync>>,
}

// Nothing changes the source once it is here.
impl UnwindSafe for PoolsError {}
impl RefUnwindSafe for PoolsError {}

impl PoolsError {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), source: None }
    }

    pub(super) fn caused(
        origin: impl fmt::Display,
        cause: impl Error + Send + Sync + 'static,
    ) -> Self {
        Self { message: format!("{origin}: {cause}"), source: Some(Arc::new(cause)) }
    }

    pub(super) fn within(self, origin: &str) -> Self {
        Self { message: format!("{origin}: {}", self.message), ..self }
    }

    pub(super) fn at(origin: impl fmt::Display, problem: impl fmt::Display) -> Self {
        Self::new(format!("{origin}: {problem}"))
    }

    pub(super) fn in_pool(origin: &str, pool: &str, problem: impl fmt::Display) -> Self {
        Self::at(origin, format_args!("pool {}: {problem}", quote(pool)))
    }
}

impl Error for PoolsError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

impl PartialEq for PoolsError {
    fn eq(&self, other: &Self) -> bool {
        self.message == other.message
    }
}

impl Eq for PoolsError {}

impl fmt::Display for PoolsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The message as it is, because this is what a `main` that returns the error prints.
impl fmt::Debug for PoolsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Pool names for a message.
pub(super) fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let mut shown: Vec<_> =
        names.by_ref().take(MAX_LISTED).map(|name| quote(name.as_ref())).collect();
    shown.extend(names.next().map(|_| "...".to_owned()));
    shown.join(", ")
}
