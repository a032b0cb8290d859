//! Expires tasks on time even when every worker is stuck. Its thread exists only while a pool has
//! tasks with deadlines.

use std::sync::Arc;
use std::time::Duration;

use super::events;
use super::locked::Locked;
use super::seat::SeatIndex;
use super::state::Scheduler;
use crate::sync::{nanos, thread};
use crate::task::{Job, JoinErrorKind};
use crate::wait::{Handoff, Limit};

/// How long the thread stays without a deadline to watch.
const LINGER: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Timer {
    thread: TimerThread,
    /// Seats whose first task has a deadline, which a slow `on_thread_start` could outlast.
    pub starting: Vec<SeatIndex>,
}

#[derive(Default)]
enum TimerThread {
    #[default]
    Absent,
    /// It will look at the deadlines before it sleeps.
    Awake,
    Asleep {
        until: u64,
        alarm: Arc<Handoff<()>>,
    },
}

impl Timer {
    pub fn wakes_by(&self, deadline: u64) -> bool {
        match self.thread {
            TimerThread::Absent => false,
            TimerThread::Awake => true,
            TimerThread::Asleep { until, .. } => until <= deadline,
        }
    }
}

impl Locked<'_> {
    pub fn expire(&mut self) {
        if !self.back.timer.starting.is_empty() {
            self.requeue_late_firsts();
        }
        while let Some((deadline, id)) = self.front.ordered.next_deadline()
            && deadline <= self.now
        {
            self.drop_queued(id, JoinErrorKind::Expired);
        }
        self.expire_waiters();
    }

    fn first_deadline(&self, seat: SeatIndex) -> Option<u64> {
        self.front.seats.get(seat)?.first.as_ref()?.plan().deadline
    }

    fn requeue_late_firsts(&mut self) {
        for seat in std::mem::take(&mut self.back.timer.starting) {
            match self.first_deadline(seat) {
                Some(deadline) if deadline <= self.now => self.requeue_first(seat),
                Some(_) => self.back.timer.starting.push(seat),
                None => {}
            }
        }
    }

    /// Counts a task that was late before it got in. It takes no place and displaces nothing.
    pub fn accept_expired(&mut self, job: Job) -> u64 {
        let id = self.back.next_id();
        self.count_dropped(&job, JoinErrorKind::Expired);
        self.later.dropped.push((job, JoinErrorKind::Expired));
        id
    }

    fn next_deadline(&self) -> Option<u64> {
        let queued = self.front.ordered.next_deadline().map(|(deadline, _)| deadline);
        let firsts = self.back.timer.starting.iter().filter_map(|&seat| self.first_deadline(seat));
        let waiting =
            [queued, self.back.waiters.next_deadline(), self.front.stalls.next_deadline()];
        waiting.into_iter().flatten().chain(firsts).min()
    }

    /// Makes sure that the timer wakes by the next deadline, and leaves with the pool.
    pub fn arm_timer(&mut self) {
        let due = if self.is_drained() { Some(0) } else { self.next_deadline() };
        match (&self.back.timer.thread, due) {
            (TimerThread::Absent, Some(1..)) => self.later.start_timer = true,
            (TimerThread::Asleep { until, alarm }, Some(due)) if due < *until => {
                self.later.wakeups.add(alarm.fill(()))
            }
            _ => return,
        }
        self.back.timer.thread = TimerThread::Awake;
    }
}

impl Scheduler {
    pub(super) fn start_timer(&self) {
        let pool = self.me.upgrade().expect("the caller holds the scheduler");
        let builder = thread::Builder::new().name(format!("{}-deadlines", self.name));
        if let Err(error) = builder.spawn(move || pool.watch_deadlines()) {
            // Upkeep expires tasks meanwhile, and tries again.
            let mut pool = self.lock();
            pool.back.timer.thread = TimerThread::Absent;
            pool.front.ledger.spawn_failures += 1;
            let is_news = pool.front.ledger.spawn_failures.is_power_of_two();
            drop(pool);
            if is_news {
                events::spawn_failed(&self.name, &error);
            }
        }
    }

    fn watch_deadlines(&self) {
        let mut has_lingered = false;
        loop {
            let alarm = Handoff::new();
            let sleep = self.locked(|pool| {
                pool.back.timer.thread = TimerThread::Awake;
                pool.catch_up();
                let next = pool.next_deadline();
                if pool.is_drained() || (next.is_none() && has_lingered) {
                    pool.back.timer.thread = TimerThread::Absent;
                    return None;
                }
                let until = next.unwrap_or(pool.now.saturating_add(nanos(LINGER)));
                pool.back.timer.thread = TimerThread::Asleep { until, alarm: alarm.clone() };
                Some((
                    Limit::after(Duration::from_nanos(until.saturating_sub(pool.now))),
                    next.is_none(),
                ))
            });
            let Some((limit, is_lingering)) = sleep else { return };
            has_lingered = alarm.wait(limit).is_none() && is_lingering;
        }
    }
}
