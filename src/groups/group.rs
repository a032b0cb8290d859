//! One group's tasks and the thread time that it has had.

use std::sync::Arc;

use super::identity::GroupId;
use crate::queue::Levels;
use crate::task::Tags;

/// Keeps the virtual time of a short task with a large weight from rounding to nothing.
const SCALE: u128 = 1 << 16;
/// Thread time counts towards a group's recent share for about this long.
pub(super) const RECENT_NANOS: f64 = 5e9;

/// The virtual time that this much thread time is worth.
pub(super) fn virtual_nanos(nanos: u64, weight: u64) -> u128 {
    u128::from(nanos) * SCALE / u128::from(weight.max(1))
}

pub(super) struct Group {
    pub id: GroupId,
    /// Those of its first task, for its name.
    pub tags: Option<Arc<Tags>>,
    /// That of its latest task.
    pub weight: u16,
    pub ready: Levels<()>,
    /// Behind their keys.
    pub held: Levels<()>,
    pub running: usize,
    pub virtual_time: u128,
    /// Breaks a tie in virtual time: the group that has waited longest goes first.
    pub arrival: u64,
    /// What its next task is expected to take.
    pub mean_nanos: Option<u64>,
    /// When it was last submitted to, or last finished a task.
    pub last_active: u64,
    /// A submitter waits for its backlog to shrink.
    pub is_watched: bool,
    /// Its thread time, with older time counting less, and when that was worked out.
    recent: (f64, u64),
}

impl Group {
    pub fn new(id: GroupId, tags: Option<Arc<Tags>>, now: u64) -> Self {
        Self {
            id,
            tags,
            weight: 1,
            ready: Levels::default(),
            held: Levels::default(),
            running: 0,
            virtual_time: 0,
            arrival: 0,
            mean_nanos: None,
            last_active: now,
            is_watched: false,
            recent: (0.0, now),
        }
    }

    pub fn backlog(&self) -> usize {
        self.ready.len() + self.held.len()
    }

    pub fn is_idle(&self) -> bool {
        self.running == 0 && self.ready.in_use() == 0 && self.held.in_use() == 0
    }

    /// How many of its ready tasks could start at once.
    pub fn startable(&self, max_running: usize) -> usize {
        self.ready.len().min(max_running.saturating_sub(self.running))
    }

    pub fn recent_nanos(&self, now: u64) -> f64 {
        let (nanos, at) = self.recent;
        nanos * (-(now.saturating_sub(at) as f64) / RECENT_NANOS).exp()
    }

    pub fn record(&mut self, ran: u64, now: u64) {
        self.mean_nanos = Some(self.mean_nanos.map_or(ran, |mean| mean - mean / 8 + ran / 8));
        (self.recent, self.last_active) = ((self.recent_nanos(now) + ran as f64, now), now);
    }
}
