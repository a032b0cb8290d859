//! Makes and submits each task of a batch.

use std::fmt::Display;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::items::Items;
use super::limits::Constraints;
use super::task::{Stage, WaitForRoom};
use super::window::{Order, Window};
use crate::executor::handle::TaskHandle;
use crate::executor::options::Options;
use crate::executor::submission::{AwaitRoom, carry_runtime, submit_slowly};
use crate::scheduler::{Scheduler, try_push};
use crate::task::{ErrorMode, Outcome, Retried, Work};
use crate::time::{ManualClock, TimeLimit};

/// What all the tasks of a batch have in common.
pub(in crate::executor) struct Template {
    scheduler: Arc<Scheduler>,
    options: Options,
    location: &'static Location<'static>,
}

impl Template {
    #[track_caller]
    pub fn new(scheduler: &Arc<Scheduler>, options: Options) -> Self {
        Self { scheduler: scheduler.clone(), options, location: Location::caller() }
    }

    pub fn into_window<M: ErrorMode<T>, A: Send + 'static, T: Send + 'static>(
        self,
        order: Order,
        call: impl Fn(A) -> T + Send + Sync + 'static,
    ) -> Window<A, T> {
        let call = Arc::new(call);
        self.window_of(order, move |items| {
            let (call, has_failed) = (call.clone(), |result: &T| M::error_in(result).is_some());
            Work::joinable::<M, T>(move || items.run(&*call, has_failed))
        })
    }

    /// Each item gets its own pauses, and each attempt a clone of the item.
    pub fn into_retrying_window<
        A: Clone + Send + 'static,
        T: Send + 'static,
        E: Display + Send + 'static,
    >(
        self,
        order: Order,
        pauses: impl Iterator<Item = Duration> + Clone + Send + 'static,
        call: impl Fn(A) -> Result<T, E> + Send + Sync + 'static,
    ) -> Window<A, Result<T, E>> {
        let call = Arc::new(call);
        self.window_of(order, move |Items { first, .. }: Items<A, _>| {
            let call = call.clone();
            let promise =
                Arc::new(Retried::new(move || call(first.clone()), Box::new(pauses.clone())));
            (Work::Joinable(promise.clone()), promise)
        })
    }

    fn window_of<A, T: 'static>(
        self,
        order: Order,
        make_work: impl Fn(Items<A, T>) -> (Work, Arc<dyn Outcome<T>>) + Send + 'static,
    ) -> Window<A, T> {
        let Options { key, start_deadline, linked_trace, .. } = self.options;
        let is_timed = self.options.tags.as_ref().is_some_and(|tags| tags.timing.is_some());
        let constraints = Constraints {
            needs_own_task: key.is_some() || linked_trace || is_timed,
            is_timed,
            has_deadline: start_deadline.is_some(),
            is_driven: ManualClock::is_source_of(self.scheduler.now()),
        };
        let scheduler = self.scheduler.clone();
        let submit = move |items, waits| self.submit(make_work(items), waits);
        Window::new(scheduler, constraints, order, Box::new(submit))
    }

    fn submit<T: 'static>(
        &self,
        (work, promise): (Work, Arc<dyn Outcome<T>>),
        waits: WaitForRoom,
    ) -> Stage<T> {
        let scheduler = &self.scheduler;
        let handle = TaskHandle::new(promise, scheduler.clone(), true);
        let mut job =
            self.options.clone().into_job(scheduler, self.location, work, |context| context);
        if let WaitForRoom::InFuture = waits {
            let room = AwaitRoom::new(scheduler, job);
            return Stage::AwaitingRoom(Box::pin(async move {
                let answer = room.await;
                handle.answered(answer)
            }));
        }
        job.context = carry_runtime(job.context.take(), || scheduler.starts_tasks());
        let slowly = |job| submit_slowly(scheduler, job, Some(TimeLimit::NONE), None);
        handle.answered(try_push(scheduler, job).map(Some).or_else(slowly)).into()
    }
}
