//! Asks the system what threads are doing. Call none of it under a pool's lock.

use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use crate::os::{self, Clocks, ThreadId, ThreadState};
use crate::stats::{Activity, RunningTask, TaskActivity};
use crate::task::{Label, TaskId};

/// A task that has run this long is worth more effort to name its peer.
const SLOW_NANOS: u64 = 500_000_000;
/// The most tasks that a report looks at afresh.
const MAX_CLOSER_LOOKS: usize = 100;

/// What is remembered about a thread from one look to the next. Its slot keeps it.
#[derive(Clone, Debug, Default)]
pub(crate) struct ThreadRecord {
    pub id: Option<ThreadId>,
    /// How often the thread has run out of tasks since it was last chosen for a look.
    pub idle_spells: u64,
    clocks: Clocks,
    seen: Option<Arc<Seen>>,
}

#[derive(Debug)]
struct Seen {
    task: TaskId,
    state: ThreadState,
    since: u64,
    detail: Arc<str>,
}

impl ThreadRecord {
    pub fn of_this_thread() -> Self {
        Self { id: os::current_thread(), ..Self::default() }
    }

    /// What the thread was last seen to do, if that was in this task.
    pub fn activity(&self, task: TaskId, now: u64) -> Option<TaskActivity> {
        let seen = self.seen.as_ref().filter(|seen| seen.task == task)?;
        let lasted = Duration::from_nanos(now.saturating_sub(seen.since));
        Some(TaskActivity { kind: kind(seen.state), detail: seen.detail.clone(), lasted })
    }

    /// Takes what a look has found.
    pub fn update(&mut self, subject: &mut Subject) {
        // An idle worker parks too, and that is no part of its task.
        if self.idle_spells > 0 && matches!(subject.state, ThreadState::Parked { .. }) {
            subject.task = None;
        }
        (self.clocks, self.seen) = (subject.record.clocks, subject.record.seen.clone());
    }
}

/// A thread that was chosen for a look, and what the look found.
#[derive(Debug)]
pub(crate) struct Subject {
    pub slot: usize,
    pub record: ThreadRecord,
    pub task: Option<SubjectTask>,
    /// False for a submitter that runs its own task, whose time is not the pool's.
    pub is_own: bool,
    pub(super) state: ThreadState,
    /// How far its clocks have moved since its last look.
    pub spent: Clocks,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SubjectTask {
    pub id: TaskId,
    pub started: u64,
    pub label: Label,
    pub location: &'static Location<'static>,
}

impl Subject {
    pub fn new(slot: usize, record: ThreadRecord, task: Option<SubjectTask>, is_own: bool) -> Self {
        Self { slot, record, task, is_own, state: ThreadState::Unknown, spent: Clocks::default() }
    }

    pub(super) fn detail(&self) -> Option<&Arc<str>> {
        self.record.seen.as_ref().map(|seen| &seen.detail)
    }
}

/// Looks at some of a pool's threads, of which `active` have a task.
///
/// The pool's own locks lie in `pool_memory`. The look has just held them, so a wait for one is its doing.
pub(crate) fn observe(
    subjects: &mut [Subject],
    active: usize,
    pool_memory: Range<usize>,
    now: u64,
) {
    // The states come first, since they go stale.
    for subject in subjects.iter_mut().filter(|subject| subject.task.is_some()) {
        subject.state = match subject.record.id.map_or(ThreadState::Unknown, os::thread_state) {
            ThreadState::Lock(Some(lock)) if pool_memory.contains(&lock) => ThreadState::Running,
            state => state,
        };
    }
    let states = Vec::from_iter(subjects.iter().filter_map(|it| it.task.map(|_| it.state)));
    let active = active.max(states.len());
    for Subject { record, task, is_own, state, spent, .. } in subjects {
        if let Some(clocks) = record.id.filter(|_| *is_own).and_then(os::thread_clocks) {
            *spent = clocks.since(std::mem::replace(&mut record.clocks, clocks));
        }
        record.seen = task.filter(|_| *state != ThreadState::Unknown).map(|task| {
            let before = record.seen.as_ref().filter(|it| (it.task, it.state) == (task.id, *state));
            let alike = states.iter().filter(|other| *other == state).count();
            let detail = match state {
                ThreadState::Lock(Some(_)) if alike > 1 => {
                    let waiters = alike * active / states.len();
                    format!("waiting on the same lock as {} of the other workers", waiters - 1)
                }
                _ => describe(*state, now.saturating_sub(task.started) > SLOW_NANOS),
            };
            let since = before.map_or(now, |before| before.since);
            Arc::new(Seen { task: task.id, state: *state, since, detail: detail.into() })
        });
    }
}

/// For a report about tasks that may be too young to have been sampled.
pub(crate) fn look_closer(tasks: &mut [RunningTask]) {
    for task in tasks.iter_mut().filter(|task| task.activity.is_none()).take(MAX_CLOSER_LOOKS) {
        let state = task.os_thread.map(os::thread_state).filter(|it| *it != ThreadState::Unknown);
        task.activity = state.map(|state| TaskActivity {
            kind: kind(state),
            detail: describe(state, true).into(),
            lasted: Duration::ZERO,
        });
    }
}

pub(super) fn kind(state: ThreadState) -> Activity {
    match state {
        ThreadState::Running => Activity::Computing,
        ThreadState::Lock(_) => Activity::WaitingOnLock,
        ThreadState::Descriptor(..) | ThreadState::OtherIo(_) => Activity::WaitingOnIo,
        ThreadState::Sleeping | ThreadState::Parked { .. } => Activity::Sleeping,
        ThreadState::Unknown => Activity::Unknown,
    }
}

fn describe(state: ThreadState, is_urgent: bool) -> String {
    let words = match state {
        ThreadState::Descriptor(words, descriptor) => {
            return format!("{words} {}", os::descriptor_name(descriptor, is_urgent));
        }
        ThreadState::Running => "computing",
        ThreadState::Lock(_) => "waiting on a lock",
        ThreadState::OtherIo(words) => words,
        ThreadState::Sleeping => "sleeping",
        ThreadState::Parked { is_timed: true } => "sleeping or waiting for another thread",
        ThreadState::Parked { is_timed: false } => "waiting for another thread",
        ThreadState::Unknown => "unknown",
    };
    words.into()
}
