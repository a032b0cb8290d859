//! The process's one installed set, which `#[offload]` submits to.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::RwLock;

use super::error::{PoolsError, list};
use super::handle::Pools;
use super::roster::CLOSING_THREAD;
use crate::executor::DropWait;
use crate::wait::off_thread;
use crate::{Rejected, ThreadPoolExecutor};

static INSTALLED: RwLock<Option<Installed>> = RwLock::new(None);

struct Installed {
    pools: Pools,
    /// Without its guard, a set is installed only until it has drained or another takes its place.
    has_guard: bool,
}

impl Pools {
    /// Makes this the set that `#[offload]` functions submit to, until the guard is dropped.
    ///
    /// ```
    /// let pools = crewpool::Pools::builder().toml("[pools.mail]").build()?;
    /// let installed = pools.install()?;
    /// assert!(crewpool::Pools::installed().is_some());
    /// drop(installed);
    /// assert!(pools.get("mail").unwrap().is_terminated());
    /// # Ok::<(), crewpool::PoolsError>(())
    /// ```
    ///
    /// # Errors
    /// If a set is installed already.
    pub fn install(&self) -> Result<InstalledPools, PoolsError> {
        let mut installed = INSTALLED.write();
        if installed.as_ref().is_some_and(|set| set.has_guard) {
            return Err(PoolsError::new(
                "a set of pools is installed already; drop its guard first",
            ));
        }
        let draining = installed.replace(Installed { pools: self.clone(), has_guard: true });
        drop(installed);
        drop(draining);
        Ok(InstalledPools { pools: self.clone() })
    }

    /// The installed set, if there is one.
    pub fn installed() -> Option<Self> {
        INSTALLED.read().as_ref().map(|set| set.pools.clone())
    }
}

/// Keeps a set installed, and dereferences to it.
///
/// Dropping it closes the set and waits, unless the set was closed already, so leaving `main` loses
/// nothing. Async code awaits [`Pools::close_async`] first.
///
/// ```compile_fail
/// #![deny(unused_must_use)]
/// # fn main() -> Result<(), crewpool::PoolsError> {
/// crewpool::Pools::from_file("pools.toml")?.install()?; // would close the pools at once
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "dropping the guard closes the pools; keep it in a variable such as `_pools`"]
pub struct InstalledPools {
    pools: Pools,
}

impl Deref for InstalledPools {
    type Target = Pools;

    fn deref(&self) -> &Pools {
        &self.pools
    }
}

impl Drop for InstalledPools {
    fn drop(&mut self) {
        let wait = self.pools.set.drop_wait();
        if wait != DropWait::Never {
            return close_and_uninstall(&self.pools, wait);
        }
        INSTALLED.write().iter_mut().for_each(|set| set.has_guard = false);
        let pools = self.pools.clone();
        drop(off_thread(CLOSING_THREAD, move || {
            close_and_uninstall(&pools, DropWait::AsConfigured)
        }));
    }
}

/// In this order, draining tasks can still offload their follow-up work.
fn close_and_uninstall(pools: &Pools, wait: DropWait) {
    pools.set.finish_closing(wait);
    INSTALLED.write().take_if(|set| Arc::ptr_eq(&set.pools.set, &pools.set));
}

/// Why a call of an `#[offload]` function did not become a task.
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
}

/// `main` prints a returned error with `Debug`.
impl std::fmt::Debug for OffloadError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

/// Called by the code that `#[offload]` writes.
#[doc(hidden)]
pub fn __offload_pool(pool: &'static str) -> Result<ThreadPoolExecutor, OffloadError> {
    let installed = INSTALLED.read();
    let pools = &installed.as_ref().ok_or(OffloadError::NotInstalled)?.pools;
    pools.get(pool).ok_or_else(|| OffloadError::UnknownPool { pool, known: pools.names() })
}
