//! What has been decided under the locks and is done after them, because it is slow or is user code.

use super::slots::SlotIndex;
use super::timers::Duty;
use crate::task::{Job, JoinErrorKind};
use crate::wait::Wakeups;

#[derive(Default)]
pub(super) struct Effects {
    pub wakeups: Wakeups,
    pub threads: Vec<NewThread>,
    /// Cancelled and evicted tasks, whose closures the calling thread drops.
    pub dropped: Vec<(Job, JoinErrorKind)>,
}

/// A thread to start.
#[derive(Clone, Copy)]
pub(super) enum NewThread {
    Worker(Reservation),
    Background(Duty),
}

/// A slot whose worker or spare is yet to be spawned.
#[derive(Clone, Copy)]
pub(super) struct Reservation {
    pub slot: SlotIndex,
    pub number: u64,
}

impl Effects {
    /// A thread may be started by the user's factory.
    #[inline]
    pub fn runs_user_code(&self) -> bool {
        self.wakeups.runs_user_code() || !self.threads.is_empty() || !self.dropped.is_empty()
    }
}
