//! Reads a pool at one instant.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::counters::Histograms;
use super::invariants::TERMINATED;
use super::locked::Locked;
use super::shared::Scheduler;
use super::slots::{Role, Running, Slot, Startup};
use crate::config::PoolConfig;
use crate::groups::Groups;
use crate::os;
use crate::stats::{
    Cause, Diagnosis, Durations, GroupStats, PoolState, RunningTask, Sample, Saturation,
    ScheduleStats, Snapshot, Stats, TaskTotals, Timings,
};
use crate::sync::MutexGuard;
use crate::task::Priority;

const MAX_LISTED_GROUPS: usize = 10;

impl Scheduler {
    pub fn config(&self) -> PoolConfig {
        self.lock_state().config.clone()
    }

    pub fn state(&self) -> PoolState {
        self.lock_state().lifecycle
    }

    pub fn is_paused(&self) -> bool {
        self.lock_state().is_paused()
    }

    /// False while a new task could start only once the user resumes the pool or gives up a permit.
    pub fn starts_tasks(&self) -> bool {
        let state = self.lock().state;
        let is_empty = state.slots.counts().active + state.backlog.len() == 0;
        !(state.is_paused() || (is_empty && state.is_fully_reserved()))
    }

    pub fn is_terminated(&self) -> bool {
        self.terminated.is_set(TERMINATED)
    }

    /// Whether a task is queued or running, or an expired one is yet to be dropped.
    pub fn has_work(&self) -> bool {
        let state = self.lock().state;
        state.backlog.len() + state.expired.len() > 0
            || state.slots.iter().any(|slot| slot.task().is_some())
    }

    pub fn has_delayed(&self) -> bool {
        let state = self.lock_state();
        state.delayed() + state.not_due.len() + state.schedules.len() > 0
    }

    pub fn stats(&self) -> Stats {
        let mut pool = self.lock();
        let timings = gather_timings(self, &mut pool).total();
        stats(self, &pool, timings)
    }

    pub fn snapshot(&self) -> Snapshot {
        let diagnosis = self.diagnosis();
        let mut pool = self.lock();
        let histograms = gather_timings(self, &mut pool);
        let stats = stats(self, &pool, histograms.total());
        let setbacks = pool.state.counters.setbacks_by_label.clone();
        drop(pool);
        let tasks = self.names.labels().map(|label| {
            let setbacks = setbacks.get(&label).copied().unwrap_or_default();
            (self.names.label_value(label), TaskTotals { timings: histograms.of(label), setbacks })
        });
        Snapshot { stats, diagnosis, tasks: tasks.collect() }
    }

    pub fn diagnosis(&self) -> Diagnosis {
        let (state, latest) = {
            let state = self.lock_state();
            (state.lifecycle, state.diagnosis.clone())
        };
        let mut diagnosis = match (state, latest) {
            (PoolState::Paused, _) => Diagnosis::new(Cause::Paused, "the workers start no tasks")
                .advise("resume the pool"),
            (PoolState::Terminated, _) | (_, None) => Diagnosis::healthy(),
            (_, Some(latest)) => return Diagnosis::clone(&latest),
        };
        diagnosis.cpu.cores = os::cores();
        diagnosis
    }

    /// Oldest first.
    pub fn running_tasks(&self) -> Vec<RunningTask> {
        running_tasks(self, &self.lock())
    }

    /// The heaviest, most first.
    pub fn groups(&self) -> Vec<GroupStats> {
        let (state, now) = (self.lock_state(), self.now());
        let running = state.slots.iter().filter_map(|slot| {
            Some((slot.charge?.group, now.saturating_sub(slot.task()?.started)))
        });
        let groups = state.backlog.groups();
        groups.map_or_else(Vec::new, |groups| {
            groups.heaviest(MAX_LISTED_GROUPS, running, &self.names, now)
        })
    }

    /// Oldest first.
    pub fn schedules(&self) -> Vec<ScheduleStats> {
        let state = self.lock_state();
        state.schedules.stats(&self.names, self.now(), state.config.stuck_task_threshold)
    }

    /// Oldest first.
    pub fn saturations(&self) -> Vec<Saturation> {
        self.lock_state().counters.saturations()
    }

    /// `since` is the `until` of an earlier call. The peaks may begin up to a second before it.
    #[cfg(feature = "tower")]
    pub fn peaks_since(&self, since: u64) -> crate::stats::Peaks {
        let pool = self.lock();
        pool.state.window.peaks(since, &sample(&pool, &Timings::default()))
    }

    #[cfg(feature = "tower")]
    pub fn reload_state(&self) -> crate::stats::ReloadState {
        self.lock_state().counters.reload.clone()
    }
}

/// Adds the timings that workers still hold, so that the histograms have every finished task.
pub(super) fn gather_timings<'a>(
    scheduler: &'a Scheduler,
    pool: &mut Locked<'_>,
) -> MutexGuard<'a, Histograms> {
    let mut histograms = scheduler.histograms.lock();
    pool.state.slots.iter_mut().for_each(|slot| histograms.add(&mut slot.timings));
    histograms
}

/// The tasks that users may know of, `CallerRuns` ones included.
pub(super) fn visible_tasks<'a>(
    pool: &'a Locked<'_>,
) -> impl Iterator<Item = (&'a Slot, &'a Running)> {
    let slots = pool.state.slots.iter().filter(|slot| !slot.is_provisional());
    slots.filter_map(|slot| Some((slot, slot.task()?)))
}

fn age(pool: &Locked<'_>, since: u64) -> Duration {
    Duration::from_nanos(pool.now.saturating_sub(since))
}

