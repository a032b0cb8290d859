//! How much of the queue and of the threads one group may take.

/// A group may queue this many times the space that is still free. Alone, it gets four fifths.
const QUEUED_PER_FREE: usize = 4;

/// How many of these threads one group must leave to the others: one in twenty, rounded up.
pub(crate) fn headroom(threads: usize) -> usize {
    threads.div_ceil(20)
}

/// A new task's group as that task finds it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GroupLoad {
    pub running: usize,
    pub ready: usize,
    /// Its tasks that are accepted and not started, ready or not.
    pub backlog: usize,
    pub max_running: usize,
    /// Another group has been active lately.
    pub has_rivals: bool,
}

impl GroupLoad {
    pub fn is_at_cap(self) -> bool {
        self.running >= self.max_running
    }

    /// Whether one of its ready tasks must wait for another of the group to end.
    pub fn has_capped(self) -> bool {
        self.running + self.ready > self.max_running
    }

    /// Whether one more task could start along with all of the group's ready ones.
    pub fn can_start_another(self) -> bool {
        self.running + self.ready < self.max_running
    }

    /// The last free space is kept for a group that has nothing queued, so that no task need be
    /// dropped to let one in.
    pub fn may_queue(self, free_space: usize) -> bool {
        free_space >= self.space_needed()
    }

    /// The least free space with which it may queue another task.
    pub fn space_needed(self) -> usize {
        if self.backlog == 0 { 1 } else { self.backlog / QUEUED_PER_FREE + 2 }
    }
}
