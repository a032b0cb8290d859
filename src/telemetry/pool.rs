//! How telemetry holds a pool. Only this file calls the scheduler.

use std::sync::{Arc, Weak};

use crate::scheduler::Scheduler;
use crate::stats::{PoolState, Snapshot};

/// References that were taken under a lock and must be dropped after it. The last reference to a
/// pool drops its hooks, which are user code.
pub(super) type Borrowed = Vec<Arc<Scheduler>>;

/// Keeps a pool alive until it has terminated, so that its final counts are read. After that it
/// only watches, since a terminated pool still counts refusals for as long as a user holds it.
pub(super) struct Pool {
    scheduler: Weak<Scheduler>,
    phase: Phase,
}

enum Phase {
    Open(Arc<Scheduler>),
    /// The latest snapshot.
    Terminated(Box<Snapshot>),
}

impl Pool {
    pub fn new(scheduler: &Arc<Scheduler>) -> Self {
        Self { scheduler: Arc::downgrade(scheduler), phase: Phase::Open(scheduler.clone()) }
    }

    pub fn snapshot(&mut self, borrowed: &mut Borrowed) -> Snapshot {
        let scheduler = match &self.phase {
            Phase::Open(scheduler) => scheduler.clone(),
            Phase::Terminated(latest) => match self.scheduler.upgrade() {
                Some(scheduler) => scheduler,
                None => return Snapshot::clone(latest),
            },
        };
        let snapshot = scheduler.snapshot();
        if snapshot.stats.state == PoolState::Terminated {
            self.phase = Phase::Terminated(Box::new(snapshot.clone()));
        }
        borrowed.push(scheduler);
        snapshot
    }

    /// Takes the latest counts of a terminated pool, and stops keeping it alive.
    pub fn release_if_terminated(&mut self, borrowed: &mut Borrowed) {
        if !matches!(&self.phase, Phase::Open(scheduler) if !scheduler.is_terminated()) {
            self.snapshot(borrowed);
        }
    }

    /// It has been dropped, so its latest snapshot is final.
    pub fn is_gone(&self) -> bool {
        self.scheduler.strong_count() == 0
    }

    pub fn is(&self, scheduler: &Arc<Scheduler>) -> bool {
        self.scheduler.as_ptr() == Arc::as_ptr(scheduler)
    }

    #[cfg(feature = "tower")]
    pub fn upgrade(&self) -> Option<Arc<Scheduler>> {
        self.scheduler.upgrade()
    }
}
