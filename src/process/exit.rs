//! When `main` returns or `exit` is called, closes every pool that has work or something to clean up.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use super::registry;
use crate::log;
use crate::scheduler::{Closing, DrainLimit, Scheduler, discard_unstarted, leave_pool_at_exit};
use crate::stats::Stats;
use crate::sync::contain;
use crate::task::Job;

/// The most times that work may pass from one pool to another. Without a bound, pools that feed each
/// other or build new ones would keep the process alive.
const MAX_ROUNDS: usize = 32;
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
        registry::pools().iter().for_each(|pool| leave_pool_at_exit(pool));
        // This thread's thread-locals are gone, and the user's code may need them.
        exit_thread().spawn(drain).map_or_else(|_| drain(), |thread| _ = thread.join());
    });
}

fn exit_thread() -> thread::Builder {
    thread::Builder::new().name("crewpool-exit".into())
}

/// A pool that has had work, and how long to wait for it from then.
struct Exiting {
    pool: Arc<Scheduler>,
    limit: DrainLimit,
    is_closed: bool,
}

fn drain() {
    let (mut pools, mut unstarted) = (Vec::new(), Vec::new());
    for round in 0.. {
        if round < MAX_ROUNDS {
            add_pools_with_work(&mut pools);
        }
        // A line of pools needs a round for each.
        let may_stay_open = round < MAX_ROUNDS.min(pools.len() + 2);
        let mut busy =
            Vec::from_iter(pools.iter_mut().filter(|it| !it.is_closed && it.pool.has_work()));
        if busy.is_empty() {
            // A destructor or a hook may give work to a pool that is still open.
            if round < MAX_ROUNDS && close_idle_pools(&mut pools, &mut unstarted) {
                continue;
            }
            break;
        }
        // Busy pools stay open at first, since their tasks may be about to submit to one another.
        let draining =
            Vec::from_iter(busy.iter_mut().filter_map(|Exiting { pool, limit, .. }| {
                (pool.config().wait_for_tasks && !limit.has_passed(pool))
                    .then_some((&**pool, limit))
            }));
        if may_stay_open && draining.len() > 1 {
            finish_accepted_tasks(draining);
            continue;
        }
        let closing = Vec::from_iter(busy.iter().map(|it| Closing::begin(&it.pool, it.limit)));
        for (exiting, closing) in busy.into_iter().zip(closing) {
            exiting.is_closed = true;
            unstarted.extend(closing.finish(&exiting.pool).unstarted);
        }
    }
    // Last, since an idle pool may have had to take work from a busy one.
    for pool in registry::pools().iter().filter(|pool| pool.has_delayed()) {
        unstarted.extend(Closing::begin(pool, DrainLimit::for_ending(pool)).finish(pool).unstarted);
    }
    discard_unstarted(unstarted);
    registry::pools().iter().for_each(|pool| pool.log_summaries(true));
    log::flush();
}

/// Ends the workers that have a state to drop or a stop hook to run. Returns whether there were any.
fn close_idle_pools(known: &mut Vec<Exiting>, unstarted: &mut Vec<Job>) -> bool {
    let mut idle = registry::pools();
    idle.retain(|pool| {
        (pool.hooks.state.is_some() || pool.hooks.on_thread_stop.is_some())
            && !pool.is_terminated()
            && pool.stats().abandoned == 0
            && !known.iter().any(|it| it.is_closed && Arc::ptr_eq(&it.pool, pool))
    });
    let limits = Vec::from_iter(idle.iter().map(|pool| DrainLimit::for_ending(pool)));
    let closing = Vec::from_iter(idle.iter().zip(&limits).map(|(it, &by)| Closing::begin(it, by)));
    for ((pool, limit), closing) in idle.iter().zip(limits).zip(closing) {
        unstarted.extend(closing.finish(pool).unstarted);
        known.retain(|it| !Arc::ptr_eq(&it.pool, pool));
        known.push(Exiting { pool: pool.clone(), limit, is_closed: true });
    }
    !idle.is_empty()
}

/// A draining task can give work to a pool that was idle, or that did not exist yet.
///
/// Leaves out a pool whose tasks were abandoned: its `close` has already waited as long as it may.
fn add_pools_with_work(known: &mut Vec<Exiting>) {
    for pool in registry::pools() {
        if pool.has_work()
            && pool.stats().abandoned == 0
            && !known.iter().any(|it| Arc::ptr_eq(&it.pool, &pool))
        {
            known.push(Exiting { limit: DrainLimit::for_ending(&pool), pool, is_closed: false });
        }
    }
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
