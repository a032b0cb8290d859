//! Offers each tenant's tasks on a fixed schedule, whatever the pool does.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::computing::compute;
use crate::pools::Pool;

#[derive(Clone, Copy)]
pub enum Work {
    Waiting,
    /// A count of steps, so a task that has to share its core takes longer.
    Computing,
}

#[derive(Clone, Copy)]
pub struct Tenant {
    pub task: Duration,
    /// How many threads its tasks would keep busy.
    pub load: f64,
    pub weight: u16,
}

#[derive(Default)]
pub struct Outcome {
    pub refused: usize,
    /// From when each accepted task was due until it ended, shortest first.
    latencies: Vec<Duration>,
    /// How many tasks ended while the load lasted, and their time on threads.
    pub done: usize,
    pub thread_time: Duration,
}

impl Outcome {
    pub fn latency(&self, percentile: usize) -> Duration {
        self.latencies[self.latencies.len() * percentile / 100]
    }
}

/// Random arrivals, which are the same for every pool.
fn schedule(tenants: &[Tenant], lasts: Duration) -> Vec<(Duration, usize)> {
    let (mut random, mut arrivals) = (fastrand::Rng::with_seed(1), Vec::new());
    for (index, tenant) in tenants.iter().enumerate() {
        let count = (tenant.load * lasts.div_duration_f64(tenant.task)) as usize;
        arrivals.extend((0..count).map(|_| (lasts.mul_f64(random.f64()), index)));
    }
    arrivals.sort();
    arrivals
}

/// A task that is still queued when the load ends does no work, which flatters a pool that is behind.
pub fn offer(pool: Pool, work: Work, tenants: &[Tenant], lasts: Duration) -> Vec<Outcome> {
    compute(0);
    let arrivals = schedule(tenants, lasts);
    let mut outcomes = Vec::from_iter(tenants.iter().map(|_| Outcome::default()));
    let ((report, reports), began) = (mpsc::channel(), Instant::now());
    let end = began + lasts;
    for (after, index) in arrivals {
        let (due, report, Tenant { task, weight, .. }) =
            (began + after, report.clone(), tenants[index]);
        thread::sleep(due.saturating_duration_since(Instant::now()));
        let is_accepted = pool.submit(index, weight, move || {
            let started = Instant::now();
            match work {
                _ if started >= end => {}
                Work::Waiting => thread::sleep(task),
                Work::Computing => compute(task.as_nanos() as u64),
            }
            report.send((index, due, started, Instant::now())).unwrap();
        });
        outcomes[index].refused += usize::from(!is_accepted);
    }
    drop(report);
    for (index, due, started, ended) in reports {
        let outcome = &mut outcomes[index];
        outcome.latencies.push(ended - due);
        outcome.done += usize::from(ended <= end);
        outcome.thread_time += ended.min(end).saturating_duration_since(started);
    }
    outcomes.iter_mut().for_each(|outcome| outcome.latencies.sort());
    outcomes
}
