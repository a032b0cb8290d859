//! A flood of bare tasks, and tasks with every option and form of submission.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crewpool::TaskHandle;
use futures_lite::future::block_on;

use super::{KEYS, Load, ROUND, with_deadline};

const FLOOD: usize = 1024;

pub fn plain(load: &mut Load) {
    let (context, panicking) = (load.context, load.random.usize(..4 * FLOOD));
    for position in 0..FLOOD {
        let ticket = load.ledger.issue();
        context.accepted(if position == panicking {
            context.pool.execute::<()>(move || {
                ticket.run();
                context.tally.panic()
            })
        } else {
            context.pool.execute(move || ticket.run())
        });
    }
}

pub fn varied(load: &mut Load) {
    let mut handles = Vec::new();
    for _ in 0..4 * ROUND {
        handles.extend(submit_varied(load));
        if !handles.is_empty() && load.random.u8(..8) == 0 {
            let (id, handle) = handles.swap_remove(load.random.usize(..handles.len()));
            let will_never_start = handle.cancel();
            let has_run = load.context.has_run(id, handle.join());
            assert!(!(will_never_start && has_run), "task {id} ran after it was cancelled");
        }
    }
    load.context.join_all(handles);
}

fn submit_varied(load: &mut Load) -> Option<(u64, TaskHandle<u64>)> {
    let ((id, task), context, random) = (load.task(), load.context, &mut load.random);
    let latest = random.bool().then(|| &context.latest[random.usize(..KEYS)]);
    let task = move || {
        let is_in_order = latest.is_none_or(|latest| latest.swap(id + 1, Relaxed) <= id);
        assert!(is_in_order, "task {id} ran after a later one of its key");
        task()
    };
    let options = with_deadline(context.options(random), random);
    let options = latest.into_iter().fold(options, |options, latest| options.key(latest.as_ptr()));
    let submitted = match random.u8(..8) {
        0 => options.try_submit(task),
        1 => options.submit_timeout(task, Duration::from_micros(100)),
        2 => block_on(options.submit_async(task)),
        _ => options.submit(task),
    };
    Some((id, context.accepted(submitted)?))
}
