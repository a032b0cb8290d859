//! Runs the table against simulated threads, so that hours of sharing take milliseconds.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::Location;

use super::identity::GroupId;
use super::table::{Charge, Groups};
use crate::task::{Job, Key, Label, PlainResults, Priority, TaskId, UNGROUPED, Work};

const MILLI: u64 = 1_000_000;

struct Simulation {
    groups: Groups,
    threads: usize,
    now: u64,
    last_id: TaskId,
    /// Each with its group's number and its length.
    queued: BTreeMap<TaskId, (Job, u64, u64)>,
    /// By when they end.
    running: BTreeMap<(u64, TaskId), (Charge, u64, u64)>,
    thread_time: BTreeMap<u64, u64>,
}

impl Simulation {
    fn new(threads: usize) -> Self {
        let (queued, running, thread_time) = Default::default();
        Self {
            groups: Groups::new(0, 0),
            threads,
            now: 0,
            last_id: 0,
            queued,
            running,
            thread_time,
        }
    }

    fn submit(&mut self, group: u64, weight: u16, nanos: u64) {
        let mut job = Job {
            work: Work::detached::<PlainResults, _>(|| ()),
            location: Location::caller(),
            label: Label::default(),
            priority: Priority::Normal,
            weight,
            group: UNGROUPED,
            key: None,
            deadline: None,
            context: None,
        };
        self.groups.forget_idle(self.now);
        job.group = self.groups.enter(GroupId::Given(Key::of(group)), &job, self.now);
        self.last_id += 1;
        self.groups.add(job.group, self.last_id, job.priority, false);
        self.queued.insert(self.last_id, (job, group, nanos));
    }

    /// Fills the free threads, runs until a task ends, and returns that task's group.
    fn step(&mut self) -> u64 {
        while self.running.len() < self.threads
            && let Some(id) = self.groups.choose(None)
        {
            let (job, group, nanos) = self.queued.remove(&id).unwrap();
            self.groups.remove(job.group, id, job.priority);
            self.running.insert((self.now + nanos, id), (self.groups.charge(&job), group, nanos));
        }
        let ((ended, _), (charge, group, nanos)) = self.running.pop_first().unwrap();
        self.now = ended;
        self.groups.settle(charge, Some(nanos), ended);
        *self.thread_time.entry(group).or_default() += nanos;
        group
    }

    /// Keeps each group's queue full for this long, and returns their shares of that time.
    fn flood(&mut self, floods: &[(u16, u64)], nanos: u64, random: &mut fastrand::Rng) -> Vec<f64> {
        self.thread_time.clear();
        let end = self.now + nanos;
        let mut submit = |all: &mut Self, group: u64| {
            let (weight, mean) = floods[group as usize];
            all.submit(group, weight, random.u64(mean / 2..=3 * mean / 2));
        };
        for group in (0..floods.len() as u64).cycle().take(2 * self.threads * floods.len()) {
            submit(self, group);
        }
        while self.now < end {
            let group = self.step();
            submit(self, group);
        }
        let total: u64 = self.thread_time.values().sum();
        (0..floods.len() as u64)
            .map(|group| self.thread_time[&group] as f64 / total as f64)
            .collect()
    }
}

#[test]
fn flooding_groups_get_thread_time_by_weight_whatever_their_tasks_take() {
    let mut random = fastrand::Rng::with_seed(1);
    for (threads, weights) in
        [(1, [1, 1, 1]), (2, [4, 2, 1]), (8, [1, 2, 4]), (24, [1, 1, 1]), (24, [500, 1_000, 200])]
    {
        let floods = [(weights[0], MILLI), (weights[1], 10 * MILLI), (weights[2], 100 * MILLI)];
        let shares =
            Simulation::new(threads).flood(&floods, 200_000 * MILLI / threads as u64, &mut random);
        for (share, weight) in shares.iter().zip(weights) {
            let due = f64::from(weight) / f64::from(weights.iter().sum::<u16>());
            assert!((share - due).abs() < 0.02, "{shares:?} for {weights:?} on {threads}");
        }
    }
}

#[test]
fn a_group_that_used_little_for_long_has_banked_nothing() {
    let (mut pool, mut random) = (Simulation::new(8), fastrand::Rng::with_seed(2));
    // Group 1 is never idle, but has one thread to the other's seven.
    (0..16).for_each(|_| pool.submit(0, 1, MILLI));
    pool.submit(1, 1, MILLI);
    while pool.now < 5_000 * MILLI {
        let group = pool.step();
        pool.submit(group, 1, MILLI);
    }
    let shares = pool.flood(&[(1, MILLI); 2], 100 * MILLI, &mut random);
    assert!((shares[1] - 0.5).abs() < 0.03, "{shares:?}");
}

#[test]
fn an_endless_stream_of_new_groups_starves_no_old_one() {
    let mut pool = Simulation::new(2);
    (0..2).for_each(|_| pool.submit(0, 1, 10 * MILLI));
    (1..=20).for_each(|group| pool.submit(group, 1, MILLI));
    for newcomer in 21..20_000 {
        match pool.step() {
            0 => pool.submit(0, 1, 10 * MILLI),
            _ => pool.submit(newcomer, 1, MILLI),
        }
    }
    // It is one of 21 groups with work.
    let share = pool.thread_time[&0] as f64 / (2 * pool.now) as f64;
    assert!((0.03..0.12).contains(&share), "{share}");
}

#[test]
fn the_counts_follow_random_work_and_end_empty() {
    let (mut pool, mut random) = (Simulation::new(6), fastrand::Rng::with_seed(3));
    let mut cap = usize::MAX;
    for round in 0..20_000 {
        match random.u8(..20) {
            0 => {
                cap = random.usize(1..5);
                pool.groups.set_max_running(cap);
            }
            1 => pool.groups.trim(),
            2..11 if !(pool.queued.is_empty() && pool.running.is_empty()) => _ = pool.step(),
            _ => pool.submit(
                random.u64(..if round % 4_000 < 500 { 2_000 } else { 4 }),
                random.u16(1..4),
                random.u64(..MILLI),
            ),
        }
        if round % 50 == 0 {
            let (queued, running) =
                (pool.queued.values().map(|it| it.1), pool.running.values().map(|it| it.1));
            let with_work = BTreeSet::from_iter(queued.clone().chain(running.clone()));
            let capped = with_work.iter().map(|group| {
                let free = cap.saturating_sub(running.clone().filter(|it| it == group).count());
                queued.clone().filter(|it| it == group).count().saturating_sub(free)
            });
            assert_eq!(
                (pool.groups.with_work(), pool.groups.capped()),
                (with_work.len(), capped.sum())
            );
            let over = |group| running.clone().filter(|it| it == group).count().saturating_sub(cap);
            assert_eq!(pool.groups.excess(), with_work.iter().map(over).sum::<usize>());
        }
    }
    while !(pool.queued.is_empty() && pool.running.is_empty()) {
        pool.step();
    }
    pool.groups.forget_idle(pool.now);
    assert!(pool.groups.len() <= 64);
    pool.groups.forget_idle(pool.now + 10_000 * MILLI);
    assert!(pool.groups.is_unused() && pool.groups.len() == 0);
}
