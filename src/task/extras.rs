//! A job's options, in two words.

use std::sync::Arc;

use super::{Key, Label, Plan, Priority, Trace};

/// The common sets of options need no box of their own, which would cost more than the rest of a task.
#[repr(u32)]
pub(crate) enum Extras {
    Bare(Label, Priority),
    Keyed(Label, Priority, Key),
    Due(Label, Priority, u64),
    Traced(Label, Priority, Box<Trace>),
    Boxed(Label, Priority, Box<Rare>),
}

pub(crate) struct Rare {
    key: Option<Key>,
    deadline: Option<u64>,
    /// A name that got no label of its own.
    name: Option<Arc<str>>,
    trace: Option<Box<Trace>>,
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
            (None, None, None, Some(trace)) => Self::Traced(label, priority, trace),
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
        | Self::Traced(label, ..)
        | Self::Boxed(label, ..)) = self;
        *label
    }

    #[inline(always)]
    pub fn plan(&self) -> Plan {
        let (priority, key, deadline) = match *self {
            Self::Bare(_, priority) | Self::Traced(_, priority, _) => (priority, None, None),
            Self::Keyed(_, priority, key) => (priority, Some(key), None),
            Self::Due(_, priority, deadline) => (priority, None, Some(deadline)),
            Self::Boxed(_, priority, ref rare) => (priority, rare.key, rare.deadline),
        };
        Plan { priority, key, deadline }
    }

    #[inline(always)]
    pub fn name(&self) -> Option<&Arc<str>> {
        let Self::Boxed(.., rare) = self else { return None };
        rare.name.as_ref()
    }

    pub fn trace(&self) -> Option<&Trace> {
        match self {
            Self::Traced(.., trace) => Some(trace),
            Self::Boxed(.., rare) => rare.trace.as_deref(),
            _ => None,
        }
    }

    #[inline]
    pub fn take_trace(&mut self) -> Option<Box<Trace>> {
        match *self {
            Self::Traced(label, priority, _) => {
                let traced = std::mem::replace(self, Self::Bare(label, priority));
                if let Self::Traced(.., trace) = traced { Some(trace) } else { None }
            }
            Self::Boxed(.., ref mut rare) => rare.trace.take(),
            _ => None,
        }
    }

    /// Leaves a deadline that the task already has.
    #[inline]
    pub fn default_deadline(&mut self, deadline: u64) {
        match *self {
            Self::Boxed(.., ref mut rare) => _ = rare.deadline.get_or_insert(deadline),
            Self::Due(..) => {}
            Self::Bare(label, _) | Self::Keyed(label, ..) | Self::Traced(label, ..) => {
                let plan = Plan { deadline: Some(deadline), ..self.plan() };
                *self = Self::new(label, plan, None, self.take_trace());
            }
        }
    }
}
