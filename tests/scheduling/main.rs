//! Tasks that start later, or more than once.

mod delays;
mod endings;
#[path = "../support/heap.rs"]
mod heap;
#[path = "../support/own_process.rs"]
mod own_process;
mod periodic;
mod retries;
mod spans;
#[path = "../support/mod.rs"]
mod support;

use std::time::Duration;

use crewpool::{ExecutorBuilder, TestDriver, ThreadPoolExecutor};
use support::Log;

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

/// Lets this many minutes pass, and runs each task in the minute in which it is due.
fn run_for(driver: &TestDriver, minutes: u32) {
    driver.run_until_idle();
    for _ in 0..minutes {
        driver.advance(MINUTE);
        driver.run_until_idle();
    }
}

/// A task that logs the minute in which it starts, and takes this many.
fn timed(driver: &TestDriver, log: &Log<u64>, minutes: u32) -> impl FnMut() + Send + use<> {
    let (driver, log) = (driver.clone(), log.clone());
    move || {
        log.push(driver.elapsed().as_secs() / 60);
        _ = crewpool::sleep(MINUTE * minutes);
    }
}
