//! A pool in simulated time, which feeds a judge what the sampler would.

use std::collections::VecDeque;
use std::panic::Location;
use std::time::Duration;

use fastrand::Rng;

use crate::diagnosis::{
    Counts, Interval, Judge, Period, Present, Queue, Subject, SubjectTask, ThreadRecord,
};
use crate::groups::LargestGroup;
use crate::os::{Clocks, CpuCounters, ThreadState};
use crate::stats::{Diagnosis, RunningTask};
use crate::task::TaskNames;

const LOOK: f64 = 0.05;
const LOOKS_PER_PERIOD: usize = 20;
const STUCK_AFTER: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Sleep,
    Compute,
    /// All of it under one lock.
    Locked,
    /// The system does not tell.
    Hidden,
}

#[derive(Clone, Copy, Debug)]
pub enum Arrivals {
    /// This many a second.
    Random(f64),
    Even(f64),
    /// This many callers, each of which waits for its result.
    Callers(usize),
}

/// A group that has the whole queue and every running task, though another has been active.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    pub mean: f64,
    /// The load's threads are all that it may use of a larger pool.
    pub is_capped: bool,
}

/// Times are in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub threads: usize,
    pub capacity: usize,
    pub cores: f64,
    /// The cores that another process would use.
    pub neighbour: f64,
    pub arrivals: Arrivals,
    pub work: Work,
    pub mean: f64,
    /// Run times are exponential, and otherwise all equal.
    pub varies: bool,
    /// The share of the tasks that are named `long`, and their run time.
    pub long: (f64, f64),
    pub group: Option<Group>,
    /// With `auto_size`, its `max_threads` and whether it may grow. `threads` is then its limit.
    pub sizing: Option<(usize, bool)>,
}

impl Load {
    /// Random arrivals that would keep the threads busy for this share of the time.
    pub fn sleeping(threads: usize, mean: f64, load: f64) -> Self {
        Self {
            threads,
            capacity: 1024,
            cores: 4.0,
            neighbour: 0.0,
            arrivals: Arrivals::Random(load * threads as f64 / mean),
            work: Work::Sleep,
            mean,
            varies: true,
            long: (0.0, 0.0),
            group: None,
            sizing: None,
        }
    }
}

struct Task {
    accepted: f64,
    started: f64,
    ends: f64,
    is_long: bool,
}

pub struct Pool {
    rng: Rng,
    now: f64,
    next_arrival: f64,
    queue: VecDeque<f64>,
    running: Vec<Task>,
    counts: Counts,
    busy: f64,
    cpus: CpuCounters,
    names: TaskNames,
    judge: Judge,
}

fn nanos(seconds: f64) -> u64 {
    (seconds * 1e9) as u64
}

