//! A layer that keeps what it sees.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::{LookupSpan, Scope};

use crate::support::eventually;

/// A span or an event.
#[derive(Clone, Debug)]
pub struct Seen {
    /// The names of the spans around it, outermost first, and a span's own: `request/task`.
    pub path: String,
    pub level: Level,
    pub fields: BTreeMap<&'static str, String>,
    pub times_entered: usize,
}

impl Seen {
    /// Empty if it has no such field.
    pub fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }

    fn new<'a, S: LookupSpan<'a>>(scope: Option<Scope<'a, S>>, level: Level) -> Self {
        let names: Vec<_> =
            scope.into_iter().flat_map(Scope::from_root).map(|span| span.name()).collect();
        Self { path: names.join("/"), level, fields: BTreeMap::new(), times_entered: 0 }
    }
}

impl Visit for Seen {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.fields.insert(field.name(), value.to_owned());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

#[derive(Clone, Default)]
pub struct Capture(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    open: BTreeMap<u64, Seen>,
    closed: Vec<Seen>,
    events: Vec<Seen>,
}

impl Capture {
    /// As the only layer of the global subscriber.
    pub fn install() -> Self {
        let capture = Self::default();
        tracing_subscriber::registry().with(capture.clone()).init();
        capture
    }

    pub fn open(&self) -> Vec<String> {
        self.0.lock().unwrap().open.values().map(|span| span.path.clone()).collect()
    }

    pub fn closed(&self) -> Vec<Seen> {
        self.0.lock().unwrap().closed.clone()
    }

    /// The one closed span of the task with this name.
    #[track_caller]
    pub fn task(&self, name: &str) -> Seen {
        let mut spans = self.closed();
        spans.retain(|span| span.field("task") == name);
        assert_eq!(spans.len(), 1, "spans of {name} among {:#?}", self.closed());
        spans.remove(0)
    }

    /// The events so far whose message contains `text`.
    pub fn events(&self, text: &str) -> Vec<Seen> {
        self.0
            .lock()
            .unwrap()
            .events
            .iter()
            .filter(|event| event.field("message").contains(text))
            .cloned()
            .collect()
    }

    /// Waits for the first such event.
    #[track_caller]
    pub fn event(&self, text: &str) -> Seen {
        eventually(text, || !self.events(text).is_empty());
        self.events(text).remove(0)
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Capture {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut span = Seen::new(context.span_scope(id), *attributes.metadata().level());
        attributes.record(&mut span);
        self.0.lock().unwrap().open.insert(id.into_u64(), span);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        values.record(self.0.lock().unwrap().open.get_mut(&id.into_u64()).unwrap());
    }

    fn on_enter(&self, id: &Id, _: Context<'_, S>) {
        self.0.lock().unwrap().open.get_mut(&id.into_u64()).unwrap().times_entered += 1;
    }

    fn on_close(&self, id: Id, _: Context<'_, S>) {
        let mut kept = self.0.lock().unwrap();
        let span = kept.open.remove(&id.into_u64());
        kept.closed.extend(span);
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut seen = Seen::new(context.event_scope(event), *event.metadata().level());
        event.record(&mut seen);
        self.0.lock().unwrap().events.push(seen);
    }
}
