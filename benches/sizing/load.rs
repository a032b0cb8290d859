//! Offers tasks at random moments, whatever the pool does, and times each from when it was due.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crewpool::Stats;

use crate::phases::{Phase, Rate};
use crate::pools::Pool;
use crate::work::{Neighbour, Shared, Spread, Step, cores};

/// How often the limit is noted.
pub const LOOK_EVERY: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Lengths {
    pub settling: Duration,
    pub measured: Duration,
}

pub struct Outcome {
    /// Tasks finished in time, per second.
    pub goodput: f64,
    /// From due to finished, of the tasks that ran.
    pub p99: Option<Duration>,
    /// Those of a pool with `auto_size`, from the start of the phase, and how many were before measuring.
    pub stats: Vec<Stats>,
    pub settling_looks: usize,
}

struct Ran {
    finished: Instant,
    took: Duration,
    is_in_time: bool,
}

fn millis(phase: &Phase) -> f64 {
    phase.steps.iter().map(Step::millis).sum()
}

/// A task is skipped unless it starts in this time, and is late unless it finishes in twice that.
fn start_within(phase: &Phase) -> Duration {
    Duration::from_secs_f64((2.0 * millis(phase)).max(50.0) / 1e3)
}

fn per_second(phase: &Phase) -> f64 {
    match phase.rate {
        Rate::PerSecond(rate) => rate,
        Rate::OfCores(load) => {
            let computing = phase.steps.iter().filter(|step| matches!(step, Step::Compute(_)));
            load * 1e3 * cores() as f64 / computing.map(Step::millis).sum::<f64>()
        }
    }
}

/// Runs the phases one after another, with no pause between them.
pub fn offer(pool: Pool, phases: &[&'static Phase], lengths: Lengths) -> Vec<Outcome> {
    let (is_over, (report, reports)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
    let rates = Vec::from_iter(phases.iter().map(|phase| per_second(phase)));
    let (mut random, mut due, mut spans) =
        (fastrand::Rng::with_seed(1), Instant::now(), Vec::new());
    for (&phase, rate) in phases.iter().zip(rates) {
        let shared = Arc::new(Shared::new(phase.steps, &is_over));
        let _neighbour = phase.has_neighbour.then(Neighbour::start);
        let (within, stretch) = (start_within(phase), (millis(phase) / 50.0).max(1.0));
        let (began, mut stats) = (due, Vec::new());
        let from = began + lengths.settling.mul_f64(stretch);
        let until = from + lengths.measured.mul_f64(stretch);
        while due < until {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            while began + LOOK_EVERY * stats.len() as u32 <= due
                && let Some(now) = pool.sizing()
            {
                stats.push(now);
            }
            let (shared, report, mut own) = (shared.clone(), report.clone(), random.fork());
            pool.execute(within, move || {
                if due.elapsed() <= within {
                    phase.steps.iter().for_each(|step| shared.take(step, phase.spread, &mut own));
                    let (finished, took) = (Instant::now(), due.elapsed());
                    report.send(Ran { finished, took, is_in_time: took <= 2 * within }).unwrap();
                }
            });
            due += Duration::from_secs_f64(Spread::Exponential.draw(1.0 / rate, &mut random));
        }
        spans.push((from..until, stats, (from - began).div_duration_f64(LOOK_EVERY) as usize));
    }
    thread::sleep(due.saturating_duration_since(Instant::now()));
    is_over.store(true, Relaxed);
    drop(report);
    let ran = Vec::from_iter(reports);
    let outcomes = spans.into_iter().map(|(span, stats, settling_looks)| {
        let ran = ran.iter().filter(|task| span.contains(&task.finished));
        let in_time = ran.clone().filter(|task| task.is_in_time).count();
        let mut times = Vec::from_iter(ran.map(|task| task.took));
        times.sort();
        Outcome {
            goodput: in_time as f64 / (span.end - span.start).as_secs_f64(),
            p99: times.get(times.len() * 99 / 100).copied(),
            stats,
            settling_looks,
        }
    });
    outcomes.collect()
}
