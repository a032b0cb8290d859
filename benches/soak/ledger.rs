//! Follows every task by its id, in constant memory.
//!
//! A load's tasks take turns in a ring of slots. A slot holds its task's id and how that task has
//! ended. Only that task may end it, and only once, and the slot is not reused until it has.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::thread;
use std::time::{Duration, Instant};

use crate::PATIENCE;

const SLOTS: u64 = 8192;
const PENDING: u64 = 0;

#[derive(Clone, Copy)]
pub enum End {
    OnWorker = 1,
    OnCaller = 2,
    Unrun = 3,
}

thread_local! {
    /// How a task that runs on this thread ends.
    pub static RUNS_AS: Cell<End> = const { Cell::new(End::OnWorker) };
}

/// A task's claim on its slot. Dropping it ends the task as unrun. That is also how a task that runs
/// several times ends, and its runs go in the tally.
pub struct Ticket {
    slot: &'static AtomicU64,
    pub id: u64,
}

impl Ticket {
    pub fn run(self) {
        self.end(RUNS_AS.get());
        std::mem::forget(self);
    }

    fn end(&self, end: End) {
        let found = self.slot.swap(self.id << 2 | end as u64, AcqRel);
        assert_eq!(found, self.id << 2 | PENDING, "task {} ended twice", self.id);
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.end(End::Unrun);
    }
}

pub struct Ledger {
    slots: &'static [AtomicU64],
    pub issued: u64,
    counted: u64,
    ends: [u64; 4],
}

impl Ledger {
    pub fn new() -> Self {
        let slots = Vec::from_iter((0..SLOTS).map(|_| AtomicU64::new(PENDING))).leak();
        Self { slots, issued: 0, counted: 0, ends: [0; 4] }
    }

    pub fn issue(&mut self) -> Ticket {
        if self.issued - self.counted == SLOTS {
            self.count_oldest();
        }
        let ticket = Ticket { slot: self.slot(self.issued), id: self.issued };
        ticket.slot.store(ticket.id << 2 | PENDING, Release);
        self.issued += 1;
        ticket
    }

    /// Waits for every task to end.
    pub fn settle(&mut self) {
        while self.counted < self.issued {
            self.count_oldest();
        }
    }

    pub fn ended(&self, end: End) -> u64 {
        self.ends[end as usize]
    }

    fn slot(&self, id: u64) -> &'static AtomicU64 {
        &self.slots[(id % SLOTS) as usize]
    }

    fn count_oldest(&mut self) {
        let (id, mut began) = (self.counted, None);
        while self.slot(id).load(Acquire) & 3 == PENDING {
            let waited = began.get_or_insert_with(Instant::now).elapsed();
            assert!(waited < PATIENCE, "task {id} is lost: it has neither run nor been dropped");
            thread::sleep(Duration::from_micros(500));
        }
        self.ends[(self.slot(id).load(Acquire) & 3) as usize] += 1;
        self.counted += 1;
    }
}
