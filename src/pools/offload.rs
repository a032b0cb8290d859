//! What the code that `#[offload]` writes calls.

use std::any::type_name;

use super::error::list;
use super::handle::Pools;
use super::installed::with_installed;
use crate::{JoinError, Rejected, StatefulPool, ThreadPoolExecutor};

/// Why a call of an `#[offload]` function did not become a task or, with the option `run`, gave no value.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum OffloadError {
    /// The pool refused the task, which this holds.
    #[error(transparent)]
    Rejected(#[from] Rejected),
    /// The installed set has no pool of this name.
    #[error("there is no pool {pool:?}; declare it, or use one of {}", list(known))]
    #[non_exhaustive]
    UnknownPool {
        /// The name in the attribute.
        pool: &'static str,
        /// The names of the installed pools.
        known: Vec<String>,
    },
    /// No set is installed.
    #[error(
        "no pools are installed; call `Pools::install` first, and keep the guard that it returns"
    )]
    NotInstalled,
    /// The function takes a worker's state, and the pool's workers have none of that type.
    #[error(
        "the workers of pool {pool:?} have no `{state}`; give them one with `PoolsBuilder::worker_state`"
    )]
    #[non_exhaustive]
    NoSuchState {
        /// The name in the attribute.
        pool: &'static str,
        /// The type that the function takes.
        state: &'static str,
    },
    /// With the option `run`: the task panicked or never ran.
    #[error(transparent)]
    Join(#[from] JoinError),
}

/// `main` prints a returned error with `Debug`.
impl std::fmt::Debug for OffloadError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

fn find<P>(
    pool: &'static str,
    get: impl FnOnce(&Pools) -> Option<P>,
    state: &'static str,
) -> Result<P, OffloadError> {
    let found = with_installed(|pools| {
        get(pools).ok_or_else(|| match pools.get(pool) {
            Some(_) => OffloadError::NoSuchState { pool, state },
            None => OffloadError::UnknownPool { pool, known: pools.names() },
        })
    });
    found.unwrap_or(Err(OffloadError::NotInstalled))
}

#[doc(hidden)]
pub fn __offload_pool(pool: &'static str) -> Result<ThreadPoolExecutor, OffloadError> {
    find(pool, |pools| pools.get(pool), "")
}

#[doc(hidden)]
pub fn __offload_pool_with_state<S: 'static>(
    pool: &'static str,
) -> Result<StatefulPool<S>, OffloadError> {
    find(pool, |pools| pools.get_with_state(pool), type_name::<S>())
}

#[doc(hidden)]
pub async fn __offload_later<T, E: Into<OffloadError>>(
    submission: Result<impl Future<Output = Result<T, E>>, OffloadError>,
) -> Result<T, OffloadError> {
    submission?.await.map_err(Into::into)
}
