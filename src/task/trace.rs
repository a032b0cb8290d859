//! Carries the submitter's span, subscriber and runtime to the thread that runs or drops the task.

use std::cell::{Cell, RefCell};
use std::num::NonZeroU128;
use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};

use tracing::field::Empty;
use tracing::level_filters::LevelFilter;
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Id, Span, Subscriber, dispatcher};
use tracing_subscriber::Registry;
use tracing_subscriber::registry::LookupSpan;

use super::constraints::Priority;
use super::failure::{FailureCause, Fault};
use super::group::GroupTag;
use super::otel::Carried;
use super::runtime::Runtime;
use super::timing::Timing;
use crate::sync::{contain, dispose, run_within};

// A span keeps all of its ancestors open, and a task that resubmits itself would add to them without
// end. So a chain starts again at a new root after this many tasks.
const MAX_CHAINED_TASKS: u8 = 8;
/// The same for a chain that also passes through other executors, where only its depth shows.
const MAX_SPAN_DEPTH: usize = 64;

/// The address at which `tracing` keeps the global subscriber.
static GLOBAL_SUBSCRIBER: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// How many tasks lead up to the one that this thread runs, itself included.
    static CHAINED_TASKS: Cell<u8> = const { Cell::new(0) };
    /// Tasks with no span of their own share one context while they come from the same span.
    static LAST_SHARED: RefCell<Weak<Context>> = const { RefCell::new(Weak::new()) };
    /// So do tasks that carry nothing but the same runtime.
    static LAST_RUNTIME: RefCell<Weak<Context>> = const { RefCell::new(Weak::new()) };
}

/// Call this only on a thread that can have no scoped subscriber.
///
/// Every thread has the global subscriber, so a task need not carry it. `tracing` does not say
/// whether a subscriber is that one, but it always lends it from the same address.
pub(crate) fn note_global_subscriber() {
    dispatcher::get_default(|global| {
        if !global.is::<NoSubscriber>() {
            GLOBAL_SUBSCRIBER.store(address(global), Relaxed);
        }
    });
}

fn address(dispatch: &Dispatch) -> usize {
    std::ptr::from_ref(dispatch).addr()
}

#[inline]
fn is_global(dispatch: &Dispatch) -> bool {
    address(dispatch) == GLOBAL_SUBSCRIBER.load(Relaxed)
}

/// One relaxed load: all that a program without a subscriber pays.
#[inline]
pub(crate) fn has_subscriber() -> bool {
    LevelFilter::current() != LevelFilter::OFF
}

/// What a task's span says about it.
pub(crate) struct SpanFields<'a> {
    pub pool: &'a str,
    pub name: Option<&'a str>,
    pub location: &'a Location<'a>,
    pub priority: Priority,
    pub is_keyed: bool,
}

/// What only some tasks carry.
#[derive(Default)]
pub(crate) struct Context {
    pub tags: Option<Arc<Tags>>,
    trace: Traced,
    /// Boxed, to keep the context small enough for the allocator's quick path.
    runtime: Option<Box<Runtime>>,
}

/// The user's data that a task is labelled with, where that does not fit in the task itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tags {
    /// A name that got no label of its own.
    pub name: Option<Arc<str>>,
    pub group: Option<GroupTag>,
    pub timing: Option<Box<Timing>>,
}

#[derive(Default)]
enum Traced {
    #[default]
    No,
    Own(Trace),
    /// The trace of a context that other tasks share.
    Shared(Arc<Context>),
}

/// The part of a context that reports show. Dropping it runs no user code.
pub(crate) struct Details {
    pub name: Option<Arc<str>>,
    pub trace_id: Option<NonZeroU128>,
}

struct Trace {
    dispatch: Dispatch,
    is_global: bool,
    span: Span,
    /// Stands in for `span` with any layer that filters that out. Never entered through the layers,
    /// which would stretch its duration to the end of the task. It is kept open by hand, since a second
    /// `Span` would make the context too large for the allocator's quick path.
    parent: Option<Id>,
    chained_tasks: u8,
    /// A log adds a field to its text each time that it is recorded, so a retry records none.
    has_run: AtomicBool,
    otel: Carried,
}

