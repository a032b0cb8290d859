//! One task's options, and the job that they make with its closure.

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use crate::scheduler::Scheduler;
use crate::task::{
    Context, Deadline, Job, Key, Label, PlainResults, Priority, SpanFields, Tags, Timing,
    UNGROUPED, UNRESOLVED, Work, has_subscriber,
};

#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    pub label: Label,
    pub tags: Option<Arc<Tags>>,
    pub weight: u16,
    pub priority: Priority,
    pub key: Option<Key>,
    pub start_deadline: Option<Duration>,
    pub cancel_on_drop: bool,
    pub linked_trace: bool,
}

impl Options {
    #[inline(always)]
    pub fn into_job(
        self,
        scheduler: &Scheduler,
        location: &'static Location<'static>,
        work: Work,
        add_to_context: impl FnOnce(Option<Arc<Context>>) -> Option<Arc<Context>>,
    ) -> Job {
        let work = std::mem::ManuallyDrop::new(work);
        let Options { label, tags, weight, priority, key, start_deadline, linked_trace, .. } = self;
        // The inbox turns away a task whose group is unresolved, which is what a delayed one needs too.
        let needs_decision = tags.as_ref().is_some_and(|tags| {
            tags.group.is_some() || tags.timing.as_deref().is_some_and(Timing::is_delayed)
        });
        let context = if has_subscriber() {
            let shown = tags
                .as_ref()
                .and_then(|tags| tags.name.as_ref())
                .or(scheduler.names.name(label))
                .map(|name| &**name);
            let fields = SpanFields {
                pool: scheduler.name(),
                name: shown,
                location,
                priority,
                is_keyed: key.is_some(),
            };
            Context::capture(tags.as_ref(), fields, linked_trace)
        } else {
            Context::with_tags_only(tags)
        };
        let context = add_to_context(context);
        let deadline = start_deadline.map(|allowed| Deadline::after(scheduler.now(), allowed));
        Job {
            work: std::mem::ManuallyDrop::into_inner(work),
            location,
            label,
            priority,
            weight: weight.max(1),
            group: if needs_decision { UNRESOLVED } else { UNGROUPED },
            key,
            deadline,
            context,
        }
    }

    pub fn timing(&mut self) -> &mut Timing {
        let new = Timing { start_deadline: self.start_deadline, ..Timing::default() };
        Arc::make_mut(self.tags.get_or_insert_default()).timing.get_or_insert_with(|| new.into())
    }

    /// Whether any free place would do for the task.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.key.is_none() && self.tags.is_none()
    }

    /// An empty task that finds room just where one with these options would.
    pub fn stand_in(&self, location: &'static Location<'static>) -> Job {
        Job {
            work: Work::detached::<PlainResults, _>(|| ()),
            location,
            label: self.label,
            priority: self.priority,
            weight: self.weight.max(1),
            group: UNGROUPED,
            key: self.key,
            deadline: None,
            context: Context::with_tags_only(self.tags.clone()),
        }
    }
}
