//! Which group a task belongs to.

use std::panic::Location;

use crate::task::{Job, Key, Label, Tags, TaskNames};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum GroupId {
    Ungrouped,
    Given(Key),
    // Under `fair_sharing`, a task with no group of its own gets one of these.
    Label(Label),
    Name(Key),
    CallSite(&'static Location<'static>),
}

impl GroupId {
    pub fn of(job: &Job, fair_sharing: bool) -> Self {
        let (given, name) =
            job.tags().map_or((None, None), |tags| (tags.group.as_ref(), tags.name.as_ref()));
        match (given, name) {
            (Some(given), _) => Self::Given(given.key),
            _ if !fair_sharing => Self::Ungrouped,
            (None, Some(name)) => Self::Name(Key::of(name)),
            _ if job.label == Label::default() => Self::CallSite(job.location),
            _ => Self::Label(job.label),
        }
    }

    /// `tags` are those of any task in the group.
    pub(super) fn name(self, tags: Option<&Tags>, names: &TaskNames) -> String {
        let name = match self {
            Self::Ungrouped => Some("(no group)".to_owned()),
            Self::Given(_) => tags.and_then(|tags| Some(tags.group.as_ref()?.name())),
            Self::Name(_) => tags.and_then(|tags| Some(tags.name.as_ref()?.to_string())),
            Self::Label(label) => Some(names.label_value(label).to_string()),
            Self::CallSite(location) => Some(location.to_string()),
        };
        name.unwrap_or_default()
    }
}