impl Context {
    fn new(tags: Option<Arc<Tags>>, trace: Option<Trace>) -> Arc<Self> {
        Arc::new(Self { tags, trace: trace.map_or(Traced::No, Traced::Own), runtime: None })
    }

    fn trace(&self) -> Option<&Trace> {
        match &self.trace {
            Traced::No => None,
            Traced::Own(trace) => Some(trace),
            Traced::Shared(context) => context.trace(),
        }
    }

    /// Changes one task's context, and no other task's.
    fn edited(context: Option<Arc<Self>>, edit: impl FnOnce(&mut Self)) -> Arc<Self> {
        let mut context = context.unwrap_or_default();
        if let Some(own) = Arc::get_mut(&mut context) {
            edit(own);
            return context;
        }
        let mut own =
            Self { tags: context.tags.clone(), trace: Traced::Shared(context), runtime: None };
        edit(&mut own);
        Arc::new(own)
    }

    pub fn with_name(context: Option<Arc<Self>>, name: Arc<str>) -> Arc<Self> {
        Self::edited(context, |it| Arc::make_mut(it.tags.get_or_insert_default()).name = Some(name))
    }

    pub fn with_runtime(context: Option<Arc<Self>>, runtime: Runtime) -> Arc<Self> {
        let is_shared = context.is_none() && !runtime.holds_clock();
        if is_shared
            && let Ok(Some(last)) = LAST_RUNTIME.try_with(|last| last.borrow().upgrade())
            && last.runtime.as_ref().is_some_and(|known| known.is(&runtime))
        {
            return last;
        }
        let context = Self::edited(context, |context| context.runtime = Some(Box::new(runtime)));
        if is_shared {
            let _ = LAST_RUNTIME.try_with(|last| last.replace(Arc::downgrade(&context)));
        }
        context
    }

    /// For a task that is back in the user's hands, where it must not keep a paused clock from moving.
    pub fn release_clock(context: &mut Option<Arc<Self>>) {
        if let Some(own) = context.as_mut().and_then(Arc::get_mut) {
            own.runtime.take_if(|runtime| runtime.holds_clock());
        }
    }

    #[inline]
    pub fn with_tags_only(tags: Option<Arc<Tags>>) -> Option<Arc<Self>> {
        tags.is_some().then(|| Self::new(tags, None))
    }

    /// `None` if the task would run just the same without it.
    pub fn capture(
        tags: Option<&Arc<Tags>>,
        fields: SpanFields<'_>,
        linked: bool,
    ) -> Option<Arc<Self>> {
        // A span's call site that is first reached with no subscriber can stay disabled for good.
        if dispatcher::get_default(|it| !is_global(it) && it.is::<NoSubscriber>()) {
            return Self::with_tags_only(tags.cloned());
        }
        let timing = tags.and_then(|tags| tags.timing.as_deref());
        if timing.is_some_and(|timing| timing.schedule().is_some()) {
            // A schedule keeps the subscriber and no span. Each run gets one from `for_one_run`.
            return Some(Self::new(tags.cloned(), contain(|| Trace::capture(true).0).flatten()));
        }
        let captured = contain(|| match Trace::with_span(fields, linked) {
            Some(trace) => Some(Self::new(tags.cloned(), Some(trace))),
            None if tags.is_some() || linked || Carried::is_present() => {
                Some(Self::new(tags.cloned(), Trace::capture(linked).0))
            }
            None => Self::already_known().unwrap_or_else(Self::new_shared),
        });
        captured.unwrap_or_else(|| Self::with_tags_only(tags.cloned()))
    }

    /// A new root span for one run of a schedule. Call it inside the schedule's own `run`.
    pub fn for_one_run(&self, fields: SpanFields<'_>) -> Option<Arc<Self>> {
        let tags =
            self.name().map(|name| Tags { name: Some(name.clone()), ..Tags::default() }.into());
        if has_subscriber() {
            Self::capture(tags.as_ref(), fields, true)
        } else {
            Self::with_tags_only(tags)
        }
    }

