//! Carries the submitter's span and dispatcher to the thread that runs or drops the task.

use std::panic::Location;

use tracing::field::Empty;
use tracing::level_filters::LevelFilter;
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Span, Subscriber, dispatcher};
use tracing_subscriber::Registry;

use super::{FailureCause, Fault, Plan, Priority};
use crate::sync::{contain, dispose, run_within};

pub(crate) struct Trace {
    dispatch: Dispatch,
    span: Span,
    /// Stands in for `span` with any layer that filters that out. Never entered through the layers,
    /// which would stretch its duration to the end of the task.
    parent: Span,
    otel: otel::Carried,
}

impl Trace {
    /// One relaxed load: all that a program without a subscriber pays.
    #[inline]
    pub fn is_wanted() -> bool {
        LevelFilter::current() != LevelFilter::OFF
    }

    pub fn capture(
        pool: &str,
        name: Option<&str>,
        location: &Location<'_>,
        plan: Plan,
        linked: bool,
    ) -> Option<Self> {
        let dispatch = dispatcher::get_default(|dispatch| {
            (!dispatch.is::<NoSubscriber>()).then(|| dispatch.clone())
        })?;
        contain(|| {
            let mut parent = Span::current();
            let mut otel = otel::Carried::capture(&mut parent, linked);
            let span = tracing::info_span!(
                target: "crewpool::task",
                parent: &parent,
                "task",
                pool,
                task = name,
                location = %location,
                priority = (plan.priority != Priority::Normal).then(|| display(plan.priority)),
                keyed = plan.key.map(|_| true),
                start_deadline_seconds = Empty,
                trace_id = Empty,
                queue_wait_seconds = Empty,
                outcome = Empty,
                otel.status_code = Empty,
                otel.status_description = Empty,
            );
            otel.adopt(&span);
            Self { dispatch, span, parent, otel }
        })
    }

    pub fn trace_id(&self) -> Option<u128> {
        self.otel.trace_id()
    }

    /// Runs `task` in the span, then closes it. `start_by` is the deadline, counted like `waited`.
    pub fn run(
        self,
        waited: u64,
        start_by: Option<u64>,
        task: impl FnOnce() -> Option<Box<Fault>>,
    ) -> Option<Box<Fault>> {
        let seconds = |nanos| nanos as f64 / 1e9;
        let in_span = |task: &mut dyn FnMut()| {
            let _dispatch = dispatcher::set_default(&self.dispatch);
            let _context = self.otel.attach();
            let _stand_in = StandIn::enter(&self.dispatch, &self.parent);
            self.span.record("queue_wait_seconds", seconds(waited));
            if let Some(start_by) = start_by {
                self.span.record("start_deadline_seconds", seconds(start_by));
            }
            let entered = contain(|| self.span.enter());
            if entered.is_none() {
                // A layer panicked half-way, and the span would stay current on this thread.
                contain(|| self.span.with_subscriber(|(id, dispatch)| dispatch.exit(id)));
            }
            task();
        };
        let fault = run_within(in_span, task);
        match fault.as_deref() {
            None => self.record_outcome("completed", None),
            Some(Fault { cause: FailureCause::Panic, message, .. }) => {
                self.record_outcome("panicked", Some(message));
            }
            Some(Fault { message, .. }) => self.record_outcome("failed", Some(message)),
        }
        // It may hold the last reference to the subscriber.
        dispose(self);
        fault
    }

    pub fn end_unrun(self, outcome: &'static str) {
        self.record_outcome(outcome, None);
        dispose(self);
    }

    fn record_outcome(&self, outcome: &'static str, error: Option<&str>) {
        contain(|| {
            self.span.record("outcome", outcome);
            if let Some(message) = error {
                self.span.record("otel.status_code", "ERROR");
                self.span.record("otel.status_description", message);
            }
        });
    }
}

impl Drop for Trace {
    /// The registry closes a span's parent through the thread's dispatcher, so it must be ours.
    fn drop(&mut self) {
        // This panics inside a scoped subscriber's callback, which may have cancelled the task.
        let _dispatch = contain(|| dispatcher::set_default(&self.dispatch));
        // One at a time: a layer that panicked closing both at once would abort the process.
        for span in [&mut self.span, &mut self.parent] {
            dispose(std::mem::replace(span, Span::none()));
        }
    }
}

/// Makes a span current in the registry alone: it parents new spans, and no layer sees an entry.
struct StandIn<'a>(&'a Registry, tracing::Id);

impl<'a> StandIn<'a> {
    fn enter(dispatch: &'a Dispatch, parent: &Span) -> Option<Self> {
        let (id, registry) = (parent.id()?, dispatch.downcast_ref::<Registry>()?);
        registry.enter(&id);
        Some(Self(registry, id))
    }
}

impl Drop for StandIn<'_> {
    fn drop(&mut self) {
        self.0.exit(&self.1);
    }
}

#[cfg(feature = "opentelemetry")]
mod otel {
    use opentelemetry::trace::{SpanContext, TraceContextExt};
    use opentelemetry::{Context, ContextGuard, TraceId};
    use tracing::Span;
    use tracing::field::display;
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    pub struct Carried {
        context: Context,
        link: Option<SpanContext>,
        trace_id: TraceId,
    }

    impl Carried {
        /// Lets go of `parent` if the context can stand for it, so that it is exported on time.
        pub fn capture(parent: &mut Span, linked: bool) -> Self {
            let (current, of_parent) = (Context::current(), parent.context());
            if linked || of_parent.span().span_context().is_valid() {
                *parent = Span::none();
            }
            let context = if current.has_active_span() || !of_parent.has_active_span() {
                current
            } else {
                of_parent
            };
            let submitter = context.span().span_context().clone();
            if linked {
                return Self {
                    context: Context::new(),
                    link: Some(submitter),
                    trace_id: TraceId::INVALID,
                };
            }
            Self { context, link: None, trace_id: submitter.trace_id() }
        }

        pub fn adopt(&mut self, span: &Span) {
            // This fails if the span is filtered out or no layer exports it: `attach` covers both.
            if span.set_parent(self.context.clone()).is_err() {
                return;
            }
            if let Some(link) = self.link.take() {
                span.add_link(link);
            }
            if self.trace_id == TraceId::INVALID {
                self.trace_id = span.context().span().span_context().trace_id();
            }
            // The request's fields are out of reach now, so logs are joined to it by this.
            if self.trace_id != TraceId::INVALID {
                span.record("trace_id", display(self.trace_id));
            }
        }

        pub fn attach(&self) -> ContextGuard {
            self.context.clone().attach()
        }

        pub fn trace_id(&self) -> Option<u128> {
            (self.trace_id != TraceId::INVALID)
                .then(|| u128::from_be_bytes(self.trace_id.to_bytes()))
        }
    }
}

#[cfg(not(feature = "opentelemetry"))]
mod otel {
    pub struct Carried;

    impl Carried {
        pub fn capture(_parent: &mut tracing::Span, _linked: bool) -> Self {
            Self
        }

        pub fn adopt(&mut self, _span: &tracing::Span) {}

        pub fn attach(&self) -> Self {
            Self
        }

        pub fn trace_id(&self) -> Option<u128> {
            None
        }
    }
}
