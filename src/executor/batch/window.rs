//! The items that have been drawn and whose results are yet to be given. Iterators and streams share it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::vec;

use super::alarm::Alarm;
use super::items::{Items, Progress, Shared};
use super::limits::{Constraints, Limits, MAX_SHARED_NANOS, Plan};
use super::task::{Submit, Task, WaitForRoom};
use crate::executor::handle::TaskHandle;
use crate::scheduler::Scheduler;
use crate::sync::dispose;
use crate::task::{JoinError, JoinErrorKind};
use crate::time::{TimeLimit, timestamp};

/// How long a result that is ready may wait while the window is filled, or for more results to join it.
pub(super) const MAX_DELAY_NANOS: u64 = 2_000_000;
/// How often the pool's settings are read again.
const SETTINGS_NANOS: u64 = 100_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::executor) enum Order {
    OfInput,
    OfFinishing,
}

/// What the iterator or stream can do, on the thread that now has it.
#[derive(Clone, Copy)]
pub(super) struct Caller {
    pub waits_for_room: WaitForRoom,
    /// It can wake at a time of its choosing, to take items back from a slow task.
    pub may_share: bool,
}

pub(super) trait Input<A> {
    /// The next item, and up to `more` of those after it. `Ready(None)` at the end.
    fn draw(&mut self, more: usize) -> Poll<Option<(A, VecDeque<A>)>>;
}

/// A run of items. None is empty.
enum Entry<A, T> {
    /// Taken back from a task, and in need of another.
    Unsent(VecDeque<A>),
    Task(Task<A, T>),
    Done(Vec<T>),
}

pub(in crate::executor) struct Window<A, T> {
    pub(super) scheduler: Arc<Scheduler>,
    pub(super) limits: Limits,
    submit: Box<Submit<A, T>>,
    order: Order,
    /// The results to give next.
    ready: vec::IntoIter<T>,
    /// In the order of the input.
    entries: VecDeque<Entry<A, T>>,
    /// How many items the entries stand for, and how many of the entries are `Unsent`.
    items: usize,
    unsent_entries: usize,
    /// One task waits for room, and no more are submitted until it is in.
    awaits_room: bool,
    is_input_over: bool,
    /// Once the pool has refused a task, nothing more is drawn or submitted.
    refusal: Option<JoinErrorKind>,
    /// No task of several items is overdue before this.
    next_review: u64,
    next_settings: u64,
    alarm: Arc<Alarm>,
    alarm_waker: Waker,
}

impl<A, T> Window<A, T> {
    pub(super) fn new(
        scheduler: Arc<Scheduler>,
        constraints: Constraints,
        order: Order,
        submit: Box<Submit<A, T>>,
    ) -> Self {
        let alarm = Arc::<Alarm>::default();
        Self {
            scheduler,
            limits: Limits::new(constraints),
            submit,
            order,
            ready: Vec::new().into_iter(),
            entries: VecDeque::new(),
            items: 0,
            unsent_entries: 0,
            awaits_room: false,
            is_input_over: false,
            refusal: None,
            next_review: u64::MAX,
            next_settings: 0,
            alarm_waker: alarm.clone().into(),
            alarm,
        }
    }

    /// A result that needs no more work. Call it before `advance`.
    #[inline]
    pub(super) fn next_ready(&mut self) -> Option<T> {
        self.ready.next()
    }

    /// Fills the window, and takes the next result out of it. If there is none yet, call `poll_change`.
    pub(super) fn advance(
        &mut self,
        input: &mut impl Input<A>,
        caller: Caller,
    ) -> Poll<Option<Result<T, JoinError>>> {
        let now = timestamp();
        if now >= self.next_settings {
            self.follow_settings();
            self.next_settings = now + SETTINGS_NANOS;
        }
        if now >= self.next_review {
            self.take_back_overdue(now);
        }
        if self.awaits_room {
            let index =
                self.entries.iter().rposition(|it| it.task().is_some_and(Task::awaits_room));
            self.poll_answer(index.expect("a task awaits room"));
        }
        self.fill(input, caller, now);
        match self.first_finished() {
            Some(index) => Poll::Ready(Some(self.take(index))),
            None if self.is_input_over && self.entries.is_empty() => Poll::Ready(None),
            None => Poll::Pending,
        }
    }

