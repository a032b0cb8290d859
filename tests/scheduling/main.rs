//! Tasks that start later.

mod delays;
mod endings;
#[path = "../support/heap.rs"]
mod heap;
#[path = "../support/own_process.rs"]
mod own_process;
#[path = "../support/mod.rs"]
mod support;

use std::time::Duration;

use crewpool::{ExecutorBuilder, TestDriver, ThreadPoolExecutor};

/// Due at once, by the path that every delayed task takes.
const NOW: Duration = Duration::ZERO;
const HOUR: Duration = Duration::from_secs(3600);
const MINUTE: Duration = Duration::from_secs(60);
const NANO: Duration = Duration::from_nanos(1);

fn driven(pool: ExecutorBuilder) -> (TestDriver, ThreadPoolExecutor) {
    let driver = TestDriver::new();
    let pool = pool.driven_by(&driver).build().unwrap();
    (driver, pool)
}
