//! Carries the OpenTelemetry context to a task. Without that feature it carries nothing.

pub(super) use carried::Carried;

#[cfg(feature = "opentelemetry")]
mod carried {
    use std::num::NonZeroU128;

    use opentelemetry::baggage::{Baggage, BaggageExt};
    use opentelemetry::trace::{SpanContext, TraceContextExt};
    use opentelemetry::{Context, ContextGuard, TraceId};
    use tracing::field::display;
    use tracing::{Id, Span};
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    pub struct Carried {
        context: Context,
        link: Option<SpanContext>,
        trace_id: TraceId,
    }

    /// Baggage belongs to the request, whichever span or trace its work goes on in.
    fn with_baggage_of(source: &Context, target: Context) -> Context {
        if source.baggage().is_empty() {
            return target;
        }
        let entries = source.baggage().iter().map(|(key, value)| (key.clone(), value.clone()));
        target.with_baggage(Baggage::from_iter(entries))
    }

    impl Carried {
        /// Whether this thread has a context that its tasks should get.
        pub fn is_present() -> bool {
            Context::map_current(|current| {
                current.has_active_span() || !current.baggage().is_empty()
            })
        }

        /// Clears `parent` if the context can stand for it, so that it is exported on time.
        pub fn capture(parent: &mut Option<Id>, starts_new_trace: bool) -> Self {
            let (current, of_parent) = (Context::current(), Span::current().context());
            if of_parent.span().span_context().is_valid() {
                *parent = None;
            }
            let context = if current.has_active_span() || !of_parent.has_active_span() {
                current
            } else {
                with_baggage_of(&current, of_parent)
            };
            let submitter = context.span().span_context().clone();
            if starts_new_trace {
                let (context, link) = (with_baggage_of(&context, Context::new()), Some(submitter));
                return Self { context, link, trace_id: TraceId::INVALID };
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

        pub fn trace_id(&self) -> Option<NonZeroU128> {
            NonZeroU128::new(u128::from_be_bytes(self.trace_id.to_bytes()))
        }
    }
}

#[cfg(not(feature = "opentelemetry"))]
mod carried {
    pub struct Carried;

    impl Carried {
        pub fn is_present() -> bool {
            false
        }

        pub fn capture(_parent: &mut Option<tracing::Id>, _starts_new_trace: bool) -> Self {
            Self
        }

        pub fn adopt(&mut self, _span: &tracing::Span) {}

        pub fn attach(&self) -> Self {
            Self
        }

        pub fn trace_id(&self) -> Option<std::num::NonZeroU128> {
            None
        }
    }
}
