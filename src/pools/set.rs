//! The public handle of a set of named pools, and the state behind it.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, mpsc};

use parking_lot::{Mutex, RwLock};

use super::declaration::Declaration;
use super::sources::{Contents, Sources};
use super::{PoolsBuilder, PoolsError};
use crate::{ExecutorBuilder, ThreadPoolExecutor};

pub(super) type Hooks = Box<dyn Fn(&str, ExecutorBuilder) -> ExecutorBuilder + Send + Sync>;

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

pub(super) struct Set {
    pub(super) sources: Sources,
    pub(super) hooks: Vec<Hooks>,
    pub(super) roster: RwLock<Roster>,
    /// What the files held at the last attempt to load them. Held for the whole of a reload.
    pub(super) last_read: Mutex<Contents>,
    /// Dropping this stops the watching thread.
    pub(super) watcher: Mutex<Option<mpsc::Sender<()>>>,
    /// Whether a close has finished. Held for the whole of one.
    pub(super) has_closed: Mutex<bool>,
}

#[derive(Clone, Default)]
pub(super) struct Roster {
    pub(super) members: Vec<Member>,
    /// Indexes of `members`, feeders first.
    pub(super) closing_order: Vec<usize>,
    /// Set when closing begins, so that no pool joins too late to be closed.
    pub(super) sealed: bool,
}

#[derive(Clone)]
pub(super) struct Member {
    pub(super) pool: ThreadPoolExecutor,
    pub(super) declaration: Arc<Declaration>,
}

/// Counts users' handles apart from background threads', so that it is a user's drop that waits.
struct Owner(Arc<Set>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.release();
    }
}

impl Pools {
    /// Builds the pools that a `.toml`, `.yaml` or `.yml` file declares, with overrides from
    /// variables such as `CREWPOOL_POOLS_MAIL_MAX_THREADS`.
    ///
    /// # Errors
    /// As for [`PoolsBuilder::build`].
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, PoolsError> {
        Self::builder().file(path).build()
    }

    /// Starts a set with hooks, or from something other than one file.
    pub fn builder() -> PoolsBuilder {
        PoolsBuilder::new()
    }

    pub(super) fn empty(sources: Sources, hooks: Vec<Hooks>, files: Contents) -> Self {
        let set = Arc::new(Set {
            sources,
            hooks,
            roster: RwLock::default(),
            last_read: Mutex::new(files),
            watcher: Mutex::default(),
            has_closed: Mutex::default(),
        });
        Self { _owner: Arc::new(Owner(Arc::clone(&set))), set }
    }

    /// The pool of exactly this name. The handle stays good across reloads.
    pub fn get(&self, name: &str) -> Option<ThreadPoolExecutor> {
        let roster = self.set.roster.read();
        roster.position(name).map(|index| roster.members[index].pool.clone())
    }

    /// Every pool, in the order declared.
    pub fn all(&self) -> Vec<ThreadPoolExecutor> {
        self.set.pools()
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.all().iter().map(|pool| pool.name().to_owned()).collect()
    }
}

impl Set {
    pub(super) fn pools(&self) -> Vec<ThreadPoolExecutor> {
        self.roster.read().members.iter().map(|member| member.pool.clone()).collect()
    }
}

impl Roster {
    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.members.iter().position(|member| member.declaration.name == name)
    }
}

impl fmt::Debug for Pools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pools").field(&self.names()).finish()
    }
}
