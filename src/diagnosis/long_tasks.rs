//! The rule for a few long tasks that hold up many short ones.

use std::time::Duration;

use super::case::{Case, amount, percent};
use super::crowding::{crowding, would_sharing_help};
use super::facts::Facts;
use super::pressure::FOR_THREAD;
use crate::stats::Activity::{Computing, WaitingForCpu};
use crate::stats::{Cause, Diagnosis, Roughly};

/// The tasks on both sides of some run time.
struct Mix {
    long_count: f64,
    long_time: f64,
    long: Duration,
    short: Duration,
}

/// Looks for a fifth of the tasks or fewer that hold most of the time, and are far longer than the rest.
fn find_mix(case: &Case<'_>, facts: &Facts<'_>) -> Option<Mix> {
    let mut runs = facts.counts.run.0.clone();
    runs.add(&case.present.ages);
    let (count, nanos) = (runs.count() as f64, runs.nanos() as f64);
    // Where threads wait for a CPU, a task that loses its time slice looks long too.
    let stretch = facts.share(WaitingForCpu) / facts.share(Computing).max(0.02);
    let shortest_long = 25e6 * stretch.min(20.0) * f64::from(facts.share(WaitingForCpu) > 0.2);
    let (mut long_count, mut long_nanos) = (0.0, 0.0);
    let mixes = runs.buckets.iter().rev().filter_map(|bucket| {
        (long_count, long_nanos) =
            (long_count + bucket.count as f64, long_nanos + bucket.nanos as f64);
        let (long, short) = (long_nanos / long_count, (nanos - long_nanos) / (count - long_count));
        let is_mix = long_count <= case.bar(Cause::LongTasks, 0.2, 0.3) * count
            && long_nanos >= case.bar(Cause::LongTasks, 0.55, 0.4) * nanos
            && long >= (case.bar(Cause::LongTasks, 15.0, 8.0) * short).max(shortest_long).max(5e6);
        is_mix.then(|| Mix {
            long_count: long_count / count,
            long_time: long_nanos / nanos,
            long: Duration::from_nanos(long as u64),
            short: Duration::from_nanos(short as u64),
        })
    });
    mixes.max_by(|a, b| (a.long_time - a.long_count).total_cmp(&(b.long_time - b.long_count)))
}

pub(super) fn long_tasks(case: &Case<'_>) -> Option<Diagnosis> {
    let is_current = case.current.cause == Cause::LongTasks;
    // Short tasks suffer behind long ones even if the queue empties in between. On a pool that
    // stays busy, a lull does not end the verdict, since the next long tasks would bring it back.
    let is_often = case.queued.is_some()
        || FOR_THREAD.occupancy(case.window.periods) >= case.bar(Cause::LongTasks, 0.3, 0.03)
        || (is_current && case.window.utilization() >= 0.5);
    let periods = match is_current {
        true => case.window.periods,
        // The first period may have tasks from before all became slower.
        false => FOR_THREAD.span(case.window.periods)?.get(1..)?,
    };
    let facts = (is_often && !periods.is_empty()).then(|| Facts::of(periods))?;
    let mix = find_mix(case, &facts)?;
    let is_lasting = is_current || find_mix(case, &facts.last(5)).is_some();
    let waited = facts.counts.wait.mean()?;
    let is_felt = is_current || waited >= (5 * mix.short).max(Duration::from_millis(5));
    // Where the long tasks have a group of their own, it is they that queue.
    let are_apart = crowding(case.present)
        .is_some_and(|group| group.mean_run.is_some_and(|mean| mean >= mix.long / 2));
    (is_lasting && is_felt && !are_apart).then(|| {
        let evidence = format!(
            "{}% of the tasks take {} each and hold {} of the thread time, while the rest take {} and queue for {}",
            amount((100.0 * mix.long_count).max(0.1)),
            Roughly(mix.long),
            percent(mix.long_time),
            Roughly(mix.short),
            Roughly(waited),
        );
        let advice = match would_sharing_help(case.present, &case.window) {
            true => "separate them: set fair_sharing, or give the long tasks a pool of their own",
            false => "separate them: give the long tasks a group or a pool of their own",
        };
        Diagnosis::new(Cause::LongTasks, evidence)
            .blame(facts.culprit(None, case.names))
            .advise(advice)
    })
}
