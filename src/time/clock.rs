//! The system's monotonic clock, and a cheaper way to read it for timing tasks.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::Instant;

/// The CPU's counter is trusted for this long after each reading of the system's clock.
const MAX_DRIFT_NANOS: u64 = 50_000;

static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Never steps back, and is the same on every core. Deadlines, time-outs and spins use this.
pub(crate) fn now() -> u64 {
    ORIGIN.elapsed().as_nanos() as u64
}

/// The reading that [`now`] has at this instant.
pub(crate) fn moment_of(instant: Instant) -> u64 {
    u64::try_from(instant.saturating_duration_since(*ORIGIN).as_nanos()).unwrap_or(u64::MAX)
}

/// [`now`], to within 50 µs, for the two readings that every task costs.
///
/// The CPU's counter can jump either way, and can differ between cores. So it only measures the
/// short time since this thread last called `now`, and any jump leads to another such call.
#[inline]
pub(crate) fn timestamp() -> u64 {
    if let Some(anchor) = ANCHOR.get() {
        let ticks = read(anchor.counter).wrapping_sub(anchor.ticks);
        if ticks < anchor.counter.max_ticks {
            return anchor.nanos + ((ticks * anchor.counter.scale) >> 32);
        }
    }
    set_anchor()
}

struct Counter {
    source: quanta::Clock,
    /// The nanoseconds in 2^32 ticks.
    scale: u64,
    max_ticks: u64,
}

/// The counter and the system's clock, read together.
#[derive(Clone, Copy)]
struct Anchor {
    counter: &'static Counter,
    ticks: u64,
    nanos: u64,
}

thread_local! {
    static ANCHOR: Cell<Option<Anchor>> = const { Cell::new(None) };
}

#[cold]
fn set_anchor() -> u64 {
    static COUNTER: LazyLock<Counter> = LazyLock::new(|| {
        let source = quanta::Clock::new();
        let scale = source.delta_as_nanos(0, 1 << 32).max(1);
        Counter { source, scale, max_ticks: (MAX_DRIFT_NANOS << 32) / scale }
    });
    // In this order, a thread that is preempted between the two readings is never behind.
    let (ticks, nanos) = (read(&COUNTER), now());
    ANCHOR.set(Some(Anchor { counter: &COUNTER, ticks, nanos }));
    nanos
}

#[inline]
fn read(counter: &Counter) -> u64 {
    #[cfg(test)]
    let skew = faulty_counter::skew_in_ticks(counter.scale);
    #[cfg(not(test))]
    let skew = 0;
    counter.source.raw().wrapping_add_signed(skew)
}

/// Lets a test give one thread a counter that is wrong.
#[cfg(test)]
pub(crate) mod faulty_counter {
    use std::cell::Cell;

    thread_local! {
        static SKEW_NANOS: Cell<i64> = const { Cell::new(0) };
    }

    pub fn set_skew(nanos: i64) {
        SKEW_NANOS.set(nanos);
    }

    pub(super) fn skew_in_ticks(scale: u64) -> i64 {
        ((i128::from(SKEW_NANOS.get()) << 32) / i128::from(scale)) as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timestamp_stays_near_the_system_clock_however_the_counter_jumps() {
        for skew in [0, -3_000_000_000, 1_600_000_000, 1_600_020_000, 1_599_990_000, 0] {
            faulty_counter::set_skew(skew);
            for _ in 0..1_000 {
                let (before, stamp, after) = (now(), timestamp(), now());
                assert!(before <= stamp + MAX_DRIFT_NANOS && stamp <= after + MAX_DRIFT_NANOS);
            }
        }
    }
}
