//! Places that are held for a while, and then used or given back.

use std::thread;

use futures_lite::future::{block_on, poll_once};

use super::{Load, ROUND, micros};
use crate::tally::Count;

pub fn reserved(load: &mut Load) {
    let (context, mut handles) = (load.context, Vec::new());
    for _ in 0..ROUND / 4 {
        let mut options = || context.all_options(&mut load.random);
        // It waits only while it holds none, or it could be waiting for its own.
        let mut permits = vec![block_on(options().reserve()).unwrap()];
        permits.extend(context.accepted(options().try_reserve()));
        match block_on(poll_once(options().reserve())) {
            Some(permit) => permits.push(permit.unwrap()),
            // The place may have been granted just before the future was dropped.
            None => context.tally.allow(Count::Refused, 1),
        }
        thread::sleep(micros(&mut load.random, 300));
        permits.retain(|_| load.random.u8(..4) > 0);
        for permit in permits {
            let (id, task) = load.task();
            handles.push((id, permit.submit(task)));
        }
    }
    context.join_all(handles);
}
