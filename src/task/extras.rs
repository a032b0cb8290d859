//! A job's options, in two words.

use std::sync::Arc;

use super::{Key, Label, Plan, Priority, Trace};

/// The common sets of options need no allocation, which would cost more than the rest of a task.
#[repr(u32)]
pub(crate) enum Extras {
    Bare(Label, Priority),
    Keyed(Label, Priority, Key),
    Due(Label, Priority, u64),
    Boxed(Label, Priority, Box<Rare>),
}

pub(crate) struct Rare {
    key: Option<Key>,
    deadline: Option<u64>,
    /// A name that got no label of its own.
    pub name: Option<Arc<str>>,
    pub trace: Option<Box<Trace>>,
}

impl Extras {
    #[inline]
    pub fn new(
        label: Label,
        plan: Plan,
        name: Option<Arc<str>>,
        trace: Option<Box<Trace>>,
    ) -> Self {
        let Plan { priority, key, deadline } = plan;
        match (key, deadline, name, trace) {
            (None, None, None, None) => Self::Bare(label, priority),
            (Some(key), None, None, None) => Self::Keyed(label, priority, key),
            (None, Some(deadline), None, None) => Self::Due(label, priority, deadline),
            (key, deadline, name, trace) => {
                Self::Boxed(label, priority, Box::new(Rare { key, deadline, name, trace }))
            }
        }
    }

    #[inline(always)]
    pub fn label(&self) -> Label {
        let (Self::Bare(label, _)
        | Self::Keyed(label, ..)
        | Self::Due(label, ..)
        | Self::Boxed(label, ..)) = self;
        *label
    }

    #[inline(always)]
    pub fn plan(&self) -> Plan {
        let (priority, key, deadline) = match *self {
            Self::Bare(_, priority) => (priority, None, None),
            Self::Keyed(_, priority, key) => (priority, Some(key), None),
            Self::Due(_, priority, deadline) => (priority, None, Some(deadline)),
            Self::Boxed(_, priority, ref rare) => (priority, rare.key, rare.deadline),
        };
        Plan { priority, key, deadline }
    }

    #[inline(always)]
    pub fn name(&self) -> Option<&Arc<str>> {
        self.rare()?.name.as_ref()
    }

    pub fn take_trace(&mut self) -> Option<Box<Trace>> {
        let Self::Boxed(.., rare) = self else { return None };
        rare.trace.take()
    }

    /// Leaves a deadline that the task already has.
    #[inline]
    pub fn default_deadline(&mut self, deadline: u64) {
        match *self {
            Self::Boxed(.., ref mut rare) => _ = rare.deadline.get_or_insert(deadline),
            Self::Due(..) => {}
            Self::Bare(label, _) | Self::Keyed(label, ..) => {
                *self =
                    Self::new(label, Plan { deadline: Some(deadline), ..self.plan() }, None, None);
            }
        }
    }

    #[inline(always)]
    pub fn rare(&self) -> Option<&Rare> {
        let Self::Boxed(.., rare) = self else { return None };
        Some(rare)
    }
}