impl Pool {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            now: 0.0,
            next_arrival: 0.0,
            queue: VecDeque::new(),
            running: Vec::new(),
            counts: Counts::default(),
            busy: 0.0,
            cpus: CpuCounters::default(),
            names: TaskNames::new(),
            judge: Judge::new(),
        }
    }

    /// The diagnosis at the end of each second.
    pub fn run(&mut self, load: Load, seconds: usize) -> Vec<Diagnosis> {
        self.next_arrival = self.now;
        (self.cpus.cpus, self.cpus.cores) = (load.cores as usize, load.cores);
        Vec::from_iter((0..seconds).map(|_| self.second(&load)))
    }

    fn second(&mut self, load: &Load) -> Diagnosis {
        let (mut period, mut time) = (Period::starting(self.cpus), Interval::default());
        for _ in 0..LOOKS_PER_PERIOD {
            self.advance(load, self.now + LOOK);
            let subjects = self.subjects(load);
            let queue = Queue { ready: self.queue.len(), behind_key: 0 };
            period.note(&mut time, &subjects, (subjects.len(), queue), nanos(LOOK));
            let own: u64 = subjects.iter().map(|subject| subject.spent.cpu).sum();
            self.cpus.ticks += nanos(LOOK * load.cores);
            self.cpus.idle_ticks += nanos(LOOK * (load.cores - load.neighbour)).saturating_sub(own);
        }
        (time.elapsed, time.busy) = (nanos(1.0), nanos(std::mem::take(&mut self.busy)));
        time.completed = self.counts.run.count();
        (period.time, period.counts) = (time, std::mem::take(&mut self.counts));
        period.cpus[1] = self.cpus;
        let present = self.present(load);
        self.judge.judge(period, &present, &self.names)
    }

    /// How much longer than its work a task takes, for sharing the cores or the lock.
    fn stretch(&self, load: &Load) -> f64 {
        let running = self.running.len() as f64;
        match load.work {
            Work::Compute => ((running + load.neighbour) / load.cores).max(1.0),
            Work::Locked => running.max(1.0),
            Work::Sleep | Work::Hidden => 1.0,
        }
    }

    fn exponential(&mut self, mean: f64) -> f64 {
        -mean * (1.0 - self.rng.f64()).ln()
    }

    fn advance(&mut self, load: &Load, until: f64) {
        while self.now < until {
            let ends = self.running.iter().map(|task| task.ends).fold(until, f64::min);
            let next = ends.min(self.next_arrival);
            self.busy += (next - self.now) * self.running.len() as f64;
            self.now = next;
            for task in self.running.extract_if(.., |task| task.ends <= next) {
                self.counts.wait.0.record([nanos(task.started - task.accepted)].into_iter());
                self.counts.run.0.record([nanos(next - task.started)].into_iter());
            }
            for _ in 0..self.arrivals(load) {
                self.counts.offered += 1;
                if self.queue.len() + self.running.len() < load.capacity + load.threads {
                    self.queue.push_back(next);
                } else {
                    self.counts.found_full += 1;
                    self.counts.lost += 1;
                }
            }
            while self.running.len() < load.threads
                && let Some(accepted) = self.queue.pop_front()
            {
                let is_long = self.rng.f64() < load.long.0;
                let work = match (is_long, load.varies) {
                    (true, _) => load.long.1,
                    (false, true) => self.exponential(load.mean),
                    (false, false) => load.mean,
                };
                self.running.push(Task { accepted, started: next, ends: next, is_long });
                let takes = work * self.stretch(load);
                self.running.last_mut().unwrap().ends += takes;
            }
        }
    }

    fn arrivals(&mut self, load: &Load) -> usize {
        self.next_arrival += match load.arrivals {
            Arrivals::Callers(callers) => {
                self.next_arrival = f64::INFINITY;
                return callers.saturating_sub(self.queue.len() + self.running.len());
            }
            _ if self.next_arrival > self.now => return 0,
            Arrivals::Random(rate) => self.exponential(1.0 / rate),
            Arrivals::Even(rate) => 1.0 / rate,
        };
        1
    }

    fn subjects(&self, load: &Load) -> Vec<Subject> {
        let on_cpu = nanos(LOOK / self.stretch(load));
        let subjects = self.running.iter().enumerate().map(|(slot, task)| {
            let label = self.names.label(if task.is_long { "long" } else { "short" });
            let task = SubjectTask { id: 0, started: 0, label, location: Location::caller() };
            let mut subject = Subject::new(slot, ThreadRecord::default(), Some(task), true);
            subject.state = match load.work {
                Work::Compute => ThreadState::Running,
                Work::Locked if slot > 0 => ThreadState::Lock(Some(1)),
                Work::Locked | Work::Sleep => ThreadState::Sleeping,
                Work::Hidden => ThreadState::Unknown,
            };
            if load.work == Work::Compute {
                subject.spent = Clocks { cpu: on_cpu, cpu_wait: nanos(LOOK) - on_cpu, slices: 1 };
            }
            subject
        });
        subjects.collect()
    }

    fn present(&self, load: &Load) -> Present {
        let ages = || self.running.iter().map(|task| self.now - task.started);
        let stuck =
            Vec::from_iter(ages().filter(|&age| age > STUCK_AFTER).map(|age| RunningTask {
                name: None,
                location: Location::caller(),
                age: Duration::from_secs_f64(age),
                thread: "worker".into(),
                trace_id: None,
                activity: None,
                os_thread: None,
            }));
        let mut present = Present {
            limit: load.threads,
            max_threads: load.sizing.map_or(load.threads, |(max, _)| max),
            auto_size: load.sizing.is_some(),
            may_grow: load.sizing.is_some_and(|(_, may_grow)| may_grow),
            workers: load.threads,
            active: self.running.len(),
            stuck: stuck.len(),
            oldest_stuck: stuck,
            ..Present::default()
        };
        if let Some(Group { mean, is_capped }) = load.group {
            present.largest_group = Some(LargestGroup {
                name: "acme".into(),
                of_queue: 1.0,
                running: self.running.len(),
                mean_run: Some(Duration::from_secs_f64(mean)),
                has_rivals: true,
            });
            present.max_running_per_group = is_capped.then_some(load.threads);
            present.limit += usize::from(is_capped);
        }
        ages().for_each(|age| present.ages.record([nanos(age)].into_iter()));
        present
    }
}
