//! The simulated work: requests arrive in waves, and each sends a mail and then files a receipt.

use std::f64::consts::PI;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crewpool::ThreadPoolExecutor;

/// Threads that take requests. A lone one would stop all traffic whenever it ran a mail itself.
const CLERKS: u32 = 16;
const WAVE: Duration = Duration::from_secs(45);
const QUIET_RATE: f64 = 15.0;
/// Half as much again as 200 threads can send.
const PEAK_RATE: f64 = 900.0;

/// Each kind of mail, and the milliseconds that its delivery takes.
const KINDS: [(&str, std::ops::Range<u64>); 3] =
    [("password_reset", 50..250), ("invoice", 200..500), ("newsletter", 300..700)];

pub struct PostOffice {
    mail: ThreadPoolExecutor,
    receipts: Option<ThreadPoolExecutor>,
    opened: Instant,
    is_open: Mutex<bool>,
    closing: Condvar,
    requested: AtomicU64,
    refused: AtomicU64,
    sent: AtomicU64,
    receipts_skipped: AtomicU64,
}

impl PostOffice {
    pub fn new(mail: ThreadPoolExecutor, receipts: Option<ThreadPoolExecutor>) -> Self {
        Self {
            mail,
            receipts,
            opened: Instant::now(),
            is_open: Mutex::new(true),
            closing: Condvar::new(),
            requested: AtomicU64::new(0),
            refused: AtomicU64::new(0),
            sent: AtomicU64::new(0),
            receipts_skipped: AtomicU64::new(0),
        }
    }

    /// A narrow peak, so that the pool has time to shrink before the next.
    pub fn requests_per_second(&self) -> f64 {
        let phase = self.opened.elapsed().div_duration_f64(WAVE);
        QUIET_RATE + (PEAK_RATE - QUIET_RATE) * (PI * (phase + 0.1)).sin().powi(8)
    }

    /// Runs until [`Self::stop_taking_requests`].
    pub fn take_requests(self: &Arc<Self>) {
        thread::scope(|scope| {
            for _ in 0..CLERKS {
                scope.spawn(|| self.work_as_clerk());
            }
        });
    }

    fn work_as_clerk(self: &Arc<Self>) {
        const TICK: Duration = Duration::from_millis(20);
        let mut due = fastrand::f64();
        while self.is_open_after(TICK) {
            // Time spent sending a mail here is not made up for: that is CallerRuns' back-pressure.
            due += self.requests_per_second() * TICK.as_secs_f64() / f64::from(CLERKS);
            while due >= 1.0 && self.is_open_after(Duration::ZERO) {
                due -= 1.0;
                self.take_request();
            }
        }
    }

    fn take_request(self: &Arc<Self>) {
        let id = self.requested.fetch_add(1, Relaxed);
        let _request = tracing::info_span!("request", id).entered();
        let (kind, millis) = KINDS[fastrand::usize(..KINDS.len())].clone();
        let office = Arc::clone(self);
        let send = move || {
            thread::sleep(Duration::from_millis(fastrand::u64(millis)));
            office.sent.fetch_add(1, Relaxed);
            office.file_receipt();
        };
        if self.mail.task().name(kind).execute(send).is_err() {
            self.refused.fetch_add(1, Relaxed);
        }
    }

    fn file_receipt(&self) {
        let file = || thread::sleep(Duration::from_millis(fastrand::u64(5..15)));
        if let Some(receipts) = &self.receipts
            && receipts.task().name("receipt").execute(file).is_err()
        {
            self.receipts_skipped.fetch_add(1, Relaxed);
        }
    }

    /// Sleeps for `pause`, or until the office closes.
    pub fn is_open_after(&self, pause: Duration) -> bool {
        let is_open = self.is_open.lock().unwrap();
        *self.closing.wait_timeout_while(is_open, pause, |is_open| *is_open).unwrap().0
    }

    pub fn stop_taking_requests(&self) {
        *self.is_open.lock().unwrap() = false;
        self.closing.notify_all();
    }

    pub fn tally(&self) -> String {
        format!(
            "mails requested: {}, sent: {}, refused: {}, receipts skipped: {}",
            self.requested.load(Relaxed),
            self.sent.load(Relaxed),
            self.refused.load(Relaxed),
            self.receipts_skipped.load(Relaxed),
        )
    }
}
