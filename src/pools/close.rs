//! Closes a set: side by side, except that a pool waits for those that feed it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fmt, mem};

use super::roster::{CLOSING_THREAD, Roster};
use super::set::Set;
use crate::ShutdownReport;
use crate::executor::DropWait;
use crate::wait::off_thread;

/// How the closing of a set went.
#[derive(Debug)]
#[non_exhaustive]
pub struct PoolsReport {
    /// Whether the threads of every pool have exited.
    pub terminated: bool,
    /// Each pool's report, in the order declared.
    pub pools: Vec<ShutdownReport>,
    /// How long the whole took.
    pub waited: Duration,
}

impl fmt::Display for PoolsReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for report in &self.pools {
            writeln!(f, "{report}")?;
        }
        let state = if self.terminated { "all pools closed" } else { "some pools still at work" };
        write!(f, "{state} after {:.1?}", self.waited)
    }
}

impl Set {
    pub(super) fn close(self: &Arc<Self>) -> PoolsReport {
        if self.roster.read().includes_this_thread() {
            drop(self.close_async());
            return PoolsReport { terminated: false, pools: Vec::new(), waited: Duration::ZERO };
        }
        self.has_closer.store(true, Relaxed);
        self.close_pools(&mut self.has_closed.lock())
    }

    pub(super) fn close_async(
        self: &Arc<Self>,
    ) -> impl Future<Output = PoolsReport> + Send + use<> {
        self.has_closer.store(true, Relaxed);
        let set = Arc::clone(self);
        off_thread(CLOSING_THREAD, move || set.close_pools(&mut set.has_closed.lock()))
    }

    /// A close on another thread may have no limit, so a panicking thread does not wait behind it.
    pub(super) fn drop_wait(&self) -> DropWait {
        match DropWait::on_this_thread() {
            DropWait::WhileTasksFinish if self.has_closer.load(Relaxed) => DropWait::Never,
            wait => wait,
        }
    }

    /// Closes, but never waits a second time for a pool that has run out its limit.
    pub(super) fn finish_closing(self: &Arc<Self>, wait: DropWait) {
        if self.roster.read().includes_this_thread() {
            self.close();
            return;
        }
        let mut has_closed = self.has_closed.lock();
        if !mem::replace(&mut *has_closed, true) {
            self.seal();
            let roster = self.roster.read().clone();
            roster.in_closing_order(|pool| pool.close_for_drop(wait));
        }
    }

    fn seal(&self) {
        self.roster.write().sealed = true;
        self.watcher.lock().take();
    }

    fn close_pools(&self, has_closed: &mut bool) -> PoolsReport {
        let started = Instant::now();
        self.seal();
        let roster = self.roster.read().clone();
        let pools = roster.in_closing_order(|pool| pool.close());
        *has_closed = true;
        let terminated = pools.iter().all(|report| report.terminated);
        PoolsReport { terminated, pools, waited: started.elapsed() }
    }

    /// Drops the set's handles, which closes each pool that has no other.
    pub(super) fn release(self: &Arc<Self>) {
        self.seal();
        let set = Arc::clone(self);
        let wait = self.drop_wait();
        let release = move |wait| {
            // A reload or a close in progress holds handles, so ours would not be the last.
            let _quiet = (set.last_read.lock(), set.has_closed.lock());
            let emptied = Roster { sealed: true, ..Roster::default() };
            let roster = mem::replace(&mut *set.roster.write(), emptied);
            roster.in_closing_order(|pool| pool.drop_with(wait));
        };
        if wait == DropWait::Never || self.roster.read().includes_this_thread() {
            drop(off_thread(CLOSING_THREAD, move || release(DropWait::AsConfigured)));
        } else {
            release(wait);
        }
    }
}
