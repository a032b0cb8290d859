//! Closes a set: side by side, except that a pool waits for those that feed it.

use std::sync::{Arc, Once};
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

use parking_lot::Mutex;

use super::Pools;
use super::set::{Roster, Set};
use crate::wait::off_thread;
use crate::{ShutdownReport, ThreadPoolExecutor};

const CLOSING_THREAD: &str = "crewpool-close";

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

impl Pools {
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
        if self.set.roster.read().includes_this_thread() {
            drop(self.close_async());
            return PoolsReport { terminated: false, pools: Vec::new(), waited: Duration::ZERO };
        }
        self.set.close(&mut self.set.has_closed.lock())
    }

    /// [`close`](Self::close) for async code, on any runtime. Closing starts with this call, and goes
    /// on if the future is dropped.
    pub fn close_async(&self) -> impl Future<Output = PoolsReport> + Send + use<> {
        let set = Arc::clone(&self.set);
        off_thread(CLOSING_THREAD, move || set.close(&mut set.has_closed.lock()))
    }

    /// Closes, but never waits a second time for a pool that has run out its limit.
    pub(super) fn finish_closing(&self) {
        if self.set.roster.read().includes_this_thread() {
            self.close();
            return;
        }
        let mut has_closed = self.set.has_closed.lock();
        if !*has_closed {
            self.set.close(&mut has_closed);
        }
    }
}

impl Set {
    fn seal(&self) {
        self.roster.write().sealed = true;
        self.watcher.lock().take();
    }

    fn close(&self, has_closed: &mut bool) -> PoolsReport {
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
        let release = move || {
            // A reload or a close in progress holds handles, so ours would not be the last.
            let _quiet = (set.last_read.lock(), set.has_closed.lock());
            let emptied = Roster { sealed: true, ..Roster::default() };
            let roster = mem::replace(&mut *set.roster.write(), emptied);
            roster.in_closing_order(drop);
        };
        if self.roster.read().includes_this_thread() {
            drop(off_thread(CLOSING_THREAD, release));
        } else {
            release();
        }
    }
}

impl Roster {
    fn includes_this_thread(&self) -> bool {
        self.members.iter().any(|member| member.pool.is_own_worker())
    }

    /// Gives each pool to `end` on a thread of its own, once `end` has returned for its feeders.
    fn in_closing_order<R: Send>(self, end: impl Fn(ThreadPoolExecutor) -> R + Sync) -> Vec<R> {
        struct Step<R> {
            feeders: Vec<usize>,
            pool: Mutex<Option<ThreadPoolExecutor>>,
            result: Mutex<Option<R>>,
            done: Once,
        }

        let steps: Vec<_> = (self.members.iter())
            .map(|member| Step {
                feeders: (member.declaration.close_after.iter())
                    .filter_map(|feeder| self.position(feeder))
                    .collect(),
                pool: Mutex::new(Some(member.pool.clone())),
                result: Mutex::new(None),
                done: Once::new(),
            })
            .collect();
        drop(self.members);

        let run = |step: &Step<R>| {
            step.done.call_once(|| {
                step.feeders.iter().for_each(|&feeder| steps[feeder].done.wait());
                *step.result.lock() = step.pool.lock().take().map(&end);
            });
        };
        thread::scope(|scope| {
            for step in self.closing_order.iter().map(|&index| &steps[index]) {
                let thread = thread::Builder::new().name(CLOSING_THREAD.to_owned());
                if thread.spawn_scoped(scope, move || run(step)).is_err() {
                    // Slower but safe, because every feeder has been started.
                    run(step);
                }
            }
        });
        steps.into_iter().filter_map(|step| step.result.into_inner()).collect()
    }
}