    fn new_shared() -> Option<Arc<Self>> {
        let trace = Trace::capture(false).0?;
        let is_global = trace.is_global;
        let context = Self::new(None, Some(trace));
        if is_global {
            let _ = LAST_SHARED.try_with(|last| last.replace(Arc::downgrade(&context)));
        }
        Some(context)
    }

    /// Under the global subscriber: no context outside any span, or the last one in the same span.
    fn already_known() -> Option<Option<Arc<Self>>> {
        let current = dispatcher::get_default(|dispatch| {
            is_global(dispatch).then(|| dispatch.current_span().id().cloned())
        })?;
        let Some(current) = current else { return Some(None) };
        let last = LAST_SHARED.try_with(|last| last.borrow().upgrade()).ok()??;
        let trace = last.trace()?;
        (trace.parent == Some(current)).then_some(Some(last))
    }

    pub fn name(&self) -> Option<&Arc<str>> {
        self.tags.as_ref()?.name.as_ref()
    }

    #[inline]
    pub fn timing(&self) -> Option<&Timing> {
        self.tags.as_ref()?.timing.as_deref()
    }

    pub fn details(&self) -> Option<Box<Details>> {
        let trace_id = self.trace().and_then(|trace| trace.otel.trace_id());
        let has_any = self.name().is_some() || trace_id.is_some();
        has_any.then(|| Box::new(Details { name: self.name().cloned(), trace_id }))
    }

    /// Runs `task` in its runtime and span. `waited` and `start_by` are nanoseconds from its acceptance.
    pub fn run(
        &self,
        waited: u64,
        start_by: Option<u64>,
        task: impl FnOnce() -> Option<Box<Fault>>,
    ) {
        match &self.runtime {
            Some(runtime) => runtime.enter(|| self.run_traced(waited, start_by, task)),
            None => self.run_traced(waited, start_by, task),
        }
    }

    fn run_traced(
        &self,
        waited: u64,
        start_by: Option<u64>,
        task: impl FnOnce() -> Option<Box<Fault>>,
    ) {
        let Some(trace) = self.trace() else { return drop(task()) };
        let outer = CHAINED_TASKS.replace(trace.chained_tasks);
        let fault = run_within(|task| trace.in_span(waited, start_by, task), task);
        CHAINED_TASKS.set(outer);
        match fault.as_deref() {
            None => self.record_outcome("completed", None),
            Some(Fault { is_retried: true, .. }) => {}
            Some(Fault { cause: FailureCause::Panic, message, .. }) => {
                self.record_outcome("panicked", Some(message));
            }
            Some(Fault { message, .. }) => self.record_outcome("failed", Some(message)),
        }
    }

    pub fn record_outcome(&self, outcome: &'static str, error: Option<&str>) {
        let Some(Trace { span, .. }) = self.trace().filter(|trace| !trace.span.is_disabled())
        else {
            return;
        };
        contain(|| {
            span.record("outcome", outcome);
            if let Some(message) = error {
                span.record("otel.status_code", "ERROR");
                span.record("otel.status_description", message);
            }
        });
    }
}

impl Trace {
    /// `None` if the task's span is filtered out.
    #[inline]
    fn with_span(fields: SpanFields<'_>, linked: bool) -> Option<Self> {
        let SpanFields { pool, name, location, priority, is_keyed } = fields;
        let mut captured = None;
        let span = tracing::info_span!(
            target: "crewpool::task",
            // The macro works this out only for a span that is enabled.
            parent: captured.insert(Self::capture(linked)).0.as_ref().and_then(|trace| trace.parent.clone()),
            "task",
            pool,
            task = name,
            location = %location,
            priority = (priority != Priority::Normal).then(|| display(priority)),
            keyed = is_keyed.then_some(true),
            start_deadline_seconds = Empty,
            trace_id = Empty,
            queue_wait_seconds = Empty,
            outcome = Empty,
            otel.status_code = Empty,
            otel.status_description = Empty,
        );
        let (Some(mut trace), predecessor) = captured? else { return None };
        trace.span = span;
        trace.span.follows_from(predecessor);
        trace.otel.adopt(&trace.span);
        Some(trace)
    }

