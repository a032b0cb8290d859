//! Eager growth, deadlines, priorities, per-key order and pause: alone, and all at once.

#[allow(dead_code, reason = "the tracing tests use the rest")]
#[path = "../tracing/capture.rs"]
mod capture;
#[path = "../support/heap.rs"]
mod heap;
#[path = "../support/own_process.rs"]
mod own_process;
#[cfg(feature = "prometheus")]
#[path = "../support/scrape.rs"]
mod scrape;
#[path = "../support/mod.rs"]
mod support;

mod auto_size;
mod deadlines;
mod eager;
mod groups;
mod keys;
mod keys_and_policies;
mod memory;
mod mixed;
mod model;
mod observed;
mod pause;
mod priorities;
mod state_machine;

use std::time::Duration;

use crewpool::Priority::{self, *};
use crewpool::RejectionPolicy::{self, *};
use crewpool::{TaskBuilder, ThreadPoolExecutor};
use support::Held;

const POLICIES: [RejectionPolicy; 5] = [Abort, CallerRuns, Discard, DiscardOldest, Block];
const PRIORITIES: [Priority; 3] = [Low, Normal, High];

/// A deadline that no test reaches.
const DISTANT: Duration = Duration::from_secs(3600);

/// Returns once a task with these options is running.
#[track_caller]
fn hold_as(options: TaskBuilder<'_>) -> Held {
    let (held, task) = Held::task();
    options.execute(task).unwrap();
    held.wait_until_started();
    held
}

fn keyed<'a>(pool: &'a ThreadPoolExecutor, key: &str) -> TaskBuilder<'a> {
    pool.task().key(key)
}

/// Panics without printing.
fn fail() {
    std::panic::resume_unwind(Box::new("on purpose"));
}

fn with_options(
    mut task: TaskBuilder<'_>,
    priority: Priority,
    key: Option<u8>,
    deadline: Option<Duration>,
) -> TaskBuilder<'_> {
    if let Some(key) = key {
        task = task.key(key);
    }
    if let Some(within) = deadline {
        task = task.start_deadline(within);
    }
    task.priority(priority)
}
