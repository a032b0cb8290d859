//! Submits batches of tasks to one pool, and keeps its own count of what became of them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use crewpool::{JoinErrorKind, Priority, Rejected, TaskHandle, ThreadPoolExecutor};
use fastrand::Rng;

use crate::PATIENCE;
use crate::ledger::{End, Ledger, RUNS_AS, Ticket};

const PLAIN_BATCH: usize = 4096;
const VARIED_BATCH: usize = 128;
const KEYS: usize = 8;

/// What the tasks themselves record.
#[derive(Default)]
struct Shared {
    panics: AtomicU64,
    /// For each of this producer's keys, one more than the id of its latest task.
    latest: [AtomicU64; KEYS],
}

pub struct Producer {
    pub pool: ThreadPoolExecutor,
    pub ledger: Ledger,
    pub refused: u64,
    pub cancelled: u64,
    pub expired: u64,
    pub handles: u64,
    /// One batch in this many has handles and options. The rest are bare `execute`s.
    varied_every: u32,
    shared: &'static Shared,
    random: Rng,
}

impl Shared {
    fn run(&self, ticket: Ticket, panics: bool) {
        // Counted first, so that the count is whole once every task has ended.
        if panics {
            self.panics.fetch_add(1, Relaxed);
        }
        ticket.run();
        if panics {
            // This skips the panic hook, which ends the soak.
            std::panic::resume_unwind(Box::new("on purpose"));
        }
    }
}

impl Producer {
    pub fn new(pool: ThreadPoolExecutor, varied_every: u32, random: Rng) -> Self {
        let (ledger, shared) = (Ledger::new(), Box::leak(Box::default()));
        let [refused, cancelled, expired, handles] = [0; 4];
        Self { pool, ledger, refused, cancelled, expired, handles, varied_every, shared, random }
    }

    pub fn panics(&self) -> u64 {
        self.shared.panics.load(Relaxed)
    }

    /// Returns once every task that it has submitted has ended.
    pub fn produce_until(&mut self, end: Instant) {
        RUNS_AS.set(End::OnCaller);
        while Instant::now() < end {
            if self.random.u32(..self.varied_every) == 0 {
                self.varied_batch();
            } else {
                self.plain_batch();
            }
        }
        self.ledger.settle();
    }

    fn accepted<T>(&mut self, submitted: Result<T, Rejected>) -> Option<T> {
        if submitted.is_err() {
            self.refused += 1;
            // Without this, being refused would take the cores from the workers.
            thread::sleep(Duration::from_micros(200));
        }
        submitted.ok()
    }

    fn plain_batch(&mut self) {
        let (shared, panicking) = (self.shared, self.random.u64(..PLAIN_BATCH as u64));
        for position in 0..PLAIN_BATCH as u64 {
            let ticket = self.ledger.issue();
            let submitted = if position == panicking {
                self.pool.execute(move || shared.run(ticket, true))
            } else {
                self.pool.execute(move || ticket.run())
            };
            self.accepted(submitted);
        }
    }

    fn varied_batch(&mut self) {
        let mut handles = Vec::new();
        for _ in 0..VARIED_BATCH {
            handles.extend(self.submit_varied());
            if !handles.is_empty() && self.random.u8(..8) == 0 {
                let (id, handle) = handles.swap_remove(self.random.usize(..handles.len()));
                let will_never_start = handle.cancel();
                let has_run = self.join(id, handle);
                assert!(!(will_never_start && has_run), "task {id} ran after it was cancelled");
            }
        }
        handles.into_iter().for_each(|(id, handle)| _ = self.join(id, handle));
        thread::sleep(Duration::from_micros(self.random.u64(..4000)));
    }

    fn submit_varied(&mut self) -> Option<(u64, TaskHandle<u64>)> {
        let (shared, ticket, random) = (self.shared, self.ledger.issue(), &mut self.random);
        let (id, panics, sleeps) = (ticket.id, random.u8(..100) == 0, random.u8(..100) == 0);
        let latest = random.bool().then(|| &shared.latest[random.usize(..KEYS)]);
        let task = move || {
            let is_in_order = latest.is_none_or(|latest| latest.swap(id + 1, Relaxed) <= id);
            assert!(is_in_order, "task {id} ran after a later one of its key");
            if sleeps {
                _ = crewpool::sleep(Duration::from_millis(1));
            }
            shared.run(ticket, panics);
            id
        };

        let priority = random.choice([Priority::Low, Priority::Normal, Priority::High]).unwrap();
        let mut options = self.pool.task().name("varied").priority(priority);
        if let Some(latest) = latest {
            options = options.key(latest.as_ptr());
        }
        if random.u8(..4) == 0 {
            options = options.start_deadline(Duration::from_micros(random.u64(..5000)));
        }
        let submitted = match random.u8(..8) {
            0 => options.try_submit(task),
            1 => options.submit_timeout(task, Duration::from_micros(100)),
            2 => futures_lite::future::block_on(options.submit_async(task)),
            _ => options.submit(task),
        };
        Some((id, self.accepted(submitted)?))
    }

    /// Whether the task ran.
    fn join(&mut self, id: u64, handle: TaskHandle<u64>) -> bool {
        assert!(handle.wait_timeout(PATIENCE), "the handle of task {id} hangs");
        self.handles += 1;
        let result = handle.join().map_err(|error| error.kind());
        match result {
            Ok(value) => assert_eq!(value, id, "a handle gave another task's result"),
            Err(JoinErrorKind::Cancelled) => self.cancelled += 1,
            Err(JoinErrorKind::Expired) => self.expired += 1,
            Err(JoinErrorKind::Panicked | JoinErrorKind::Evicted | JoinErrorKind::Discarded) => {}
            Err(kind) => panic!("task {id} ended as {kind:?}"),
        }
        matches!(result, Ok(_) | Err(JoinErrorKind::Panicked))
    }
}
