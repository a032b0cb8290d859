//! What loading, reloading and installing a set can fail with.

use std::fmt;

use crate::config::quote;

const MAX_LISTED: usize = 32;

/// Why a set of pools could not be loaded, reloaded, watched or installed.
///
/// The message names the file or environment variable, the pool and the key, and shows a right form.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct PoolsError {
    message: String,
}

impl PoolsError {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into() }
    }

    pub(super) fn at(origin: impl fmt::Display, problem: impl fmt::Display) -> Self {
        Self::new(format!("{origin}: {problem}"))
    }

    pub(super) fn in_pool(origin: &str, pool: &str, problem: impl fmt::Display) -> Self {
        Self::at(origin, format_args!("pool {}: {problem}", quote(pool)))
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
