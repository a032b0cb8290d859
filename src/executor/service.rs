//! A tower service that runs a blocking function on a pool.

use std::error::Error;
use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tower_service::Service;

use super::options::Options;
use super::permit::{Permit, Reserving};
use super::pool::ThreadPoolExecutor;
use super::stateful::StatefulPool;
use super::task_builder::{NoState, TaskBuilder};
use crate::task::PlainResults;
use crate::worker_state::with_state;

type BoxError = Box<dyn Error + Send + Sync>;
type Function<Request, Response> = dyn Fn(Request) -> Result<Response, BoxError> + Send + Sync;
type SetOptions<Request> =
    dyn for<'a> Fn(&Request, TaskBuilder<'a>) -> TaskBuilder<'a> + Send + Sync;

/// A tower `Service` that runs a blocking function on a pool.
///
/// It is ready once it has a [`Permit`], so `load_shed` turns a request away when the pool is full.
/// Dropping a response's future cancels the task, so `timeout` stops the work. Its error is the
/// function's own, a [`JoinError`](crate::JoinError) or, from `poll_ready`, a [`Rejected`](crate::Rejected).
///
/// ```
/// use std::time::Duration;
/// use crewpool::{PoolService, ThreadPoolExecutor};
/// use tower::{ServiceBuilder, ServiceExt};
///
/// # #[tokio::main] async fn main() -> Result<(), tower::BoxError> {
/// let pool = ThreadPoolExecutor::builder("parse").build()?;
/// let parse = PoolService::new(&pool, |text: String| text.parse::<u32>());
/// let service = ServiceBuilder::new().load_shed().timeout(Duration::from_secs(60)).service(parse);
/// assert_eq!(service.oneshot("42".to_owned()).await?, 42);
/// # Ok(()) }
/// ```
#[must_use = "a service does nothing until it is called"]
pub struct PoolService<Request, Response> {
    pool: ThreadPoolExecutor,
    function: Arc<Function<Request, Response>>,
    options: Options,
    request_options: Option<Arc<SetOptions<Request>>>,
    location: &'static Location<'static>,
    reserving: Option<Reserving<PlainResults, NoState>>,
    permit: Option<Permit>,
}

impl<Request, Response> PoolService<Request, Response> {
    /// A service that calls `function` on the pool for each request. It keeps a clone of the pool.
    #[track_caller]
    pub fn new<E: Into<BoxError>>(
        pool: &ThreadPoolExecutor,
        function: impl Fn(Request) -> Result<Response, E> + Send + Sync + 'static,
    ) -> Self {
        Self {
            pool: pool.clone(),
            function: Arc::new(move |request| function(request).map_err(Into::into)),
            options: Options::default(),
            request_options: None,
            location: Location::caller(),
            reserving: None,
            permit: None,
        }
    }

    /// Like [`new`](Self::new), for a function that also takes its worker's state.
    #[track_caller]
    pub fn with_state<S: 'static, E: Into<BoxError>>(
        pool: &StatefulPool<S>,
        function: impl Fn(&mut S, Request) -> Result<Response, E> + Send + Sync + 'static,
    ) -> Self
    where
        Request: Send,
    {
        Self::new(pool, move |request| with_state(|state| function(state, request))())
    }

    /// Sets the options of every task. The permit has them too, so a key's or a group's limit applies.
    pub fn options(mut self, set: impl FnOnce(TaskBuilder<'_>) -> TaskBuilder<'_>) -> Self {
        self.options = set(self.task()).options;
        self
    }

    /// Sets options from each request, as [`Permit::options`] does.
    ///
    /// The service takes its permit before it sees the request. A group that is set here therefore gets its
    /// share of the threads, but is not held to its share of the queue.
    pub fn request_options(
        mut self,
        set: impl for<'a> Fn(&Request, TaskBuilder<'a>) -> TaskBuilder<'a> + Send + Sync + 'static,
    ) -> Self {
        self.request_options = Some(Arc::new(set));
        self
    }

    fn task(&self) -> TaskBuilder<'_> {
        let mut task = self.pool.task();
        task.options = self.options.clone();
        task
    }
}

impl<Request: Send + 'static, Response: Send + 'static> Service<Request>
    for PoolService<Request, Response>
{
    type Response = Response;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Response, BoxError>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        if self.permit.is_none() {
            let reserving =
                self.reserving.take().unwrap_or_else(|| Reserving::new(self.task(), self.location));
            let answer = ready!(Pin::new(self.reserving.insert(reserving)).poll(context));
            self.reserving = None;
            self.permit = Some(answer?);
        }
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let mut permit = self.permit.take().expect("`poll_ready` must succeed before each `call`");
        if let Some(set) = &self.request_options {
            permit = permit.options(|task| set(&request, task));
        }
        let function = self.function.clone();
        let response = permit.run(move || function(request));
        Box::pin(async move { response.await? })
    }
}

/// A clone has no permit, and is not in line for one.
impl<Request, Response> Clone for PoolService<Request, Response> {
    fn clone(&self) -> Self {
        Self {
            pool: self.pool.clone(),
            function: self.function.clone(),
            options: self.options.clone(),
            request_options: self.request_options.clone(),
            location: self.location,
            reserving: None,
            permit: None,
        }
    }
}

impl<Request, Response> fmt::Debug for PoolService<Request, Response> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolService")
            .field("pool", &self.pool.name())
            .field("is_ready", &self.permit.is_some())
            .finish_non_exhaustive()
    }
}
