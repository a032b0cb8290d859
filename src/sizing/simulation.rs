//! A seeded model of pools on a machine, in which the controller is tested without threads or a clock.
//!
//! A task computes, then waits, then holds one of a resource's places. Any of the three may take no time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::controller::{Controller, TICK};
use super::limit::Bounds;
use super::measurement::{CpuTimes, Sample};
use super::mix::Finished;
use super::reason::LimitReason;

pub const BOUNDS: Bounds = Bounds { floor: 1, initial: 2, max: 512 };

/// How each of a task's times varies around its mean.
#[derive(Clone, Copy, Debug)]
pub enum Spread {
    Narrow,
    /// From half the mean to one and a half times it.
    Even,
    Exponential,
    /// Pareto, with a shape of 1.5, and at most 200 times its least.
    HeavyTail,
}

#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// Tasks a second, for each pool.
    pub rate: f64,
    pub compute: f64,
    pub wait: f64,
    pub hold: f64,
    pub places: usize,
    /// A thread that frees its place mostly takes it again for its next task, as with an unfair lock.
    pub is_unfair: bool,
    pub spread: Spread,
    /// Busy threads of other processes.
    pub neighbours: usize,
    /// The share of tasks that never end.
    pub hanging: f64,
    /// If above 0, a late task does not expire, but is reported to have run for this long.
    pub skipping: f64,
    /// Past this many waiting tasks, the pool grows if it may, and otherwise refuses.
    pub queue: usize,
    /// The mean time until a thread that has slept gets a CPU, as on a machine with far too much work.
    pub lag: f64,
    /// The mean time for which the whole process stops, every ten seconds or so.
    pub freeze: f64,
}

impl Work {
    pub const NONE: Self = Self {
        rate: 0.0,
        compute: 0.0,
        wait: 0.0,
        hold: 0.0,
        places: 1,
        is_unfair: false,
        spread: Spread::Narrow,
        neighbours: 0,
        hanging: 0.0,
        skipping: 0.0,
        queue: usize::MAX,
        lag: 0.0,
        freeze: 0.0,
    };

    /// A task expires unless it starts in this time, and is late unless it ends in twice that.
    pub fn deadline(&self) -> f64 {
        (2.5 * (self.compute + self.wait + self.hold)).max(0.05)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
struct Task {
    pool: usize,
    due: f64,
    started: f64,
    wait: f64,
    hold: f64,
    is_holding: bool,
}

/// A task, and the reading of some clock at which it moves on.
#[derive(PartialEq)]
struct Event(f64, Task);

impl Eq for Event {}

impl PartialOrd for Event {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Event {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.total_cmp(&other.0)
    }
}

struct Pool {
    controller: Option<Controller>,
    sample: Sample,
    queue: VecDeque<f64>,
    computing: usize,
    may_grow: bool,
    has_overflowed: bool,
    next_tick: f64,
    outcome: Outcome,
}

impl Pool {
    fn offer(&mut self, due: f64, work: &Work) {
        if self.queue.len() >= work.queue {
            self.has_overflowed = true;
            let grown = self.sample.limit.max(self.sample.started.len()) + 1;
            if !self.may_grow || grown > BOUNDS.max {
                return;
            }
            self.sample.limit = grown;
        }
        self.queue.push_back(due);
    }
}

/// What one pool did in one run.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// Tasks that ended in time, per second.
    pub goodput: f64,
    /// At each tick.
    pub limits: Vec<usize>,
}

impl Outcome {
    pub fn mean_limit(&self) -> f64 {
        self.limits.iter().sum::<usize>() as f64 / self.limits.len() as f64
    }
}

pub struct Machine {
    /// As on a system that does not tell a thread's CPU time.
    pub hides_cpu: bool,
    random: fastrand::Rng,
    cores: f64,
    now: f64,
    pools: Vec<Pool>,
    /// The CPU time that a thread would have had if it had always been computing.
    cpu_clock: f64,
    computing: BinaryHeap<Reverse<Event>>,
    timed: BinaryHeap<Reverse<Event>>,
    places_taken: usize,
    line: VecDeque<Task>,
}

impl Machine {
    pub fn auto(seed: u64, bounds: Bounds, pools: usize) -> Self {
        let mut machine = Self::fixed(seed, bounds.initial, &vec![bounds.initial; pools]);
        for pool in &mut machine.pools {
            pool.controller = Some(Controller::new(bounds, &pool.sample, LimitReason::Configured));
        }
        machine
    }

