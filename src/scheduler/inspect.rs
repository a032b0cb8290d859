//! Reads a pool at one instant, and does the upkeep that the monitor drives.

use std::cmp::Reverse;
use std::time::{Duration, SystemTime};

use super::events;
use super::locked::Locked;
use super::seat::{Frame, Seat, Startup};
use super::state::Scheduler;
use crate::stats::{RunningTask, Sample, Saturation, Snapshot, Stats};
use crate::sync::{dispose, has_finished, nanos};
use crate::task::Priority;

/// A lasting overload leaves one snapshot and one summary line in this time.
const REPORT_EVERY: Duration = Duration::from_secs(10);
const SATURATIONS_KEPT: usize = 5;

impl Scheduler {
    pub fn stats(&self) -> Stats {
        self.lock().stats()
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut pool = self.lock();
        let stats = pool.stats();
        let timings = pool.front.ledger.timings.iter();
        let timings =
            timings.map(|(&label, timings)| (self.names.label_value(label), timings.clone()));
        Snapshot { stats, timings: timings.collect() }
    }

    /// Oldest first.
    pub fn running_tasks(&self) -> Vec<RunningTask> {
        self.lock().running_tasks()
    }

    /// Oldest first.
    pub fn saturations(&self) -> Vec<Saturation> {
        self.ends.front().ledger.saturations.iter().cloned().collect()
    }

    #[cfg(feature = "config")]
    pub fn count_reload(&self, applied: bool) {
        let ledger = &mut self.ends.front().ledger;
        *(if applied { &mut ledger.reloads_applied } else { &mut ledger.reloads_failed }) += 1;
    }

    /// Retries failed spawns, moves the window on, returns memory, and reports what needs it.
    pub fn upkeep(&self) {
        let (stuck, exited) = self.locked(|pool| {
            pool.back.spawn_failing = false;
            if pool.front.ledger.window.is_due(pool.now) {
                pool.roll_window();
            }
            let mut exited = Vec::new();
            if pool.back.handles.len() > pool.back.threads {
                exited.extend(pool.back.handles.extract_if(.., |handle| has_finished(handle)));
            }
            (pool.newly_stuck(), exited)
        });
        dispose(exited);
        stuck.iter().for_each(|task| events::stuck(&self.name, task));
        self.summarise_rejections(false);
    }

    pub(super) fn summarise_rejections(&self, is_last: bool) {
        let mut pool = self.lock();
        let ((before, due), total) = (pool.front.ledger.summarised, pool.back.rejected);
        if total != before && (is_last || pool.now >= due) {
            pool.front.ledger.summarised = (total, pool.now + nanos(REPORT_EVERY));
            drop(pool);
            events::rejections(&self.name, &before, &total);
        }
    }
}

