//! Drains every pool that still has work when `main` returns or `exit` is called.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use super::registry;
use crate::log;
use crate::scheduler::{Closing, DrainLimit, Scheduler, leave_pool_at_exit};
use crate::stats::{PoolState, Stats};
use crate::sync::contain;
use crate::task::JoinErrorKind;

/// How many times work may pass from one busy pool to another. Without a bound, two pools that
/// feed each other would keep the process alive.
const MAX_ROUNDS: usize = 4;
const POLL: Duration = Duration::from_millis(2);

/// The process that set the handler. A forked child inherits the handler, but none of the threads.
static PROCESS: OnceLock<u32> = OnceLock::new();

pub(super) fn ensure_handler() {
    PROCESS.get_or_init(|| {
        // SAFETY: `at_exit` takes no arguments, does not unwind, and lives as long as the program.
        // The standard library has no way to run code at exit.
        #[allow(unsafe_code)]
        unsafe {
            libc::atexit(at_exit)
        };
        std::process::id()
    });
}

extern "C" fn at_exit() {
    if PROCESS.get() != Some(&std::process::id()) {
        return;
    }
    contain(|| {
        let pools = registry::pools();
        pools.iter().for_each(|pool| leave_pool_at_exit(pool));
        // This thread's thread-locals are gone, and the user's code may need them.
        let drain = thread::Builder::new().name("crewpool-exit".into()).spawn(move || drain(pools));
        drain.map_or_else(|_| self::drain(registry::pools()), |thread| _ = thread.join());
    });
}

/// A pool, and how long to wait for it, from when it was first seen to have work.
struct Exiting {
    pool: Arc<Scheduler>,
    limit: Option<DrainLimit>,
}

fn drain(pools: Vec<Arc<Scheduler>>) {
    let mut pools: Vec<_> = pools.into_iter().map(|pool| Exiting { pool, limit: None }).collect();
    // Busy pools stay open at first, since their tasks may be about to submit to one another.
    for _ in 0..MAX_ROUNDS {
        let mut busy = with_work(&mut pools);
        busy.retain(|(pool, _)| pool.config().wait_for_tasks);
        if busy.len() > 1 {
            finish_accepted_tasks(busy);
        }
    }
    // A pool that closes can still give work to one that was idle.
    loop {
        let begin = |(pool, limit): (_, &mut DrainLimit)| (pool, Closing::begin(pool, *limit));
        let closing: Vec<_> = with_work(&mut pools).into_iter().map(begin).collect();
        if closing.is_empty() {
            break;
        }
        for (pool, closing) in closing {
            closing
                .finish(pool)
                .unstarted
                .into_iter()
                .for_each(|job| job.discard(JoinErrorKind::ShutDown));
        }
    }
    pools.iter().for_each(|exiting| exiting.pool.log_summaries(true));
    log::flush();
}

/// Leaves out a pool that has already been told to stop: whoever did that has given up on its tasks.
fn with_work(pools: &mut [Exiting]) -> Vec<(&Scheduler, &mut DrainLimit)> {
    let busy =
        pools.iter_mut().filter(|it| it.pool.state() < PoolState::Stopping && it.pool.has_work());
    busy.map(|Exiting { pool, limit }| {
        (&**pool, limit.get_or_insert_with(|| DrainLimit::for_ending(pool)))
    })
    .collect()
}

/// Waits until each pool has ended as many tasks as it has accepted so far, or its limit has passed.
fn finish_accepted_tasks(busy: Vec<(&Scheduler, &mut DrainLimit)>) {
    let ended = |stats: Stats| stats.completed + stats.dropped.total();
    let mut waiting = Vec::new();
    for (pool, limit) in busy {
        pool.resume();
        waiting.push((pool, limit, pool.stats().accepted));
    }
    while !waiting.is_empty() {
        thread::sleep(POLL);
        waiting.retain_mut(|(pool, limit, accepted)| {
            pool.has_work() && ended(pool.stats()) < *accepted && !limit.has_passed(pool)
        });
    }
}