    pub fn fixed(seed: u64, cores: usize, limits: &[usize]) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let pool = |&limit| Pool {
            controller: None,
            sample: Sample { limit, cores: cores as f64, ..Sample::default() },
            queue: VecDeque::new(),
            computing: 0,
            may_grow: false,
            has_overflowed: false,
            next_tick: TICK * random.f64(),
            outcome: Outcome::default(),
        };
        Self {
            pools: limits.iter().map(pool).collect(),
            hides_cpu: false,
            random,
            cores: cores as f64,
            now: 0.0,
            cpu_clock: 0.0,
            computing: BinaryHeap::new(),
            timed: BinaryHeap::new(),
            places_taken: 0,
            line: VecDeque::new(),
        }
    }

    /// The first pool's outcome. Tasks that are in progress at the end go on into the next run.
    pub fn run(&mut self, work: Work, seconds: f64) -> Outcome {
        self.run_all(work, seconds).swap_remove(0)
    }

    pub fn run_all(&mut self, work: Work, seconds: f64) -> Vec<Outcome> {
        let (end, rate) = (self.now + seconds, work.rate * self.pools.len() as f64);
        let mut arrival = self.now + self.draw(1.0 / rate, Spread::Exponential);
        while self.now < end {
            let speed = (self.cores / (self.computing.len() + work.neighbours) as f64).min(1.0);
            let next = |events: &BinaryHeap<Reverse<Event>>| {
                events.peek().map_or(f64::INFINITY, |it| it.0.0)
            };
            let computed = self.now + (next(&self.computing) - self.cpu_clock).max(0.0) / speed;
            let timed = next(&self.timed);
            let tick = self.pools.iter().map(|pool| pool.next_tick).fold(end, f64::min);
            self.advance(arrival.min(computed).min(timed).min(tick), speed);
            if self.now == computed {
                let Reverse(Event(_, task)) = self.computing.pop().unwrap();
                self.pools[task.pool].computing -= 1;
                self.timed.push(Reverse(Event(self.now + task.wait, task)));
            } else if self.now == timed {
                let Reverse(Event(_, task)) = self.timed.pop().unwrap();
                self.move_on(task, &work);
            } else if self.now == arrival {
                let pool = self.random.usize(..self.pools.len());
                self.pools[pool].offer(arrival, &work);
                arrival += self.draw(1.0 / rate, Spread::Exponential);
            } else {
                self.tick(&work);
                arrival = arrival.max(self.now);
            }
            (0..self.pools.len()).for_each(|pool| self.start_tasks(pool, &work));
        }
        let outcomes = self.pools.iter_mut().map(|pool| std::mem::take(&mut pool.outcome));
        outcomes.map(|it| Outcome { goodput: it.goodput / seconds, ..it }).collect()
    }

    fn draw(&mut self, mean: f64, spread: Spread) -> f64 {
        let uniform = 1.0 - self.random.f64();
        mean * match spread {
            Spread::Narrow => 0.98 + 0.04 * uniform,
            Spread::Even => 0.5 + uniform,
            Spread::Exponential => -uniform.ln(),
            Spread::HeavyTail => uniform.powf(-1.0 / 1.5).min(200.0) / 2.86,
        }
    }

    fn with_lag(&mut self, sleep: f64, work: &Work) -> f64 {
        let is_late = sleep > 0.0 && work.lag > 0.0;
        sleep + if is_late { self.draw(work.lag, Spread::HeavyTail) } else { 0.0 }
    }

    /// Sleeps end meanwhile, but no thread runs.
    fn freeze(&mut self, seconds: f64) {
        let until = self.now + seconds;
        let timed = self.timed.drain().map(|Reverse(Event(at, task))| Event(at.max(until), task));
        self.timed = timed.map(Reverse).collect();
        self.pools.iter_mut().for_each(|pool| pool.next_tick = pool.next_tick.max(until));
        self.now = until;
    }