    /// All but the task's own span. If the task starts a new chain, also the span that it follows.
    #[inline(never)]
    fn capture(linked: bool) -> (Option<Self>, Option<Id>) {
        let Some((dispatch, is_global)) = dispatcher::get_default(|dispatch| {
            (!dispatch.is::<NoSubscriber>()).then(|| (dispatch.clone(), is_global(dispatch)))
        }) else {
            return (None, None);
        };
        let (mut parent, span) = (dispatch.current_span().id().cloned(), Span::none());
        let is_too_long = CHAINED_TASKS.get() >= MAX_CHAINED_TASKS || is_deep(&dispatch, &parent);
        let starts_chain = linked || is_too_long;
        let otel = Carried::capture(&mut parent, starts_chain);
        let (chained_tasks, predecessor) = match starts_chain {
            true => (1, parent.take()),
            false => (CHAINED_TASKS.get() + 1, None),
        };
        let parent = parent.map(|id| dispatch.clone_span(&id));
        let has_run = AtomicBool::new(false);
        (
            Some(Self { dispatch, is_global, span, parent, chained_tasks, otel, has_run }),
            predecessor,
        )
    }

    /// Makes the task's subscriber this thread's, unless it is already.
    fn set_default(&self) -> Option<dispatcher::DefaultGuard> {
        let is_set = self.is_global && dispatcher::get_default(is_global);
        (!is_set).then(|| dispatcher::set_default(&self.dispatch))
    }

    fn in_span(&self, waited: u64, start_by: Option<u64>, task: &mut dyn FnMut()) {
        let _default = self.set_default();
        let _context = self.otel.attach();
        let _stand_in = StandIn::enter(&self.dispatch, &self.parent);
        if self.span.is_disabled() {
            return task();
        }
        let seconds = |nanos| nanos as f64 / 1e9;
        if !self.has_run.swap(true, Relaxed) {
            self.span.record("queue_wait_seconds", seconds(waited));
            if let Some(start_by) = start_by {
                self.span.record("start_deadline_seconds", seconds(start_by));
            }
        }
        let entered = contain(|| self.span.enter());
        if entered.is_none() {
            // A layer panicked half-way, and the span would stay current on this thread.
            contain(|| self.span.with_subscriber(|(id, dispatch)| dispatch.exit(id)));
        }
        task();
    }
}

fn is_deep(dispatch: &Dispatch, span: &Option<Id>) -> bool {
    let found = span.as_ref().and_then(|id| dispatch.downcast_ref::<Registry>()?.span(id));
    found.is_some_and(|span| span.scope().nth(MAX_SPAN_DEPTH).is_some())
}

impl Drop for Trace {
    /// The registry closes a span's parent through the thread's subscriber, so that must be ours.
    fn drop(&mut self) {
        // This panics inside a scoped subscriber's callback, which may have cancelled the task.
        let _default = contain(|| self.set_default());
        // One at a time: a layer that panicked closing both at once would abort the process.
        dispose(std::mem::replace(&mut self.span, Span::none()));
        contain(|| self.parent.take().map(|id| self.dispatch.try_close(id)));
    }
}

/// Makes a span current in the registry alone: it parents new spans, and no layer sees an entry.
struct StandIn<'a>(&'a Registry, Id);

impl<'a> StandIn<'a> {
    fn enter(dispatch: &'a Dispatch, parent: &Option<Id>) -> Option<Self> {
        let (id, registry) = (parent.clone()?, dispatch.downcast_ref::<Registry>()?);
        registry.enter(&id);
        Some(Self(registry, id))
    }
}

impl Drop for StandIn<'_> {
    fn drop(&mut self) {
        self.0.exit(&self.1);
    }
}
