//! The state that a set's handles and background threads share.

use std::sync::atomic::AtomicBool;
use std::sync::mpsc;

use parking_lot::{Mutex, RwLock};

use super::roster::Roster;
use super::sources::{Contents, Sources};
use crate::{ExecutorBuilder, ThreadPoolExecutor};

pub(super) type Hooks = Box<dyn Fn(&str, ExecutorBuilder) -> ExecutorBuilder + Send + Sync>;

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
    /// Whether `close` or `close_async` has been called.
    pub(super) has_closer: AtomicBool,
}

impl Set {
    /// A set with no pools yet.
    pub(super) fn new(sources: Sources, hooks: Vec<Hooks>, files: Contents) -> Self {
        Self {
            sources,
            hooks,
            roster: RwLock::default(),
            last_read: Mutex::new(files),
            watcher: Mutex::default(),
            has_closed: Mutex::default(),
            has_closer: AtomicBool::new(false),
        }
    }

    pub(super) fn pools(&self) -> Vec<ThreadPoolExecutor> {
        self.roster.read().members.iter().map(|member| member.pool.clone()).collect()
    }
}
