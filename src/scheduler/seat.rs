//! The pool's record of one worker. It is guarded by the front lock, but written by that worker
//! alone while tasks flow, so timing a task moves no cache line between cores.

use std::panic::Location;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::stats::Timings;
use crate::sync::thread::ThreadId;
use crate::task::{Job, Key, Label, Promised};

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
    /// The running task, then any that it runs inside a `join`.
    pub frames: SmallVec<[Frame; 1]>,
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

impl Frame {
    #[inline]
    pub fn new(id: u64, job: &Job, now: u64) -> Self {
        let started = now.max(job.accepted);
        let extras = job.extras.as_deref();
        Self {
            id,
            started,
            waited: started - job.accepted,
            location: job.location,
            label: job.label,
            key: extras.and_then(|extras| extras.plan.key),
            name: extras.and_then(|extras| extras.name.clone()),
            trace_id: extras.and_then(|extras| extras.trace.as_ref()?.trace_id()),
            reported_stuck: false,
            abandoned: false,
        }
    }
}

/// A task that has a frame, on its way to be run.
pub(super) struct Started {
    pub job: Job,
    pub waited: u64,
}

/// A task that has run, on its way to be counted and then resolved.
pub(super) struct Ended {
    pub at: u64,
    pub promise: Option<Arc<dyn Promised>>,
}

impl Seat {
    pub fn new(number: u64, name: Arc<str>) -> Self {
        let (frames, timings) = Default::default();
        Self { frames, timings, number, name, thread: None, startup: Startup::Pending, first: None }
    }

    #[inline]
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
