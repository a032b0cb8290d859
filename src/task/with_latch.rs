//! Lets a thread join one task, as far as its pool can tell, and yet be woken by something else.

use std::sync::Arc;

use super::failure::{Fault, TaskInfo};
use super::join_error::{JoinError, JoinErrorKind};
use super::promise::{LatestId, Promised};
use crate::wait::{Latch, Wakeups};

/// The task's promise in all but its latch.
pub(crate) struct WithLatch {
    pub task: Arc<dyn Promised>,
    pub latch: Arc<Latch>,
}

impl Promised for WithLatch {
    fn latch(&self) -> &Latch {
        &self.latch
    }

    fn latest_id(&self) -> &LatestId {
        self.task.latest_id()
    }

    fn run(&self, describe: &dyn Fn() -> TaskInfo) -> Option<Box<Fault>> {
        self.task.run(describe)
    }

    fn drop_closure(&self) -> bool {
        self.task.drop_closure()
    }

    fn explain(&self, error: JoinError) {
        self.task.explain(error);
    }

    fn fail(&self, kind: JoinErrorKind) -> Wakeups {
        self.task.fail(kind)
    }
}
