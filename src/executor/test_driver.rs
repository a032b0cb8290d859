//! Lets a test say when tasks run, and what time it is.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, thread};

use parking_lot::Mutex;

use crate::scheduler::{Scheduler, catch_up_with_clock, start_next_task, unfinished_tasks};
use crate::time::{ManualClock, nanos};

const POLL: Duration = Duration::from_micros(50);

/// Runs the tasks of its pools only when a test says so, on a clock that the test moves.
///
/// Give it to any number of pools with [`driven_by`](crate::ExecutorBuilder::driven_by). Each call returns
/// once every task that has started has finished, or waits in `join`, for room, on a `BlockingQueue` or in
/// [`sleep`](crate::sleep). Closing or dropping a pool runs the rest of its tasks.
///
/// ```
/// use std::time::Duration;
/// use crewpool::{TestDriver, ThreadPoolExecutor};
///
/// let driver = TestDriver::new();
/// let pool = ThreadPoolExecutor::builder("mail").driven_by(&driver).build()?;
/// let reminder = pool.submit(|| crewpool::sleep(Duration::from_secs(3600)))?;
/// assert!(driver.run_next());
/// assert!(!reminder.is_finished());
/// driver.advance(Duration::from_secs(3600));
/// assert!(reminder.is_finished());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct TestDriver {
    pub(super) clock: Arc<ManualClock>,
    pools: Arc<Mutex<Vec<Weak<Scheduler>>>>,
}

// No user code runs under its locks.
impl UnwindSafe for TestDriver {}
impl RefUnwindSafe for TestDriver {}

impl TestDriver {
    /// A driver with no pools yet.
    pub fn new() -> Self {
        Self { clock: Arc::new(ManualClock::new()), pools: Arc::default() }
    }

    pub(super) fn add(&self, pool: &Arc<Scheduler>) {
        self.pools.lock().push(Arc::downgrade(pool));
    }

    /// Runs one task, and returns false if none can start.
    ///
    /// It is the one that its pool would start next, in the earliest built pool that has one.
    ///
    /// # Panics
    /// In a task of one of its pools, which would wait for itself. So do the other calls that wait.
    pub fn run_next(&self) -> bool {
        self.come_to_rest();
        let has_started = self.pools().iter().any(|pool| start_next_task(pool));
        self.come_to_rest();
        has_started
    }

    /// Runs tasks one at a time until none can start, those that they submit included. Returns how many.
    pub fn run_until_idle(&self) -> usize {
        std::iter::from_fn(|| self.run_next().then_some(())).count()
    }

    /// Moves the clock on. Sleeps end and deadlines pass in order, each at its own moment.
    ///
    /// It starts no queued task.
    pub fn advance(&self, by: Duration) {
        let end = self.clock.now().saturating_add(nanos(by));
        loop {
            self.pools().iter().for_each(|pool| _ = catch_up_with_clock(pool));
            self.come_to_rest();
            let (pools, now) = (self.pools(), self.clock.now());
            let timers = pools.iter().filter_map(|pool| catch_up_with_clock(pool));
            self.clock.move_to(timers.chain(self.clock.next_wake()).fold(end, u64::min));
            if self.clock.now() == now {
                return;
            }
        }
    }

    /// How far the clock has been moved.
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.clock.elapsed())
    }

    fn pools(&self) -> Vec<Arc<Scheduler>> {
        self.pools.lock().iter().filter_map(Weak::upgrade).collect()
    }

    /// Returns after a round in which every unfinished task was waiting, and none did anything else.
    fn come_to_rest(&self) {
        let is_in_task = self.pools().iter().any(|pool| pool.is_own_thread());
        assert!(
            !is_in_task,
            "a task cannot drive its own pool; call the `TestDriver` from the test"
        );
        let unfinished = || self.pools().iter().map(|pool| unfinished_tasks(pool)).sum::<usize>();
        loop {
            let before = (self.clock.changes(), unfinished());
            self.clock.begin_round();
            while self.clock.still_waiting() < unfinished() {
                thread::sleep(POLL);
            }
            if before == (self.clock.changes(), unfinished()) {
                return;
            }
        }
    }
}

impl Default for TestDriver {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for TestDriver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestDriver").field("elapsed", &self.elapsed()).finish_non_exhaustive()
    }
}