impl Locked<'_> {
    fn frames(&self) -> impl Iterator<Item = (&Seat, &Frame)> {
        // The monitor should not visit every seat of an idle pool.
        let seats = self.front.seats.iter().take_while(|_| self.front.active > 0);
        let seats = seats.filter(|(_, seat)| seat.startup == Startup::Confirmed);
        seats.flat_map(|(_, seat)| seat.frames.iter().map(move |frame| (seat, frame)))
    }

    fn age(&self, since: u64) -> Duration {
        Duration::from_nanos(self.now.saturating_sub(since))
    }

    fn is_stuck(&self, frame: &Frame) -> bool {
        self.back
            .config
            .stuck_task_threshold
            .is_some_and(|threshold| self.age(frame.started) >= threshold)
    }

    fn describe(&self, seat: &Seat, frame: &Frame) -> RunningTask {
        RunningTask {
            name: frame.name.as_ref().or(self.pool.names.name(frame.label)).cloned(),
            location: frame.location,
            age: self.age(frame.started),
            thread: seat.name.clone(),
            trace_id: frame.trace_id.map(|id| format!("{id:032x}")),
        }
    }

    pub fn running_tasks(&self) -> Vec<RunningTask> {
        let mut tasks: Vec<_> =
            self.frames().map(|(seat, frame)| self.describe(seat, frame)).collect();
        tasks.sort_by_key(|task| Reverse(task.age));
        tasks
    }

    fn newly_stuck(&mut self) -> Vec<RunningTask> {
        let fresh =
            self.frames().filter(|(_, frame)| !frame.reported_stuck && self.is_stuck(frame));
        let (ids, tasks): (Vec<u64>, Vec<_>) =
            fresh.map(|(seat, frame)| (frame.id, self.describe(seat, frame))).unzip();
        if !ids.is_empty() {
            let frames = self.front.seats.iter_mut().flat_map(|(_, seat)| seat.frames.iter_mut());
            frames.for_each(|frame| frame.reported_stuck |= ids.contains(&frame.id));
        }
        tasks
    }

    pub fn note_saturation(&mut self) {
        // A paused pool is full because it was told to be.
        if self.now < self.back.saturation_due || self.is_paused() {
            return;
        }
        self.back.saturation_due = self.now + nanos(REPORT_EVERY);
        let (threads, queued) = (self.back.threads, self.depth());
        let saturation =
            Saturation { at: SystemTime::now(), threads, queued, running: self.running_tasks() };
        let kept = &mut self.front.ledger.saturations;
        if kept.len() == SATURATIONS_KEPT {
            kept.pop_front();
        }
        kept.push_back(saturation.clone());
        self.later.saturation = Some(Box::new(saturation));
    }

    fn roll_window(&mut self) {
        let sample = self.sample();
        self.front.ledger.window.push(sample);
        self.back.peak_queued = self.depth();
        self.front.peak_active = self.front.active;
        self.front.lane.trim(sample.peak_queued);
        self.back.lane.trim(sample.peak_queued);
        (self.front.shells, self.back.shells) = Default::default();
        self.front.ordered.trim(sample.peak_queued);
        if self.front.seats.capacity() > 4 * self.front.seats.len().max(4) {
            self.front.seats.shrink_to_fit();
        }
    }

    /// Also gathers the workers' timings into the ledger.
    fn sample(&mut self) -> Sample {
        let front = &mut *self.front;
        let mut running = 0;
        let freed = self.pool.ends.freed();
        let has_news = front.active > 0 || freed != front.ledger.freed_when_sampled;
        front.ledger.freed_when_sampled = freed;
        for (_, seat) in front.seats.iter_mut().take_while(|_| has_news) {
            front.ledger.collect_from(seat);
            running += seat
                .frames
                .iter()
                .next()
                .map_or(0, |frame| u128::from(self.now.saturating_sub(frame.started)));
        }
        let finished: u128 = front.ledger.timings.values().map(|timings| timings.run.nanos()).sum();
        Sample {
            at: self.now,
            busy_nanos: finished - front.ledger.nested_nanos + running,
            peak_active: front.peak_active,
            peak_queued: self.back.peak_queued.max(self.depth()),
        }
    }

    fn stats(&mut self) -> Stats {
        let sample = self.sample();
        let (config, ledger) = (&self.back.config, &self.front.ledger);
        let (peak_queued, peak_active) = ledger.window.peaks(&sample);
        let unconfirmed =
            self.front.seats.iter().filter(|(_, seat)| seat.startup != Startup::Confirmed);
        let (unconfirmed_threads, unconfirmed_tasks) = unconfirmed
            .fold((0, 0), |(threads, tasks), (_, seat)| (threads + 1, tasks + seat.frames.len()));
        let oldest = Priority::ASCENDING
            .into_iter()
            .filter_map(|level| Some(self.oldest_at(level)?.1.accepted));
        Stats {
            state: self.back.state,
            threads: self.back.threads - unconfirmed_threads,
            active: self.front.active - unconfirmed_tasks,
            queued: self.depth(),
            queued_high: self.depth_at(Priority::High),
            queued_low: self.depth_at(Priority::Low),
            queued_behind_key: self.front.ordered.held_len(),
            active_keys: self.front.ordered.key_count(),
            blocked_submitters: self.back.waiters.len() + self.front.stalls.for_room(),
            stuck: self.frames().filter(|(_, frame)| self.is_stuck(frame)).count(),
            core_threads: config.core_threads,
            max_threads: config.max_threads,
            queue_capacity: config.queue_capacity,
            eager_growth: config.eager_growth,
            oldest_queued: self.age(oldest.min().unwrap_or(self.now)),
            longest_running: self
                .age(self.frames().map(|(_, frame)| frame.started).min().unwrap_or(self.now)),
            peak_queued,
            peak_active,
            busy_threads: ledger.window.busy_threads(&sample),
            accepted: self.back.admitted - ledger.revoked - unconfirmed_tasks as u64,
            completed: ledger.timings.values().map(|timings| timings.run.count()).sum(),
            rejected: self.back.rejected,
            dropped: ledger.dropped,
            failed: ledger.failed,
            abandoned: ledger.abandoned,
            threads_started: ledger.threads_started,
            spawn_failures: ledger.spawn_failures,
            reconfigurations: ledger.reconfigurations,
            reloads_applied: ledger.reloads_applied,
            reloads_failed: ledger.reloads_failed,
        }
    }
}
