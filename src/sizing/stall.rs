//! Notices when nothing finishes while work waits, and then counts the tasks in progress as hung.

use super::measurement::{Measurement, Sample};

/// Nothing must finish for this many seconds, and for four usual run times.
const MIN_PATIENCE: f64 = 0.5;

pub(super) enum Progress {
    Normal {
        hung: usize,
    },
    /// A lowered limit is taken up by hung tasks, which is why run times seemed long.
    Blocked {
        hung: usize,
    },
    /// `more` tasks should start beside the hung ones.
    Stalled {
        hung: usize,
        more: usize,
        is_first: bool,
    },
    /// The first task to finish after a stall was one of the hung, so they are only long.
    OnlyLong,
}

#[derive(Debug)]
pub(super) struct Stalls {
    hung_before: Option<f64>,
    hung: usize,
    /// Stalls since a task last finished.
    in_a_row: u32,
    /// The time, and the pool's CPU time, when a task last finished or no work waited.
    progress: (f64, f64),
    usual_run_time: Option<f64>,
}

impl Stalls {
    pub fn new(first: &Sample) -> Self {
        let progress = (first.at, first.cpu.used);
        Self { hung_before: None, hung: 0, in_a_row: 0, progress, usual_run_time: None }
    }

    /// Tasks that had started by then count as hung.
    pub fn hung_before(&self) -> Option<f64> {
        self.hung_before
    }

    /// Leaves this many seconds out of the wait for a task to finish.
    pub fn excuse(&mut self, seconds: f64) {
        self.progress.0 += seconds;
    }

    /// `finished` is the mean run time of the tasks that finished since the last sample, if any did.
    /// `shrank_from` is the measurement for which the limit is being lowered, if it is.
    pub fn check(
        &mut self,
        sample: &Sample,
        finished: Option<f64>,
        shrank_from: Option<Measurement>,
    ) -> Progress {
        let is_hung = |started: &&f64| self.hung_before.is_some_and(|at| **started <= at);
        let hung = sample.started.iter().filter(is_hung).count();
        let has_one_ended = hung < std::mem::replace(&mut self.hung, hung);
        if sample.finished.iter().any(|it| it.count > 0.0) || !sample.is_limited {
            self.progress = (sample.at, sample.cpu.used);
        }
        if let Some(run_time) = finished {
            if std::mem::take(&mut self.in_a_row) > 0 && has_one_ended {
                (self.hung, self.hung_before, self.usual_run_time) = (0, None, finished);
                return Progress::OnlyLong;
            }
            let usual = self.usual_run_time.unwrap_or(run_time);
            self.usual_run_time = Some(usual * (run_time / usual).powf(0.25));
        }
        let (waited, used) = (sample.at - self.progress.0, sample.cpu.used - self.progress.1);
        // Each added thread slows down tasks that compute, so those get one, ever more rarely.
        let is_computing = used > 0.25 * waited * sample.cores.min(sample.in_progress as f64);
        let doubling = 2f64.powi(self.in_a_row.min(32) as i32 + 1);
        let patience = MIN_PATIENCE.max(4.0 * self.usual_run_time.unwrap_or(0.0));
        let is_overdue =
            |from: Measurement| from.rate() * waited >= 16.0 && waited >= 2.0 * from.timed;
        if waited >= patience * if is_computing { doubling } else { 1.0 } {
            self.in_a_row += 1;
            let more = if is_computing { 1 } else { (sample.cores * doubling) as usize };
            let hung = self.count_all_as_hung(sample);
            Progress::Stalled { hung, more: more.min(hung).max(1), is_first: self.in_a_row == 1 }
        } else if !is_computing
            && shrank_from.is_some_and(is_overdue)
            && self.hung_before.is_none_or(|at| at < self.progress.0)
        {
            Progress::Blocked { hung: self.count_all_as_hung(sample) }
        } else {
            Progress::Normal { hung }
        }
    }

    /// If many tasks are far older than any that finish, counts them as hung, and returns the new count.
    pub fn find_old(&mut self, sample: &Sample, recent: &Measurement) -> Option<usize> {
        let before = sample.at - MIN_PATIENCE.max(20.0 * recent.timed);
        let old = sample.started.iter().filter(|&&at| at <= before).count();
        (old as f64 >= self.hung as f64 + (0.15 * recent.tasks).max(1.0)).then(|| {
            (self.hung, self.hung_before) = (old, Some(before));
            old
        })
    }

    fn count_all_as_hung(&mut self, sample: &Sample) -> usize {
        (self.hung, self.hung_before) = (sample.started.len(), Some(sample.at));
        self.progress = (sample.at, sample.cpu.used);
        self.hung
    }
}
