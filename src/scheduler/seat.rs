//! The pool's record of one worker. It is guarded by the front lock, but written by that worker
//! alone while tasks flow, so timing a task moves no cache line between cores.

use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::sync::Arc;

use crate::stats::Timings;
use crate::sync::thread::ThreadId;
use crate::task::{Job, Key, Label, Promised, RESOLVED};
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
    /// What has finished since the last snapshot.
    pub timings: Vec<(Label, Box<Timings>)>,
    /// Tells this thread from earlier ones in the same seat.
    pub number: u64,
    pub name: Arc<str>,
    pub thread: Option<ThreadId>,
    pub startup: Startup,
    /// The task that the thread was started for, until it arrives. It already has a frame.
    pub first: Option<Job>,
}

#[repr(align(128))]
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
}

/// The running task, then any that it runs inside a `join`.
///
/// A closed frame is kept and filled in again, since building and moving one costs a third of a task.
#[derive(Default)]
pub(super) struct Frames {
    all: Vec<Frame>,
    open: usize,
}

impl Frames {
    /// Returns how long the task waited.
    #[inline(always)]
    pub fn open(&mut self, id: u64, job: &Job, now: u64) -> u64 {
        if self.open == self.all.len() {
            self.grow();
        }
        let (frame, extras) = (&mut self.all[self.open], job.extras.as_deref());
        self.open += 1;
        frame.id = id;
        frame.started = now.max(job.accepted);
        frame.waited = frame.started - job.accepted;
        frame.location = job.location;
        frame.label = job.label;
        frame.key = extras.and_then(|extras| extras.plan.key);
        frame.name = extras.and_then(|extras| extras.name.clone());
        frame.trace_id = extras.and_then(|extras| extras.trace.as_ref()?.trace_id());
        (frame.reported_stuck, frame.abandoned) = (false, false);
        frame.waited
    }

    #[inline(always)]
    pub fn close(&mut self) -> Option<&Frame> {
        self.open = self.open.checked_sub(1)?;
        self.all.get(self.open)
    }

    #[cold]
    fn grow(&mut self) {
        self.all.reserve_exact(1);
        self.all.push(Frame {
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
        });
    }
}

impl Deref for Frames {
    type Target = [Frame];

    #[inline]
    fn deref(&self) -> &[Frame] {
        &self.all[..self.open]
    }
}

impl DerefMut for Frames {
    fn deref_mut(&mut self) -> &mut [Frame] {
        &mut self.all[..self.open]
    }
}

/// A task that has a frame, on its way to be run.
pub(super) struct Started {
    pub job: Job,
    pub waited: u64,
}

/// The promise of a task that has run, if it has one. It is resolved once the task is counted.
pub(super) type Unresolved = Option<Arc<dyn Promised>>;

pub(super) fn resolve(promise: Unresolved) -> Wakeups {
    promise.map(|promise| promise.latch().set(RESOLVED)).unwrap_or_default()
}

impl Seat {
    pub fn new(number: u64, name: Arc<str>) -> Self {
        let (frames, timings) = Default::default();
        Self { frames, timings, number, name, thread: None, startup: Startup::Pending, first: None }
    }

    #[inline(always)]
    pub fn record(&mut self, label: Label, waited: u64, ran: u64) {
        let known = self.timings.iter().position(|(known, _)| *known == label);
        let index = known.unwrap_or_else(|| self.add_label(label));
        let timings = &mut self.timings[index].1;
        timings.wait.record(waited);
        timings.run.record(ran);
    }

    #[cold]
    fn add_label(&mut self, label: Label) -> usize {
        self.timings.push((label, Box::default()));
        self.timings.len() - 1
    }
}
