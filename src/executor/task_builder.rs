//! The builder of one task, and its options. `task_forms.rs` has the ways to hand the task over.

use std::fmt;
use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::options::Options;
use super::retry::RetryBuilder;
use super::submission::RejectionHandler;
use crate::scheduler::Scheduler;
use crate::task::{GroupTag, Key, Label, PlainResults, Priority, ReportErrors, Start, Tags};

/// Options for one task, from [`ThreadPoolExecutor::task`](crate::ThreadPoolExecutor::task).
///
/// Set the options first, and then hand the task over. `execute` forgets the task, `submit` returns its handle, and
/// `run` awaits its result. The form of the call says what happens if the pool is full:
///
/// | Form | With no room |
/// |---|---|
/// | `execute`, `submit` | the pool's rejection policy or handler |
/// | `try_execute`, `try_submit` | an error, at once |
/// | `execute_timeout`, `submit_timeout` | waits up to a limit, then an error |
/// | `execute_async`, `submit_async`, `run` | a future that waits |
///
/// ```
/// use std::time::Duration;
/// use crewpool::{Priority, ThreadPoolExecutor};
///
/// let pool = ThreadPoolExecutor::builder("mail").build()?;
/// let sent = pool
///     .task()
///     .name("password-reset")
///     .priority(Priority::High)
///     .key("user-17")
///     .start_deadline(Duration::from_secs(30))
///     .submit(|| "sent")?;
/// assert_eq!(sent.join()?, "sent");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing runs until `execute`, `submit` or one of their forms is called"]
pub struct TaskBuilder<'a, M = PlainResults, S = NoState> {
    pub(super) scheduler: &'a Arc<Scheduler>,
    pub(super) handler: Option<&'a RejectionHandler>,
    pub(super) options: Options,
    mode: PhantomData<(M, S)>,
}

/// Marks a [`TaskBuilder`] whose task takes no argument.
#[derive(Clone, Copy, Debug)]
pub enum NoState {}

impl<'a> TaskBuilder<'a> {
    #[inline]
    pub(super) fn new(
        scheduler: &'a Arc<Scheduler>,
        handler: Option<&'a RejectionHandler>,
    ) -> Self {
        Self { scheduler, handler, options: Options::default(), mode: PhantomData }
    }
}

impl<'a, S> TaskBuilder<'a, PlainResults, S> {
    /// Counts an `Err` from the task as a failure, and passes it to the pool's failure handler.
    ///
    /// This is how `execute` takes a task that returns a `Result`. A handle still gets the `Err`.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("files").build()?;
    /// pool.task().report_errors().execute(|| std::fs::read("no such file"))?;
    /// pool.close();
    /// assert_eq!(pool.stats().failed.errored, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn report_errors(self) -> TaskBuilder<'a, ReportErrors, S> {
        self.retyped()
    }
}

