//! Whether one group or one kind of task takes the pool from the others, and what would help.

use super::facts::Facts;
use super::period::Present;
use crate::groups::LargestGroup;
use crate::stats::{Cause, Diagnosis};

/// The group that has most of the queue, while others want the pool too.
pub(super) fn crowding(present: &Present) -> Option<&LargestGroup> {
    present.largest_group.as_ref().filter(|group| group.has_rivals && group.of_queue > 0.5)
}

/// `fair_sharing` can tell tasks apart only by their names and call sites.
pub(super) fn would_sharing_help(present: &Present, facts: &Facts<'_>) -> bool {
    !present.fair_sharing && facts.site_shares().len() > 1
}

/// Adds who fills the queue to a verdict about the queue.
pub(super) fn explain(mut verdict: Diagnosis, present: &Present, facts: &Facts<'_>) -> Diagnosis {
    use Cause::{Bursts, CpuBound, LongTasks, TooFewThreads, Unknown};
    if ![TooFewThreads, CpuBound, LongTasks, Bursts, Unknown].contains(&verdict.cause) {
        return verdict;
    }
    let advice = verdict.advice.get_or_insert_default();
    if let Some(LargestGroup { name, of_queue, running, .. }) = crowding(present) {
        verdict.evidence += &format!(
            ", and group {name:?} has {:.0}% of the queue and {running} of {} running tasks",
            100.0 * of_queue,
            present.active.max(*running),
        );
        *advice += ", or slow that group down";
        verdict.group = Some(name.clone());
    } else if verdict.cause != LongTasks
        && present.largest_group.is_none()
        && would_sharing_help(present, facts)
        && facts.site_shares().iter().any(|&share| share >= 0.8)
    {
        *advice += ", and set fair_sharing, so that other tasks do not queue behind this one";
    }
    verdict
}
