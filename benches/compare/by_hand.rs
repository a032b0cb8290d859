//! What crewpool has built in, against peers to which a careful user has added it by hand.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use crewpool::{Priority, TaskBuilder};
use parking_lot::Mutex;

use crate::dispatch::TASKS;
use crate::load::Tally;
use crate::peers::{Pool, each};
use crate::table::{close_race, heading};

type Line = VecDeque<Box<dyn FnOnce() + Send>>;

/// Each turn that the pool gives goes to the most urgent task.
fn prioritised(pool: &Pool, level: usize, task: impl FnOnce() + Send + 'static) {
    static LEVELS: Mutex<[Line; 3]> = Mutex::new([const { Line::new() }; 3]);
    LEVELS.lock()[level].push_back(Box::new(task));
    pool.execute(|| {
        let task = LEVELS.lock().iter_mut().rev().find_map(Line::pop_front);
        task.unwrap()();
    });
}

/// Weaker than crewpool's, since a late task keeps its place until a worker reaches it.
fn with_deadline(pool: &Pool, within: Duration, task: impl FnOnce() + Send + 'static) {
    let deadline = Instant::now() + within;
    pool.execute(move || _ = (Instant::now() < deadline).then(task));
}

/// A key's first task also runs those that come while it holds the key.
fn keyed(pool: &Pool, key: u64, task: impl FnOnce() + Send + 'static) {
    static LINES: Mutex<Option<HashMap<u64, Line>>> = Mutex::new(None);
    match LINES.lock().get_or_insert_default().entry(key) {
        Entry::Occupied(mut line) => return line.get_mut().push_back(Box::new(task)),
        Entry::Vacant(free) => free.insert(Line::new()),
    };
    let next = move || {
        let mut lines = LINES.lock();
        let Entry::Occupied(mut line) = lines.as_mut()?.entry(key) else { return None };
        line.get_mut().pop_front().or_else(|| line.remove().pop_front())
    };
    pool.execute(move || {
        task();
        std::iter::from_fn(next).for_each(|task| task());
    });
}

fn option(
    name: &str,
    built_in: impl Fn(TaskBuilder<'_>, u64) -> TaskBuilder<'_> + Copy + Sync,
    by_hand: impl Fn(&Pool, &'static Tally, u64) + Copy + Sync,
) {
    let round = move |pool: &Pool, tally: &'static Tally| {
        tally.burst(1, TASKS / 2, |id| match pool {
            Pool::Crewpool(pool) => built_in(pool.task(), id).execute(tally.task(id)).unwrap(),
            peer => by_hand(peer, tally, id),
        })
    };
    close_race(name, each(2, round));
}

pub fn options() {
    const MINUTE: Duration = Duration::from_secs(60);
    const LEVELS: [Priority; 3] = [Priority::Low, Priority::Normal, Priority::High];
    heading("Task options, 1 into 2, which the peers get by hand", "ns per task");
    option(
        "named, against unnamed",
        |task, _| task.name("thumbnail"),
        |pool, tally, id| pool.execute(tally.task(id)),
    );
    option(
        "prioritised",
        |task, id| task.priority(LEVELS[id as usize % 3]),
        |pool, tally, id| prioritised(pool, id as usize % 3, tally.task(id)),
    );
    option(
        "with a deadline",
        |task, _| task.start_deadline(MINUTE),
        |pool, tally, id| with_deadline(pool, MINUTE, tally.task(id)),
    );
    option(
        "keyed, 1,000 keys",
        |task, id| task.key(id % 1_000),
        |pool, tally, id| keyed(pool, id % 1_000, tally.task(id)),
    );
}
