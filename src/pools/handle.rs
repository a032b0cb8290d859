//! The public handle of a set of named pools.

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

use super::close::PoolsReport;
use super::error::PoolsError;
use super::set::Set;
use super::watch;
use crate::{StatefulPool, ThreadPoolExecutor};

/// A set of named pools, declared in files or in code. It is a cheap `Clone + Send + Sync` handle.
///
/// Dropping the last handle lets go of the pools in closing order, so each one that has no other
/// handle drains before the drop returns.
///
/// ```no_run
/// let pools = crewpool::Pools::from_file("pools.toml")?;
/// pools.watch()?;
/// let mail = pools.get("mail").ok_or("pools.toml declares no pool named mail")?;
/// mail.execute(|| println!("sent"))?;
/// println!("{}", pools.close());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Pools {
    pub(super) set: Arc<Set>,
    _owner: Arc<Owner>,
}

/// Counts users' handles apart from background threads', so that it is a user's drop that waits.
struct Owner(Arc<Set>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.release();
    }
}

impl Pools {
    pub(super) fn new(set: Set) -> Self {
        let set = Arc::new(set);
        Self { _owner: Arc::new(Owner(Arc::clone(&set))), set }
    }

    /// The pool of exactly this name. The handle stays good across reloads.
    pub fn get(&self, name: &str) -> Option<ThreadPoolExecutor> {
        let roster = self.set.roster.read();
        roster.position(name).map(|index| roster.members[index].pool.clone())
    }

    /// The pool of this name, if [`worker_state`](crate::PoolsBuilder::worker_state) gave its workers an `S`.
    pub fn get_with_state<S: 'static>(&self, name: &str) -> Option<StatefulPool<S>> {
        let pool = self.get(name)?;
        let makes = pool.scheduler().hooks.state.as_ref()?.makes;
        (makes == TypeId::of::<S>()).then(|| StatefulPool::new(pool))
    }

    /// Every pool, in the order declared.
    pub fn all(&self) -> Vec<ThreadPoolExecutor> {
        self.set.pools()
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.all().iter().map(|pool| pool.name().to_owned()).collect()
    }

    /// Reads the files again and applies every change, or none. [`watch`](Self::watch) does this by
    /// itself.
    ///
    /// Each declared pool takes exactly its declared settings, also over an earlier `reconfigure`.
    /// A new pool is built. A pool that is no longer declared stays as it is.
    ///
    /// # Errors
    /// If loading would fail, if a setting that is fixed on a live pool has changed, or if the set is
    /// closed. The failure is also logged and counted.
    pub fn reload(&self) -> Result<(), PoolsError> {
        self.set.reload()
    }

    /// From now until the set closes, [reloads](Self::reload) it when a file's content has changed and
    /// then stayed the same for half a second. Calling this again does nothing.
    ///
    /// # Errors
    /// If the set has no file, or the watching thread cannot start.
    pub fn watch(&self) -> Result<(), PoolsError> {
        watch::start(&self.set)
    }

    /// Stops watching, and closes each pool as its settings say.
    ///
    /// Pools close side by side, so the wait is the longest limit and not their sum. A pool with
    /// `close_after` accepts work until those pools have closed, and its own limit starts then.
    ///
    /// A worker of one of these pools cannot wait for itself. There the closing goes on in the
    /// background, and the report is empty and not `terminated`.
    ///
    /// ```
    /// let pools = crewpool::Pools::builder()
    ///     .toml("[pools.mail]\n[pools.audit]\nclose_after = ['mail']")
    ///     .build()?;
    /// let audit = pools.get("audit").unwrap();
    /// pools.get("mail").unwrap().execute(move || audit.execute(|| println!("sent")).unwrap())?;
    ///
    /// let report = pools.close();
    /// assert!(report.terminated);
    /// assert!(report.pools.iter().all(|pool| pool.completed == 1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn close(&self) -> PoolsReport {
        self.set.close()
    }

    /// [`close`](Self::close) for async code, on any runtime. Closing starts with this call, and goes
    /// on if the future is dropped.
    pub fn close_async(&self) -> impl Future<Output = PoolsReport> + Send + use<> {
        self.set.close_async()
    }
}

impl fmt::Debug for Pools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pools").field(&self.names()).finish()
    }
}
