//! The pool's record of one worker. It is guarded by the front lock, but written by that worker
//! alone while tasks flow, so timing a task moves no cache line between cores.

use std::panic::Location;
use std::sync::Arc;

use crate::stats::Timings;
use crate::sync::thread::ThreadId;
use crate::task::{Extras, Job, Key, Label, Promised, RESOLVED, Trace};
use crate::wait::Wakeups;

pub(super) type SeatIndex = usize;

/// How far a reserved thread has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Startup {
    /// The spawn may yet fail, so neither the thread nor its first task is counted.
    Pending,
    /// The factory dropped the worker without running it, and has not returned yet.
    Deserted,
    Confirmed,
}

#[repr(align(128))]
pub(super) struct Seat {
    pub frames: Frames,
    /// What has finished since the last snapshot, at each label's index.
    pub timings: Vec<Option<(Label, Box<Timings>)>>,
    /// Tells this thread from earlier ones in the same seat.
    pub number: u64,
    pub name: Arc<str>,
    pub thread: Option<ThreadId>,
    pub startup: Startup,
    /// The task that the thread was started for, until it arrives. It already has a frame.
    pub first: Option<Job>,
}

#[derive(Clone)]
pub(super) struct Frame {
    pub id: u64,
    pub started: u64,
    pub waited: u64,
    pub location: &'static Location<'static>,
    pub label: Label,
    pub key: Option<Key>,
    pub name: Option<Arc<str>>,
    pub trace_id: Option<u128>,
    pub reported_stuck: bool,
    pub abandoned: bool,
    /// If not, `key`, `name` and `trace_id` are all `None`.
    has_extras: bool,
}

impl Frame {
    /// Sets all but the extras.
    #[inline(always)]
    pub fn begin(&mut self, id: u64, job: &Job, now: u64) {
        let accepted = job.accepted;
        self.id = id;
        self.started = now.max(accepted);
        self.waited = self.started - accepted;
        self.location = job.location;
        self.label = job.extras.label();
        (self.reported_stuck, self.abandoned) = (false, false);
    }

    #[inline(never)]
    fn set_extras(&mut self, extras: &Extras) {
        self.key = extras.plan().key;
        self.name = extras.name().cloned();
        self.trace_id = extras.trace().and_then(Trace::trace_id);
        self.has_extras = self.key.is_some() || self.name.is_some() || self.trace_id.is_some();
    }
}

/// The running task, and any that are running it inside a `join`.
pub(super) struct Frames {
    /// Filled in again for each task, since building and moving a frame costs a third of one.
    pub innermost: Frame,
    outer: Vec<Frame>,
    len: usize,
}

impl Frames {
    fn new() -> Self {
        let innermost = Frame {
            id: 0,
            started: 0,
            waited: 0,
            location: Location::caller(),
            label: Label::default(),
            key: None,
            name: None,
            trace_id: None,
            reported_stuck: false,
            abandoned: false,
            has_extras: false,
        };
        Self { innermost, outer: Vec::new(), len: 0 }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Outermost first.
    pub fn iter(&self) -> impl Iterator<Item = &Frame> {
        self.outer.iter().chain([&self.innermost]).take(self.len)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Frame> {
        self.outer.iter_mut().chain([&mut self.innermost]).take(self.len)
    }

    /// Returns how long the task waited.
    #[inline(always)]
    pub fn open(&mut self, id: u64, job: &Job, now: u64) -> u64 {
        if self.len > 0 {
            self.nest();
        }
        self.len += 1;
        let (frame, extras) = (&mut self.innermost, &job.extras);
        frame.begin(id, job, now);
        if !matches!(extras, Extras::Bare(..)) || frame.has_extras {
            frame.set_extras(extras);
        }
        frame.waited
    }

    #[inline(always)]
    pub fn close(&mut self) {
        self.len -= 1;
        if self.len > 0 {
            self.unnest();
        }
    }

    #[cold]
    fn nest(&mut self) {
        self.outer.push(self.innermost.clone());
    }

    #[cold]
    fn unnest(&mut self) {
        self.innermost = self.outer.pop().expect("a nested task has one around it");
    }
}

/// A task that has a frame, on its way to be run.
pub(super) struct Started {
    pub job: Job,
    pub waited: u64,
}

/// The promise of a task that has run, if it has one. It is resolved once the task is counted.
pub(super) type Unresolved = Option<Arc<dyn Promised>>;

#[inline]
pub(super) fn resolve(promise: Unresolved) -> Wakeups {
    promise.map(|promise| promise.latch().set(RESOLVED)).unwrap_or_default()
}

impl Seat {
    pub fn new(number: u64, name: Arc<str>) -> Self {
        let (frames, timings) = (Frames::new(), Vec::new());
        Self { frames, timings, number, name, thread: None, startup: Startup::Pending, first: None }
    }

    /// Times the running task, and returns how long it ran.
    #[inline(always)]
    pub fn record(&mut self, ended: u64) -> u64 {
        let Frame { started, waited, label, .. } = self.frames.innermost;
        let ran = ended.saturating_sub(started);
        let timings = match self.timings.get_mut(label.index()) {
            Some(Some((_, timings))) => timings,
            _ => self.add_label(label),
        };
        timings.wait.record(waited);
        timings.run.record(ran);
        ran
    }

    #[cold]
    fn add_label(&mut self, label: Label) -> &mut Timings {
        self.timings.resize(self.timings.len().max(label.index() + 1), None);
        &mut self.timings[label.index()].insert((label, Box::default())).1
    }
}
