//! Work for a CPU, counted in steps, so that a task which loses its core does no less.

use std::hint::black_box;
use std::sync::LazyLock;
use std::time::Instant;

fn take_steps(steps: u64) {
    black_box((0..steps).fold(1_u64, |x, step| black_box(x.wrapping_mul(31) ^ step)));
}

/// Takes this long on a core of its own. The first call also times the core, so make one early.
pub fn compute(nanos: u64) {
    static STEPS_PER_MILLI: LazyLock<u64> = LazyLock::new(|| {
        let timed = |_| {
            let began = Instant::now();
            take_steps(1_000_000);
            began.elapsed().as_nanos() as u64
        };
        1_000_000_000_000 / (0..20).map(timed).min().unwrap()
    });
    take_steps(nanos * *STEPS_PER_MILLI / 1_000_000);
}
