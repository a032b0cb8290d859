//! Feeds one pool's samples to its controller, and has each decision applied.

use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::os::{self, Clocks};
use crate::scheduler::Scheduler;
use crate::scheduler::resizing::{self, Load};
use crate::sizing::{Bounds, Controller, CpuTimes, Finished, Sample};
use crate::stats::Histogram;
use crate::time::now;

#[derive(Default)]
pub(super) struct Sizer {
    controller: Option<(Bounds, Controller)>,
    /// Those of the pool's threads, added up.
    clocks: Clocks,
    /// As of the last sample.
    run: Histogram,
    found_full: u64,
}

impl Sizer {
    /// Whether the pool had `auto_size` at the last step.
    pub fn is_on(&self) -> bool {
        self.controller.is_some()
    }

    /// Notes how far a thread's clocks have moved.
    pub fn add_clocks(&mut self, spent: Clocks) {
        self.clocks.add(spent);
    }

    /// Returns what `resize` does.
    #[must_use]
    pub fn step(&mut self, pool: &Scheduler) -> bool {
        let found = resizing::read_load(pool).and_then(|load| Some((load.size.bounds()?, load)));
        let Some((bounds, load)) = found else {
            self.controller = None;
            return false;
        };
        let sample = self.sample(&load);
        match &mut self.controller {
            Some((known, controller)) if *known == bounds => {
                resizing::resize(pool, controller.step(&sample), &load.size)
            }
            other => {
                let reason = load.size.current().reason;
                *other = Some((bounds, Controller::new(bounds, &sample, reason)));
                false
            }
        }
    }

    fn sample(&mut self, load: &Load) -> Sample {
        let (limit, in_progress) = (load.size.current().in_force, load.in_progress);
        // A short queue can overflow between two samples, and be empty at both.
        let has_overflowed =
            std::mem::replace(&mut self.found_full, load.found_full) < load.found_full;
        let before = std::mem::replace(&mut self.run, load.run.clone());
        let finished = load.run.buckets.iter().zip(before.buckets).map(|(now, before)| Finished {
            count: (now.count - before.count) as f64,
            time: (now.nanos - before.nanos) as f64 / 1e9,
        });
        Sample {
            at: shared_time(load.at),
            limit,
            finished: finished.collect(),
            started: load.started.iter().map(|&at| shared_time(at)).collect(),
            in_progress,
            is_limited: in_progress > limit
                || (in_progress == limit && load.has_waiting)
                || (2 * in_progress > limit && has_overflowed),
            cores: os::cores(),
            cpu: CpuTimes {
                used: self.clocks.cpu as f64 / 1e9,
                waited: self.clocks.cpu_wait as f64 / 1e9,
                process: os::process_cpu().as_secs_f64(),
            },
        }
    }
}

/// The monotonic clock in seconds, set once by the time of day. Replicas then probe together.
fn shared_time(nanos: u64) -> f64 {
    static OFFSET: LazyLock<f64> = LazyLock::new(|| {
        let of_day = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        // A power of two, as the probes' periods are, and small enough to keep nanoseconds exact.
        (of_day.as_secs_f64() - now() as f64 / 1e9).rem_euclid(65_536.0)
    });
    nanos as f64 / 1e9 + *OFFSET
}
