//! How far apart two cores are. A virtual machine's host changes that from second to second, and
//! a pool that passes a cache line for each task speeds up or slows down with it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Instant;

use crossbeam_utils::CachePadded;

const BATCHES: u32 = 8;
const TRIPS_PER_BATCH: u32 = 100;

/// Nanoseconds for a cache line to go to another core and back. `None` with only one core.
pub fn cache_line_round_trip() -> Option<f64> {
    let cores = *core_affinity::get_core_ids()?.first_chunk::<2>()?;
    let turn = &CachePadded::new(AtomicU32::new(0));
    let take_side = |side: u32| {
        core_affinity::set_for_current(cores[side as usize]);
        let batch = |_| {
            let began = Instant::now();
            for _ in 0..TRIPS_PER_BATCH {
                while turn.load(Relaxed) != side {
                    std::hint::spin_loop();
                }
                turn.store(1 - side, Relaxed);
            }
            began.elapsed().as_nanos() as f64 / f64::from(TRIPS_PER_BATCH)
        };
        // The fastest batch is the one in which neither side was starting or preempted.
        (0..BATCHES).map(batch).reduce(f64::min)
    };
    thread::scope(|scope| {
        scope.spawn(|| take_side(1));
        scope.spawn(|| take_side(0)).join().unwrap()
    })
}