pub(super) fn is_stuck(pool: &Locked<'_>, task: &Running) -> bool {
    pool.state
        .config
        .stuck_task_threshold
        .is_some_and(|threshold| age(pool, task.started) >= threshold)
}

pub(super) fn describe(
    scheduler: &Scheduler,
    pool: &Locked<'_>,
    slot: &Slot,
    task: &Running,
) -> RunningTask {
    // A thread that the pool did not start has no number.
    let borrowed = slot.thread.as_ref().filter(|_| slot.number == 0);
    RunningTask {
        name: task
            .details
            .as_ref()
            .and_then(|it| it.name.as_ref())
            .or(scheduler.names.name(task.label))
            .cloned(),
        location: task.location,
        age: age(pool, task.started),
        thread: match borrowed {
            Some(thread) => thread.name().unwrap_or("an unnamed thread").into(),
            None => scheduler.thread_settings.name(slot.number).into(),
        },
        trace_id: task.details.as_ref().and_then(|it| it.trace_id).map(|id| format!("{id:032x}")),
        activity: slot.record.activity(task.id, pool.now),
        os_thread: slot.record.id,
    }
}

pub(super) fn running_tasks(scheduler: &Scheduler, pool: &Locked<'_>) -> Vec<RunningTask> {
    let mut tasks: Vec<_> =
        visible_tasks(pool).map(|(slot, task)| describe(scheduler, pool, slot, task)).collect();
    tasks.sort_by_key(|task| Reverse(task.age));
    tasks
}

pub(super) fn sample(pool: &Locked<'_>, timings: &Timings) -> Sample {
    let on_own_threads = visible_tasks(pool).filter(|(slot, _)| slot.role() != Role::Caller);
    let running: u128 = on_own_threads.map(|(_, task)| age(pool, task.started).as_nanos()).sum();
    Sample {
        at: pool.now,
        busy_nanos: timings.run.nanos() + running,
        allowed_nanos: pool.state.size.allowed_nanos(pool.now),
        peak_active: pool.state.slots.peak_active(),
        peak_queued: pool.inbox.peak_queued().max(pool.state.queued()),
    }
}

fn stats(scheduler: &Scheduler, pool: &Locked<'_>, timings: Timings) -> Stats {
    let (state, sample) = (&*pool.state, sample(pool, &timings));
    let (config, counters, backlog) = (&state.config, &state.counters, &state.backlog);
    let peaks = state.window.peaks(0, &sample);
    let (mut threads, mut spare_threads, mut provisional) = (0, 0, 0);
    for slot in state.slots.iter() {
        let is_started = slot.startup == Startup::Confirmed && slot.role() != Role::Caller;
        threads += usize::from(is_started);
        spare_threads += usize::from(is_started && slot.role() == Role::Spare);
        provisional += usize::from(slot.is_provisional());
    }
    let idle = state.idle_workers();
    let oldest_queued =
        Priority::ASCENDING.into_iter().filter_map(|level| backlog.oldest_at(level, idle));
    let oldest_running = visible_tasks(pool).map(|(_, task)| task.started).min();
    Stats {
        state: state.lifecycle,
        threads,
        spare_threads,
        threads_without_state: state.stateless.failing(),
        active: state.slots.counts().active - provisional,
        queued: state.queued(),
        queued_high: backlog.queued_at(Priority::High, idle),
        queued_low: backlog.queued_at(Priority::Low, idle),
        queued_behind_key: backlog.held_len(),
        active_groups: backlog.groups().map_or(0, Groups::with_work),
        active_keys: backlog.keys().len(),
        permits: state.permits.total,
        queue_remaining: config.queue_capacity.limit().map(|limit| {
            let permits_in_queue = state.permits.total.saturating_sub(state.free_threads());
            limit.saturating_sub(state.queued() + permits_in_queue)
        }),
        blocked_submitters: state.submitters.len() - state.submitters.due(),
        delayed: state.delayed(),
        overdue: state.submitters.due(),
        schedules: state.schedules.len(),
        failing_schedules: state.schedules.failing(pool.now, config.stuck_task_threshold),
        stuck: visible_tasks(pool).filter(|(_, task)| is_stuck(pool, task)).count(),
        limit: state.size.current().limit,
        limit_reason: state.size.current().reason,
        auto_size: config.auto_size,
        core_threads: config.core_threads,
        max_threads: config.max_threads,
        queue_capacity: config.queue_capacity,
        eager_growth: config.eager_growth,
        oldest_queued: age(pool, oldest_queued.min().unwrap_or(pool.now)),
        longest_running: age(pool, oldest_running.unwrap_or(pool.now)),
        peak_queued: peaks.queued,
        peak_active: peaks.active,
        busy_threads: state.window.busy_threads(&sample),
        mean_limit: match config.auto_size {
            true => state.window.mean_limit(&sample).max(1.0),
            false => config.max_threads as f64,
        },
        accepted: pool.inbox.accepted() - provisional as u64,
        completed: timings.run.count(),
        shared_items: scheduler.shared_items.load(Relaxed),
        rejected: counters.setbacks.rejected,
        dropped: counters.setbacks.dropped,
        failed: counters.setbacks.failed,
        cancelled_running: counters.cancelled_running,
        retries: counters.setbacks.retries,
        skipped_runs: counters.setbacks.skipped_runs,
        abandoned: counters.abandoned,
        threads_started: counters.threads_started,
        spawn_failures: counters.spawn_failures,
        worker_state_failures: counters.state_failures,
        reconfigurations: counters.reconfigurations,
        reloads_applied: counters.reloads_applied,
        reloads_failed: counters.reloads_failed,
        wait: Durations(timings.wait),
        run: Durations(timings.run),
    }
}
