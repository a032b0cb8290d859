//! The fast paths of tasks that have a priority, a key or a deadline.
//!
//! Where such a task is certain to be accepted, it joins the back lane like any other and leaves a
//! *mark*. Whoever next takes both locks sorts that lane into the front. A worker chooses among the
//! front's tasks under the front lock alone, unless the marks show that it would miss a priority.

use std::sync::atomic::Ordering::Relaxed;

use super::locked::Locked;
use super::state::{Back, Front, Scheduler};
use crate::task::{Job, Plan, Priority};

/// A ready task of lower priority gets a turn after this many others.
const MOST_PASSES: u8 = 16;

/// What may be in the back lane: a bit for each priority, and one for any task that is not plain.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Marks(u8);

impl Marks {
    pub const PLAIN: Self = Self(1 << Priority::Normal as u8);
    const PLANNED: u8 = 1 << 3;

    pub fn of(plan: Plan) -> Self {
        Self(Self::PLANNED | 1 << plan.priority as u8)
    }

    #[inline]
    pub fn has_planned(self) -> bool {
        self.0 & Self::PLANNED != 0
    }

    fn levels(self) -> u8 {
        self.0 & !Self::PLANNED
    }
}

impl Scheduler {
    /// `Back::marks`, for a worker that does not hold the back lock.
    #[inline]
    pub(super) fn marks(&self) -> Marks {
        Marks(self.marks.load(Relaxed))
    }
}

impl Back {
    #[inline]
    pub fn mark(&mut self, pool: &Scheduler, marks: Marks) {
        if self.marks.0 & marks.0 != marks.0 {
            self.set_marks(pool, Marks(self.marks.0 | marks.0));
        }
    }

    #[inline]
    fn set_marks(&mut self, pool: &Scheduler, marks: Marks) {
        if self.marks != marks {
            self.marks = marks;
            pool.marks.store(marks.0, Relaxed);
        }
    }

    /// Whether a free place is all that this task needs.
    pub fn needs_only_a_place(&mut self, pool: &Scheduler, plan: Plan, now: u64) -> bool {
        if plan.key.is_some() && self.admitted - self.freed >= self.gate.keyed_places {
            self.freed = pool.ends.freed();
            if self.admitted - self.freed >= self.gate.keyed_places {
                return false;
            }
        }
        plan.deadline.is_none_or(|deadline| now < deadline && self.timer.wakes_by(deadline))
    }
}

impl Locked<'_> {
    /// Moves the back lane to the front, unless plain tasks are all that the pool has.
    #[inline]
    pub fn sort(&mut self) {
        self.front.must_choose = self.back.marks.has_planned() || self.front.has_plans();
        if self.front.must_choose {
            self.sort_back_lane();
        }
    }

    #[inline(never)]
    fn sort_back_lane(&mut self) {
        let (front, back) = (&mut *self.front, &mut *self.back);
        while let Some((id, job)) = back.lane.first() {
            if job.is_plain() {
                front.lane.push_first_of(&mut back.lane);
            } else {
                front.ordered.insert_first_of(id, job.plan(), &mut back.lane);
            }
        }
        back.set_marks(self.pool, Marks::default());
        back.plain_credit = 0;
        front.must_choose = front.has_plans();
    }
}

impl Front {
    #[inline]
    fn has_plans(&self) -> bool {
        !self.ordered.is_unused() || self.passed_over != [0; 3]
    }

    /// A bit for each priority that has a ready task.
    #[inline(always)]
    fn ready_levels(&self) -> u8 {
        let bit = |level: Priority| u8::from(!self.ordered.ready(level).is_empty()) << level as u8;
        let plain = if self.lane.is_empty() { 0 } else { Marks::PLAIN.0 };
        plain | bit(Priority::Low) | bit(Priority::Normal) | bit(Priority::High)
    }

    /// Whether `choose` would give a task, and the same one as after sorting and expiry.
    #[inline(always)]
    pub fn can_choose(&self, marks: Marks, now: u64) -> bool {
        let ready = self.ready_levels();
        ready != 0
            && marks.levels() & !ready == 0
            && self.ordered.next_deadline().is_none_or(|(deadline, _)| now < deadline)
    }

    /// The oldest ready task of the highest level, unless a lower one has been passed over too often.
    #[inline(always)]
    pub fn choose(&mut self, place: &mut Option<Job>) -> Option<u64> {
        let level = self.choose_level()?;
        let is_plain_older = |planned| self.lane.first_id().is_some_and(|plain| plain < planned);
        match self.ordered.ready(level).first_id() {
            Some(id) if level != Priority::Normal || !is_plain_older(id) => {
                self.ordered.pop_ready(level, place)
            }
            _ => self.lane.pop_into(place),
        }
    }

    #[inline(always)]
    fn choose_level(&mut self) -> Option<Priority> {
        let (ready, passes) = (self.ready_levels(), &mut self.passed_over);
        // The same answer as below, sooner, for a pool that has keys or deadlines but no priorities.
        if ready == Marks::PLAIN.0 {
            *passes = [0; 3];
            return Some(Priority::Normal);
        }
        let is_ready = |level: usize| ready & 1 << level != 0;
        let starving = (0..3).find(|&level| is_ready(level) && passes[level] >= MOST_PASSES);
        let chosen = starving.or((0..3).rfind(|&level| is_ready(level)));
        for (level, passes) in passes.iter_mut().enumerate() {
            let is_passed = is_ready(level) && Some(level) != chosen;
            *passes = if is_passed { *passes + 1 } else { 0 };
        }
        Some(Priority::ASCENDING[chosen?])
    }
}