    /// Ready when `advance` may have more to do.
    pub(super) fn poll_change(&mut self, waker: &Waker) -> Poll<()> {
        let watched = self.candidates();
        for entry in self.entries.iter_mut().take(watched) {
            if let Entry::Task(task) = entry {
                task.watch(&self.alarm_waker);
            }
        }
        self.alarm.poll(waker)
    }

    pub(super) fn stop_waiting(&self) {
        self.alarm.reset();
    }

    /// When to call `advance`, even if nothing has changed.
    pub(super) fn next_review(&self) -> TimeLimit {
        TimeLimit::at(self.next_review)
    }

    pub(super) fn oldest_task(&self) -> Option<&TaskHandle<T>> {
        self.entries.iter().find_map(|entry| entry.task()?.handle())
    }

    pub(super) fn middle_task(&self) -> Option<&TaskHandle<T>> {
        self.entries.get(self.entries.len() / 2)?.task()?.handle()
    }

    /// For an input that has at most `input` items left.
    pub(super) fn size_hint(&self, input: Option<usize>) -> (usize, Option<usize>) {
        let input = if self.is_input_over { Some(0) } else { input };
        (self.ready.len(), input.and_then(|it| it.checked_add(self.ready.len() + self.items)))
    }

    /// Cancels every task, and ends the batch.
    pub(super) fn cancel(&mut self) {
        // Newest first, since a running task that is asked to stop frees a worker for a queued one.
        self.entries.drain(..).rev().for_each(|entry| {
            let sharing = entry.task().and_then(|task| task.sharing.as_ref());
            let taken_back = sharing.map(|(shared, _)| shared.take_back(&self.scheduler));
            dispose(entry);
            dispose(taken_back);
        });
        (self.items, self.unsent_entries) = (0, 0);
        (self.awaits_room, self.is_input_over) = (false, true);
    }

    fn follow_settings(&mut self) {
        let config = self.scheduler.config();
        // A pool that sizes itself grows only if some task has to wait.
        let found = config.auto_size.then(|| self.scheduler.stats().limit + 1);
        self.limits.follow(&config, found.unwrap_or(usize::MAX).min(config.max_threads));
    }

    /// How many entries, from the front, could give the next result.
    fn candidates(&self) -> usize {
        if self.order == Order::OfInput { 1 } else { self.entries.len() }
    }

    fn first_finished(&self) -> Option<usize> {
        self.entries.iter().take(self.candidates()).position(|entry| match entry {
            Entry::Unsent(_) => self.refusal.is_some(),
            Entry::Task(task) => task.is_finished(),
            Entry::Done(_) => true,
        })
    }

    fn take(&mut self, index: usize) -> Result<T, JoinError> {
        self.take_back(index);
        let (result, count) = match self.entries.remove(index).expect("the entry exists") {
            Entry::Task(task) => (task.into_result(), 1),
            Entry::Done(results) => {
                let count = results.len();
                self.ready = results.into_iter();
                (Ok(self.ready.next().expect("no entry is empty")), count)
            }
            Entry::Unsent(mut items) => {
                dispose(items.pop_front());
                self.unsent_entries -= 1;
                self.insert_unsent(index, items);
                (Err(JoinError::new(self.refusal.expect("it counts as finished"))), 1)
            }
        };
        self.items -= count;
        result
    }

    /// Leaves the task at `index` with one item, and puts its results before it and the rest behind it.
    fn take_back(&mut self, index: usize) {
        let Entry::Task(task) = &mut self.entries[index] else { return };
        let Some((shared, _)) = task.sharing.take() else { return };
        let Progress { results, unstarted } = shared.take_back(&self.scheduler);
        self.insert_unsent(index + 1, unstarted);
        if !results.is_empty() {
            self.entries.insert(index, Entry::Done(results));
        }
    }

