//! The pool's one timer queue, and the state of a background thread such as the one that watches it.

use std::sync::Arc;

use super::idle::Sleeper;
use crate::queue::SortedQueue;
use crate::sync::thread::Thread;
use crate::task::{Deadline, Job, TaskId};

/// What happens at a deadline.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    /// This accepted task expires.
    Task(TaskId),
    /// The task of the blocked submitter with this ticket expires.
    Submitter(u64),
    /// This delayed task is due.
    Due(TaskId),
}

#[derive(Default)]
pub(super) struct Timers {
    queue: SortedQueue<(Deadline, Timer), ()>,
    /// The tasks that have a `Timer::Due`, and its moment.
    delayed: SortedQueue<TaskId, (Deadline, Job)>,
}

impl Timers {
    pub fn add(&mut self, deadline: Option<Deadline>, timer: Timer) {
        if let Some(deadline) = deadline {
            self.queue.insert((deadline, timer), ());
        }
    }

    #[inline]
    pub fn remove(&mut self, deadline: Option<Deadline>, timer: Timer) {
        if let Some(deadline) = deadline {
            self.queue.remove((deadline, timer));
        }
    }

    #[inline]
    pub fn next_due(&self) -> Option<u64> {
        if self.queue.is_empty() {
            None
        } else {
            self.queue.first_id().map(|(deadline, _)| deadline.moment())
        }
    }

    #[inline]
    pub fn pop_due(&mut self, now: u64) -> Option<Timer> {
        self.next_due().filter(|&due| due <= now)?;
        self.queue.pop().map(|((_, timer), ())| timer)
    }

    /// Whether some queued task may have missed its deadline. Without any, this reads no clock.
    #[inline]
    pub fn has_expiry_due(&self, now: impl FnOnce() -> u64) -> bool {
        !self.queue.is_empty()
            && self.queue.len() > self.delayed.len()
            && self.next_due().is_some_and(|due| due <= now())
    }

    pub fn delayed(&self) -> usize {
        self.delayed.len()
    }

    pub fn delay(&mut self, id: TaskId, job: Job, due: u64) {
        let due = Deadline::at(due);
        self.queue.insert((due, Timer::Due(id)), ());
        self.delayed.insert(id, (due, job));
    }

    /// Takes a delayed task and the moment at which it is due, and gives back its memory.
    pub fn take_delayed(&mut self, id: TaskId) -> Option<(u64, Job)> {
        let (due, job) = self.delayed.remove(id)?;
        self.queue.remove((due, Timer::Due(id)));
        self.delayed.trim(0);
        self.trim();
        Some((due.moment(), job))
    }

    pub fn oldest_delayed(&self) -> Option<TaskId> {
        self.delayed.first_id()
    }

    pub fn trim(&mut self) {
        self.queue.trim(0);
    }
}

/// What a background thread is for. A pool has at most one thread for each duty.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Duty {
    /// Expires tasks and queues delayed ones on time, even when every worker is stuck.
    Timers,
    /// Drops the closures of expired tasks, so that their destructors hold up nothing else.
    Cleanup,
}

/// A thread that a pool has only while there is work of its kind.
#[derive(Default)]
pub(super) enum BackgroundThread {
    #[default]
    Absent,
    /// It could not be started. The next upkeep tries again.
    Failed,
    /// It will look for work before it sleeps.
    Awake,
    Asleep {
        until: u64,
        sleeper: Arc<Sleeper>,
    },
}

pub(super) enum Wake {
    Spawn,
    Unpark(Thread),
}

impl BackgroundThread {
    /// The latest moment at which it next looks for work.
    #[inline]
    pub fn wakes_at(&self) -> Option<u64> {
        match self {
            Self::Absent | Self::Failed => None,
            Self::Awake => Some(0),
            Self::Asleep { until, .. } => Some(*until),
        }
    }

    /// Makes sure that it looks for work by `due`, and says what that takes.
    pub fn wake_by(&mut self, due: u64) -> Option<Wake> {
        let wake = match self {
            Self::Absent => Wake::Spawn,
            Self::Asleep { until, sleeper } if due < *until => Wake::Unpark(sleeper.wake()),
            _ => return None,
        };
        *self = Self::Awake;
        Some(wake)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self, Self::Failed)
    }

    pub fn allow_retry(&mut self) {
        if self.has_failed() {
            *self = Self::Absent;
        }
    }
}
