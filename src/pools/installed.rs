//! The installed set, which `#[offload]` submits to.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::RwLock;

use super::error::PoolsError;
use super::handle::Pools;
use super::per_test::{self, Installation};
use super::roster::CLOSING_THREAD;
use crate::executor::DropWait;
use crate::wait::off_thread;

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
                "a set of pools is installed already; drop its guard first, or in a test call `install_for_test`",
            ));
        }
        let draining = installed.replace(Installed { pools: self.clone(), has_guard: true });
        drop(installed);
        drop(draining);
        Ok(InstalledPools { pools: self.clone(), for_test: None })
    }

    /// [`install`](Self::install) for one test, so that tests with pools of their own can run in parallel.
    ///
    /// The set is seen by this thread, by the set's own tasks, and within this thread's tokio runtime.
    /// On another thread of the test, call this again: only the first guard closes the set.
    ///
    /// ```
    /// use crewpool::Pools;
    ///
    /// let _pools = Pools::builder().toml("[pools.mail]").build()?.install_for_test();
    /// assert!(Pools::installed().is_some());
    /// assert!(std::thread::spawn(Pools::installed).join().unwrap().is_none());
    /// # Ok::<(), crewpool::PoolsError>(())
    /// ```
    pub fn install_for_test(&self) -> InstalledPools {
        InstalledPools { pools: self.clone(), for_test: Some(Installation::add(self)) }
    }

    /// The set that is installed for this thread's test, or else for the process.
    pub fn installed() -> Option<Self> {
        with_installed(Self::clone)
    }
}

pub(super) fn with_installed<R>(visit: impl FnOnce(&Pools) -> R) -> Option<R> {
    match per_test::of_this_thread() {
        Some(pools) => Some(visit(&pools)),
        None => INSTALLED.read().as_ref().map(|set| visit(&set.pools)),
    }
}

/// Keeps a set installed, and dereferences to it.
///
/// Dropping it closes the set and waits, unless the set was closed already, so leaving `main` loses
/// nothing. Async code awaits [`Pools::close_async`] first.
#[derive(Debug)]
#[must_use = "dropping the guard closes the pools; keep it in a variable such as `_pools`"]
pub struct InstalledPools {
    pools: Pools,
    for_test: Option<Installation>,
}

impl Deref for InstalledPools {
    type Target = Pools;

    fn deref(&self) -> &Pools {
        &self.pools
    }
}

impl Drop for InstalledPools {
    fn drop(&mut self) {
        let for_test = self.for_test;
        match for_test {
            Some(installation) if !installation.is_first => return installation.remove(),
            Some(installation) => installation.end_test(),
            None => {}
        }
        let wait = self.pools.set.drop_wait();
        if wait != DropWait::Never {
            return close_and_uninstall(&self.pools, for_test, wait);
        } else if for_test.is_none() {
            INSTALLED.write().iter_mut().for_each(|set| set.has_guard = false);
        }
        let pools = self.pools.clone();
        drop(off_thread(CLOSING_THREAD, move || {
            close_and_uninstall(&pools, for_test, DropWait::AsConfigured)
        }));
    }
}

/// In this order, draining tasks can still offload their follow-up work.
fn close_and_uninstall(pools: &Pools, for_test: Option<Installation>, wait: DropWait) {
    pools.set.finish_closing(wait);
    match for_test {
        Some(installation) => installation.remove(),
        None => drop(INSTALLED.write().take_if(|set| Arc::ptr_eq(&set.pools.set, &pools.set))),
    }
}
