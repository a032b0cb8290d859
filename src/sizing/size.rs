//! The part of sizing that a pool keeps under its lock.

use std::num::NonZero;

use super::controller::Decision;
use super::limit::Bounds;
use super::reason::LimitReason;
use crate::config::PoolConfig;

/// A pool's limit: `max_threads`, or with `auto_size` the latest decision. Times are in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Size {
    /// `None` without `auto_size`.
    bounds: Option<Bounds>,
    current: Decision,
    max_workers: usize,
    /// When `current` was set, and `allowed_nanos` then.
    since: (u64, u128),
}

impl Size {
    pub fn new(config: &PoolConfig, now: u64) -> Self {
        let bounds = config.auto_size.then(|| {
            let parallelism = std::thread::available_parallelism().map_or(1, NonZero::get);
            Bounds::new(config.core_threads, config.max_threads, parallelism)
        });
        let limit = bounds.map_or(config.max_threads, |bounds| bounds.initial);
        let current = Decision::fixed(limit, LimitReason::Configured, config.auto_size);
        Self { bounds, current, max_workers: limit, since: (now, 0) }.with(current, now)
    }

    fn with(self, current: Decision, now: u64) -> Self {
        // A few idle workers stay, so that small moves of the limit start and end no threads.
        let with_idle = |bounds: Bounds| (current.limit * 3 / 2 + 1).min(bounds.max);
        let max_workers = self.bounds.map_or(current.limit, with_idle);
        Self { current, max_workers, since: (now, self.allowed_nanos(now)), ..self }
    }

    /// A limit that the pool has found is kept, as far as the new settings allow.
    pub fn configure(&mut self, config: &PoolConfig, now: u64) {
        let fresh = Self::new(config, now);
        let decision = match (std::mem::replace(&mut self.bounds, fresh.bounds), fresh.bounds) {
            (Some(old), Some(new)) if old == new => return,
            (Some(_), Some(new)) => {
                let Decision { limit, reason, .. } = self.current;
                let kept = limit.clamp(new.floor, new.max);
                let reason = if kept == limit { reason } else { LimitReason::Configured };
                Decision::fixed(kept, reason, true)
            }
            _ => fresh.current,
        };
        *self = self.with(decision, now);
    }

    /// The limit in force multiplied by time, since the pool was built.
    pub fn allowed_nanos(&self, now: u64) -> u128 {
        let (at, before) = self.since;
        before + self.current.in_force as u128 * u128::from(now.saturating_sub(at))
    }

    pub fn bounds(&self) -> Option<Bounds> {
        self.bounds
    }

    #[inline]
    pub fn in_force(&self) -> usize {
        self.current.in_force
    }

    pub fn current(&self) -> Decision {
        self.current
    }

    /// Never below the limit.
    #[inline]
    pub fn max_workers(&self) -> usize {
        self.max_workers
    }

    /// Takes a decision that was made when the size was `sampled`.
    pub fn apply(&mut self, decision: Decision, sampled: &Self, now: u64) {
        let has_burst = self.current.in_force > sampled.current.in_force.max(decision.in_force);
        if self.bounds == sampled.bounds && !(has_burst && decision.may_grow) {
            *self = self.with(decision, now);
        }
    }

    /// The size that lets one more task start, unless more threads are known to be of no use.
    pub fn grown(&self, in_progress: usize, now: u64) -> Option<Self> {
        let limit = self.current.in_force.max(in_progress) + 1;
        (self.current.may_grow && limit <= self.bounds?.max)
            .then(|| self.with(Decision::fixed(limit, LimitReason::Burst, true), now))
    }
}