impl<'a, M, S> TaskBuilder<'a, M, S> {
    #[inline]
    pub(super) fn retyped<N, R>(self) -> TaskBuilder<'a, N, R> {
        let Self { scheduler, handler, options, .. } = self;
        TaskBuilder { scheduler, handler, options, mode: PhantomData }
    }

    /// Names the kind of work, for metrics, spans and reports.
    ///
    /// A pool's first 64 names of up to 128 bytes become `task` labels; the rest share `(other)`.
    #[inline]
    pub fn name(mut self, name: impl AsRef<str>) -> Self {
        let name = name.as_ref();
        self.options.label = self.scheduler.names.label(name);
        if self.options.label == Label::OTHER || self.options.tags.is_some() {
            self.tags().name = (self.options.label == Label::OTHER).then(|| name.into());
        }
        self
    }

    /// Makes the task start before queued tasks of a lower priority. All priorities share one queue capacity.
    ///
    /// ```
    /// use crewpool::{Priority, ThreadPoolExecutor};
    ///
    /// let pool = ThreadPoolExecutor::builder("mail").max_threads(1).build()?;
    /// let (send, order) = std::sync::mpsc::channel();
    /// pool.pause();
    /// for (mail, priority) in [("newsletter", Priority::Low), ("reset", Priority::High)] {
    ///     let send = send.clone();
    ///     pool.task().priority(priority).execute(move || send.send(mail).unwrap())?;
    /// }
    /// pool.resume();
    /// assert_eq!(order.recv()?, "reset");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn priority(mut self, priority: Priority) -> Self {
        self.options.priority = priority;
        self
    }

    /// Runs tasks with equal keys one at a time, in the order they were accepted.
    ///
    /// No worker waits for a key, and other keys are not held up. Integers are compared by value,
    /// whatever their type.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("bank").build()?;
    /// let (send, order) = std::sync::mpsc::channel();
    /// for step in ["open", "deposit", "close"] {
    ///     let send = send.clone();
    ///     pool.task().key("account-17").execute(move || send.send(step).unwrap())?;
    /// }
    /// assert_eq!(Vec::from_iter(order.iter().take(3)), ["open", "deposit", "close"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn key(mut self, key: impl Hash) -> Self {
        self.options.key = Some(Key::of(key));
        self
    }

    /// Puts the task in a group, such as a tenant. Groups share the pool's thread time and queue equally.
    ///
    /// All tasks that have no group count as one group, unless the pool has `fair_sharing`. Integers are
    /// compared by value, whatever their type.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("reports").build()?;
    /// pool.task().group("acme").execute(|| println!("a free tenant's report"))?;
    /// pool.task().group("initech").weight(3).execute(|| println!("a paying tenant's"))?;
    /// assert_eq!(pool.groups().len(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn group(mut self, group: impl Hash) -> Self {
        self.tags().group = Some(GroupTag::of(group));
        self
    }

    /// Gives the task's group this many times the thread time of a group with the default weight, 1.
    ///
    /// Give every task of a group the same weight. A weight of 0 counts as 1.
    pub fn weight(mut self, weight: u16) -> Self {
        self.options.weight = weight;
        self
    }

    fn tags(&mut self) -> &mut Tags {
        Arc::make_mut(self.options.tags.get_or_insert_default())
    }

    /// Drops the task as expired unless it starts within this time of being submitted.
    ///
    /// It overrides the pool's `start_deadline`. Time spent waiting for room counts. For a delayed
    /// task, the time counts from when it is due.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = crewpool::ThreadPoolExecutor::builder("quotes").build()?;
    /// pool.pause();
    /// let quote = pool.task().start_deadline(Duration::from_millis(1)).submit(|| 42)?;
    /// assert_eq!(quote.join().unwrap_err().kind(), crewpool::JoinErrorKind::Expired);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn start_deadline(mut self, within: Duration) -> Self {
        self.options.start_deadline = Some(within);
        if self.options.tags.as_ref().is_some_and(|tags| tags.timing.is_some()) {
            self.options.timing().start_deadline = Some(within);
        }
        self
    }

    /// Starts the task no sooner than `delay` after it is submitted.
    ///
    /// Until then it takes no worker, queue slot or key. If the pool is full by then, the task waits for
    /// room, whatever the policy. Submitting it never waits, but fails if the pool already has
    /// `max_delayed_tasks` such tasks. If the pool closes first, the task does not run.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
    /// let reminder = pool.task().delay(Duration::from_secs(3600)).submit(|| "sent")?;
    /// assert_eq!(pool.stats().delayed, 1);
    /// assert!(reminder.cancel());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn delay(mut self, delay: Duration) -> Self {
        self.options.timing().start = Some(Start::After(delay));
        self
    }

    /// Like [`delay`](Self::delay), but until an instant. An instant in the past means now.
    pub fn at(mut self, instant: Instant) -> Self {
        self.options.timing().start = Some(Start::At(self.scheduler.moment_of(instant)));
        self
    }

    /// Delays the start by a further random time of up to `most`, to spread tasks that are due together.
    pub fn jitter(mut self, most: Duration) -> Self {
        self.options.timing().jitter = most;
        self
    }

    /// Makes the period of [`every`](Self::every) count from the end of each run, not from its start.
    pub fn fixed_gap(mut self) -> Self {
        self.options.timing().is_fixed_gap = true;
        self
    }

    /// Tries the task again whenever it returns `Err`, after each of these pauses. Give it after the other options.
    ///
    /// The task holds no worker during a pause, and keeps its key. Its handle gets the last attempt's outcome,
    /// and only that attempt's `Err` is reported as a failure. A panic is not retried.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
    /// let mut replies = [Err("busy"), Ok("sent")].into_iter();
    /// // Most tasks take `crewpool::Backoff::retries(5)` here.
    /// let task = pool.task().retry([Duration::from_millis(1); 5]);
    /// assert_eq!(task.submit(move || replies.next().unwrap())?.join()?, Ok("sent"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn retry<P: Iterator<Item = Duration> + Send + 'static>(
        self,
        pauses: impl IntoIterator<IntoIter = P>,
    ) -> RetryBuilder<'a, S, P> {
        RetryBuilder::new(self.scheduler, self.handler, self.options, pauses.into_iter())
    }

    /// Makes the handle cancel the task when dropped, so that a client who hangs up stops costing CPU.
    ///
    /// ```
    /// let pool = crewpool::ThreadPoolExecutor::builder("search").build()?;
    /// pool.pause();
    /// drop(pool.task().cancel_on_drop().submit(|| "unwanted")?);
    /// assert_eq!(pool.stats().dropped.cancelled, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cancel_on_drop(mut self) -> Self {
        self.options.cancel_on_drop = true;
        self
    }

    /// Gives the task a trace of its own, linked to the submitter's, for work that outlives a request.
    #[cfg(feature = "opentelemetry")]
    pub fn linked_trace(mut self) -> Self {
        self.options.linked_trace = true;
        self
    }
}

impl<M, S> fmt::Debug for TaskBuilder<'_, M, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskBuilder")
            .field("pool", self.scheduler.name())
            .field("options", &self.options)
            .finish()
    }
}
