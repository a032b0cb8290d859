//! Makes the work, and proves that all of it ran.

use std::cell::Cell;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Barrier;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

/// Includes the threads that a pool retires and replaces during a row.
const MAX_THREADS: usize = 4096;

/// Counts finished tasks per thread, so that counting adds no contention of its own.
pub struct Tally {
    /// Each holds a count and a sum of task ids.
    slots: Vec<CachePadded<[AtomicU64; 2]>>,
    used: AtomicUsize,
    /// The latest result of `time`, rounded up.
    nanos_per_task: AtomicU64,
}

thread_local! {
    static SLOT: Cell<Option<(&'static Tally, &'static [AtomicU64; 2])>> = const { Cell::new(None) };
}

impl Tally {
    pub fn new() -> &'static Self {
        let slots = std::iter::repeat_with(CachePadded::default).take(MAX_THREADS).collect();
        Box::leak(Box::new(Self {
            slots,
            used: AtomicUsize::new(0),
            nanos_per_task: AtomicU64::new(u64::MAX),
        }))
    }

    #[inline]
    pub fn count(&'static self, id: u64) {
        let [count, sum] = match SLOT.get() {
            Some((tally, slot)) if std::ptr::eq(tally, self) => slot,
            _ => {
                let slot = &*self.slots[self.used.fetch_add(1, Relaxed)];
                SLOT.set(Some((self, slot)));
                slot
            }
        };
        sum.store(sum.load(Relaxed) + id, Relaxed);
        count.store(count.load(Relaxed) + 1, std::sync::atomic::Ordering::Release);
    }

    /// A task that captures three words.
    #[inline]
    pub fn task(&'static self, id: u64) -> impl FnOnce() + Send + 'static {
        let third_word = black_box(0);
        move || self.count(id + third_word)
    }

    fn total(&self, field: usize) -> u64 {
        let used = &self.slots[..self.used.load(Relaxed)];
        used.iter().map(|slot| slot[field].load(std::sync::atomic::Ordering::Acquire)).sum()
    }

    /// Nanoseconds per task until the last has run. `start` must count ids `0..tasks` once each, or only 0.
    pub fn time(&self, tasks: u64, start: impl FnOnce() -> Instant) -> f64 {
        let (count, sum) = (self.total(0), self.total(1));
        let began = start();
        while let done = self.total(0) - count
            && done < tasks
        {
            assert!(began.elapsed() < Duration::from_secs(120), "a task never ran");
            // Each look takes a core from the workers, so they are frequent only near the end.
            let left_to_done = ((tasks - done) as f64 / done as f64).min(1.0);
            let pause = began.elapsed().mul_f64(left_to_done / 16.0);
            thread::sleep(pause.max(Duration::from_micros(50)));
        }
        let elapsed = began.elapsed();
        assert_eq!(self.total(0) - count, tasks, "a task ran twice");
        assert!(
            [0, tasks * (tasks - 1) / 2].contains(&(self.total(1) - sum)),
            "the wrong tasks ran"
        );
        let nanos_per_task = elapsed.as_nanos() as f64 / tasks as f64;
        self.nanos_per_task.store(nanos_per_task.ceil() as u64, Relaxed);
        nanos_per_task
    }

    /// How many tasks take 25 ms at the last round's pace. The slowest pools take 50 times as long
    /// as the fastest, so one size would be either too short to time or too long to wait for.
    pub fn burst_size(&self) -> u64 {
        (25_000_000 / self.nanos_per_task.load(Relaxed)).clamp(5_000, 240_000)
    }

    /// Has `producers` threads call `submit` for each of the ids between them.
    pub fn burst(&self, producers: u64, tasks: u64, submit: impl Fn(u64) + Sync) -> f64 {
        self.burst_within(producers, tasks, || (), submit)
    }

    /// Each producer holds what `enter` returns while it submits.
    pub fn burst_within<Guard>(
        &self,
        producers: u64,
        tasks: u64,
        enter: impl Fn() -> Guard + Sync,
        submit: impl Fn(u64) + Sync,
    ) -> f64 {
        let (barrier, submit) = (&Barrier::new(producers as usize), &submit);
        let produce = |producer: u64| {
            let _guard = enter();
            barrier.wait();
            let began = Instant::now();
            (producer * tasks / producers..(producer + 1) * tasks / producers).for_each(submit);
            began
        };
        self.time(tasks, || {
            thread::scope(|scope| {
                let threads: Vec<_> =
                    (0..producers).map(|n| scope.spawn(move || produce(n))).collect();
                threads.into_iter().map(|thread| thread.join().unwrap()).min().unwrap()
            })
        })
    }
}

/// Runs `measure` while another thread calls `repeat` in a loop.
pub fn beside<R>(repeat: impl Fn() + Sync, measure: impl FnOnce() -> R) -> R {
    beside_many(1, repeat, measure)
}

pub fn beside_many<R>(threads: usize, repeat: impl Fn() + Sync, measure: impl FnOnce() -> R) -> R {
    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while !stop.load(Relaxed) {
                    repeat()
                }
            });
        }
        // A failed check must stop the threads too, or the scope would never end.
        let result = catch_unwind(AssertUnwindSafe(measure));
        stop.store(true, Relaxed);
        result.unwrap_or_else(|panic| resume_unwind(panic))
    })
}

pub fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

pub fn process_cpu() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Some pools spin on after their round, which must not count against the next. It gives up after
/// 200 ms, since a row may have a busy thread on purpose.
pub fn wait_for_quiet() {
    for _ in 0..40 {
        let before = process_cpu();
        thread::sleep(Duration::from_millis(5));
        if process_cpu() - before < Duration::from_micros(500) {
            return;
        }
    }
}