    fn insert_unsent(&mut self, index: usize, items: VecDeque<A>) {
        if !items.is_empty() {
            self.entries.insert(index, Entry::Unsent(items));
            self.unsent_entries += 1;
        }
    }

    /// So that a slow item holds up neither the results before it nor the items behind it.
    fn take_back_overdue(&mut self, now: u64) {
        self.next_review = u64::MAX;
        for index in (0..self.entries.len()).rev() {
            let Some(task) = self.entries[index].task() else { continue };
            match task.sharing {
                Some((_, due)) if due <= now => {
                    if !task.is_finished() {
                        self.limits.forget_timings();
                    }
                    self.take_back(index);
                }
                Some((_, due)) => self.next_review = self.next_review.min(due),
                None => {}
            }
        }
    }

    /// Gives a task to each place at the front of the window, oldest item first.
    fn fill(&mut self, input: &mut impl Input<A>, caller: Caller, began: u64) {
        let plan = self.limits.plan(caller.may_share);
        let mut index = if self.unsent_entries > 0 { 0 } else { self.entries.len() };
        while index < plan.tasks && !self.awaits_room && self.refusal.is_none() {
            let items = match self.entries.get(index) {
                Some(Entry::Unsent(_)) => Some(self.take_unsent(index, plan)),
                Some(_) => None,
                None => match self.draw(input, plan) {
                    None => return,
                    drawn => drawn,
                },
            };
            if let Some((first, rest)) = items {
                self.send(index, first, rest, caller);
                if timestamp() > began + MAX_DELAY_NANOS
                    && !self.limits.constraints.is_driven
                    && self.first_finished().is_some()
                {
                    return;
                }
            }
            index += 1;
        }
    }

    fn take_unsent(&mut self, index: usize, plan: Plan) -> (A, VecDeque<A>) {
        let Some(Entry::Unsent(mut items)) = self.entries.remove(index) else { unreachable!() };
        let first = items.pop_front().expect("no entry is empty");
        let rest = items.drain(..items.len().min(plan.items_per_task - 1)).collect();
        self.unsent_entries -= 1;
        self.insert_unsent(index, items);
        (first, rest)
    }

    fn draw(&mut self, input: &mut impl Input<A>, plan: Plan) -> Option<(A, VecDeque<A>)> {
        if self.is_input_over || self.items + plan.items_per_task > plan.items {
            return None;
        }
        let began = timestamp();
        let Poll::Ready(drawn) = input.draw(plan.items_per_task - 1) else { return None };
        self.limits.add_time_to_draw(timestamp().saturating_sub(began));
        self.is_input_over = drawn.is_none();
        drawn.inspect(|(_, rest)| self.items += 1 + rest.len())
    }

    fn send(&mut self, index: usize, first: A, rest: VecDeque<A>, caller: Caller) {
        let rest = (!rest.is_empty()).then(|| Shared::new(rest));
        let sharing = rest.clone().map(|shared| (shared, timestamp() + MAX_SHARED_NANOS));
        sharing.as_ref().inspect(|(_, due)| self.next_review = self.next_review.min(*due));
        let tally = self.limits.tally.clone();
        let stage = (self.submit)(Items { first, rest, tally }, caller.waits_for_room);
        self.entries.insert(index, Entry::Task(Task::new(stage, sharing)));
        self.poll_answer(index);
    }

    fn poll_answer(&mut self, index: usize) {
        let Entry::Task(task) = &mut self.entries[index] else { return };
        let answer = task.poll_answer(&self.alarm_waker);
        self.awaits_room = answer.is_pending();
        if let Poll::Ready(Err(kind)) = answer {
            (self.refusal, self.is_input_over) = (Some(kind), true);
        }
    }
}

impl<A, T> Entry<A, T> {
    fn task(&self) -> Option<&Task<A, T>> {
        match self {
            Self::Task(task) => Some(task),
            _ => None,
        }
    }
}

impl<A, T> Drop for Window<A, T> {
    fn drop(&mut self) {
        self.stop_waiting();
        self.cancel();
    }
}
