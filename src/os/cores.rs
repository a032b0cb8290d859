//! How many cores the process may use.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::probe;
use super::readings::CpuCounters;

const MAX_AGE: Duration = Duration::from_secs(10);

static LATEST: Mutex<Option<(Instant, f64)>> = Mutex::new(None);

/// The CPUs that the process may run on, or its cgroup's quota if that is less.
pub(crate) fn cores() -> f64 {
    let known = LATEST.lock().filter(|(at, _)| at.elapsed() < MAX_AGE);
    known.map_or_else(|| read_cpus().cores, |(_, cores)| cores)
}

pub(crate) fn read_cpus() -> CpuCounters {
    let counters = probe::cpu_counters();
    *LATEST.lock() = Some((Instant::now(), counters.cores));
    counters
}