    fn advance(&mut self, to: f64, speed: f64) {
        let elapsed = to - self.now;
        (self.now, self.cpu_clock) = (to, self.cpu_clock + elapsed * speed);
        for Pool { sample: Sample { cpu, .. }, computing, .. } in &mut self.pools {
            cpu.used += elapsed * speed * *computing as f64;
            cpu.waited += elapsed * (1.0 - speed) * *computing as f64;
            cpu.process += elapsed * speed * self.computing.len() as f64;
        }
    }

    fn start_tasks(&mut self, index: usize, work: &Work) {
        loop {
            let Pool { queue, sample, computing, .. } = &mut self.pools[index];
            if work.skipping > 0.0 && sample.started.len() >= sample.limit {
                return;
            }
            while queue.pop_front_if(|due| *due + work.deadline() < self.now).is_some() {
                let skipped = Finished { count: 1.0, time: work.skipping };
                sample.finished.extend((work.skipping > 0.0).then_some(skipped));
            }
            let Some(due) = queue.pop_front_if(|_| sample.started.len() < sample.limit) else {
                return;
            };
            sample.started.push(self.now);
            if self.random.f64() < work.hanging {
                continue;
            }
            *computing += 1;
            let [compute, wait, hold] =
                [work.compute, work.wait, work.hold].map(|mean| self.draw(mean, work.spread));
            let [wait, hold] = [wait, hold].map(|time| self.with_lag(time, work));
            let task = Task { pool: index, due, started: self.now, wait, hold, is_holding: false };
            self.computing.push(Reverse(Event(self.cpu_clock + compute, task)));
        }
    }

    /// The task has waited, or has held its place.
    fn move_on(&mut self, task: Task, work: &Work) {
        if task.is_holding || task.hold == 0.0 {
            self.places_taken -= usize::from(task.is_holding);
            let Pool { sample, outcome, queue, .. } = &mut self.pools[task.pool];
            let position = sample.started.iter().position(|&at| at == task.started).unwrap();
            sample.started.remove(position);
            sample.finished.push(Finished { count: 1.0, time: self.now - task.started });
            outcome.goodput += f64::from(self.now <= task.due + 2.0 * work.deadline());
            let has_next = sample.started.len() < sample.limit
                && queue.back().is_some_and(|due| due + work.deadline() >= self.now);
            if work.is_unfair && task.is_holding && has_next && self.random.f64() < 0.999 {
                // The thread's next task takes the place before a waiter has woken.
                return;
            }
        } else if work.is_unfair && self.places_taken == 0 {
            self.line.push_front(task);
        } else {
            self.line.push_back(task);
        }
        while self.places_taken < work.places
            && let Some(task) = self.line.pop_front()
        {
            self.places_taken += 1;
            self.timed
                .push(Reverse(Event(self.now + task.hold, Task { is_holding: true, ..task })));
        }
    }

    fn tick(&mut self, work: &Work) {
        let pause = self.with_lag(TICK, work);
        for pool in self.pools.iter_mut().filter(|pool| pool.next_tick <= self.now) {
            pool.next_tick = self.now + pause * (1.0 + 0.1 * self.random.f64());
            (pool.sample.at, pool.sample.in_progress) = (self.now, pool.sample.started.len());
            pool.sample.is_limited = std::mem::take(&mut pool.has_overflowed)
                || !pool.queue.is_empty()
                || pool.sample.in_progress > pool.sample.limit;
            if self.hides_cpu {
                pool.sample.cpu = CpuTimes::default();
            }
            if let Some(controller) = &mut pool.controller {
                let decision = controller.step(&pool.sample);
                (pool.sample.limit, pool.may_grow) = (decision.in_force, decision.may_grow);
            }
            pool.sample.finished.clear();
            pool.outcome.limits.push(pool.sample.limit);
        }
        if work.freeze > 0.0 && self.random.f64() < TICK / 10.0 {
            let seconds = self.draw(work.freeze, Spread::Exponential);
            self.freeze(seconds);
        }
    }
}
