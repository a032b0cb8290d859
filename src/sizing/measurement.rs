//! What the controller is told, and what it works out from two moments. Times are in seconds.

use super::mix::Finished;

/// Keeps every ratio of run times finite.
const MIN_RUN_TIME: f64 = 1e-9;

/// A pool at one moment. CPU times count from any fixed start.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sample {
    /// Pools whose clocks agree probe at the same moments.
    pub at: f64,
    pub limit: usize,
    pub finished: Vec<Finished>,
    /// When each running task started.
    pub started: Vec<f64>,
    /// The running tasks that the limit counts, which are those not waiting on their own pool.
    pub in_progress: usize,
    /// The limit is exceeded, keeps a task from starting, or has turned one away since the last sample.
    pub is_limited: bool,
    /// The CPUs that the process may use. A quota can make it a fraction.
    pub cores: f64,
    pub cpu: CpuTimes,
}

/// All stay 0 where the system does not tell.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CpuTimes {
    /// Used by the pool's threads.
    pub used: f64,
    /// Spent by the pool's threads waiting for a CPU.
    pub waited: f64,
    /// Used by the whole process.
    pub process: f64,
}

/// Running totals over all samples so far. Hung tasks are left out.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Totals {
    pub at: f64,
    /// How many tasks are left out, and by which start. Run times span only totals that agree in this.
    pub hung: (usize, Option<f64>),
    pub completed: f64,
    run_time: f64,
    /// How long the running tasks have run.
    ages: f64,
    /// Tasks in progress, multiplied by time.
    busy: f64,
    limited: f64,
    cores: f64,
    cpu: CpuTimes,
}

impl Totals {
    pub fn after(&self, sample: &Sample, finished: Finished, hung_before: Option<f64>) -> Self {
        let live =
            sample.started.iter().filter(|&&at| hung_before.is_none_or(|before| at > before));
        let (hung, elapsed) = (sample.started.len() - live.clone().count(), sample.at - self.at);
        Self {
            at: sample.at,
            hung: (hung, hung_before),
            completed: self.completed + finished.count,
            run_time: self.run_time + finished.time,
            ages: live.map(|at| sample.at - at).sum(),
            busy: self.busy + elapsed * sample.in_progress.saturating_sub(hung) as f64,
            limited: self.limited + if sample.is_limited { elapsed } else { 0.0 },
            cores: sample.cores,
            cpu: sample.cpu,
        }
    }

    /// `None` if no task has finished since then.
    pub fn since(&self, earlier: &Self) -> Option<Measurement> {
        let (span, count) = (self.at - earlier.at, self.completed - earlier.completed);
        if count < 0.5 || span <= 0.0 {
            return None;
        }
        let timed = ((self.run_time - earlier.run_time) / count).max(MIN_RUN_TIME);
        // Timing the finished tasks is exact when they finish in waves, which counting them is not.
        // But it is blind to tasks that do not finish, so it must agree with the count to within a wave.
        let counted = (timed + (self.ages - earlier.ages) / count).max(MIN_RUN_TIME);
        let agrees = (counted - timed).abs() <= counted * (timed.min(counted) / span).min(0.5);
        let per_second = |total: fn(&Self) -> f64| (total(self) - total(earlier)) / span;
        // In a large pool the threads' clocks are read in turn, so they can catch up on earlier spans.
        let (used, process) = (per_second(|it| it.cpu.used), per_second(|it| it.cpu.process));
        let in_span = if used > process { process / used } else { 1.0 };
        Some(Measurement {
            span,
            count,
            tasks: per_second(|it| it.busy),
            run_time: if agrees { timed } else { counted },
            timed,
            limited: per_second(|it| it.limited),
            cores: self.cores,
            cpu: CpuTimes {
                used: in_span * used,
                waited: in_span * per_second(|it| it.cpu.waited),
                process,
            },
        })
    }
}

/// How a pool did over a span of time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Measurement {
    pub span: f64,
    /// Tasks finished.
    pub count: f64,
    /// The mean number in progress.
    pub tasks: f64,
    /// The time in progress for each task that finished.
    pub run_time: f64,
    /// The mean run time of those that finished, leaving out the others.
    pub timed: f64,
    /// The share of the span in which the limit kept work waiting.
    pub limited: f64,
    pub cores: f64,
    /// Per second.
    pub cpu: CpuTimes,
}

impl Measurement {
    /// How run times rise from here to a measurement with more tasks: 0 if not at all, 1 if in proportion.
    pub fn contention_up_to(&self, more: &Self) -> f64 {
        (more.run_time / self.run_time).ln() / (more.tasks / self.tasks).ln().max(0.1)
    }

    /// The extra tasks of `more` hardly slowed each other.
    pub fn is_as_quick_with(&self, more: &Self) -> bool {
        // The times of finished tasks lag while tasks pile up or drain, so the count must bear them out.
        let gain = (more.rate() / self.rate()).ln() / (more.tasks / self.tasks).ln().max(0.1);
        self.contention_up_to(more) <= 0.25 && gain >= 0.25
    }

    /// Tasks finished per second.
    pub fn rate(&self) -> f64 {
        self.count / self.span
    }

    pub fn is_limited(&self) -> bool {
        self.limited > 0.25
    }

    /// How many such tasks in progress would keep every core busy, were none kept waiting for one.
    pub fn tasks_to_fill(&self) -> f64 {
        if self.cpu.used <= 0.0 {
            return f64::INFINITY;
        }
        let share = if self.are_cores_full() {
            (self.cpu.used / self.cpu.process).clamp(0.5, 1.0)
        } else {
            1.0
        };
        share * self.cores * ((self.tasks - self.cpu.waited) / self.cpu.used).max(1.0)
    }

    /// Counted over the whole process, so that two pools do not compete for the cores by growing.
    pub fn are_cores_full(&self) -> bool {
        // Many threads that compute can take most of the cores from a process that still wants them.
        let is_crowding = self.mostly_computes() && self.cpu.waited > 0.45 * self.tasks;
        self.cpu.process >= self.cores * if is_crowding { 0.96 } else { 0.9 }
    }

    /// The tasks mostly compute, and other processes have part of the cores.
    pub fn competes_for_cpu(&self) -> bool {
        self.waits_for_cpu() && !self.are_cores_full() && self.mostly_computes()
    }

    fn mostly_computes(&self) -> bool {
        self.tasks - self.cpu.waited <= 2.0 * self.cpu.used
    }

    pub fn waits_for_cpu(&self) -> bool {
        self.cpu.waited > 0.2 * self.tasks
    }
}
