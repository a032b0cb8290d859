//! Names the cause. Each rule is a function, and the first in `RULES` that applies decides.

use std::time::Duration;

use super::crowding::{crowding, explain, would_sharing_help};
use super::facts::Facts;
use super::period::Present;
use super::pressure::FOR_THREAD;
use super::threads_needed::{Level, Levels, threads_needed};
use crate::stats::Activity::{self, Computing, WaitingForCpu, WaitingOnLock};
use crate::stats::{Cause, Culprit, Diagnosis, Roughly, RunningTask};
use crate::task::TaskNames;

const RULES: &[fn(&Case<'_>) -> Option<Diagnosis>] = &[
    spawn_failing,
    contended,
    mostly_stuck,
    hot_key,
    group_limit,
    long_tasks,
    cpu_bound,
    bursts,
    sizing_itself,
    unknown,
    too_few_threads,
    stuck,
];

/// All that a rule may go by.
pub(super) struct Case<'a> {
    pub window: Facts<'a>,
    /// The periods in which tasks waited for a thread, if that is more than chance.
    pub queued: Option<Facts<'a>>,
    /// The same for tasks that waited for their key.
    pub queued_by_key: Option<Facts<'a>>,
    pub present: &'a Present,
    pub levels: &'a Levels,
    pub names: &'a TaskNames,
    /// The verdict so far.
    pub current: &'a Diagnosis,
}

impl Case<'_> {
    /// A threshold that is easier to meet for the cause that the pool has already, so it does not flap.
    fn bar(&self, cause: Cause, to_enter: f64, to_stay: f64) -> f64 {
        if self.current.cause == cause { to_stay } else { to_enter }
    }

    /// The share of the time in which the pool's workers had tasks.
    fn utilization(&self, facts: &Facts<'_>) -> f64 {
        facts.busy_threads() / self.present.workers.clamp(1, self.present.limit.max(1)) as f64
    }
}

pub(super) fn diagnose(case: &Case<'_>) -> Diagnosis {
    let verdict = RULES.iter().find_map(|rule| rule(case)).unwrap_or_else(Diagnosis::healthy);
    explain(verdict, case.present, &case.window)
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// With a decimal only where it matters.
fn amount(number: f64) -> String {
    let digits = if number < 10.0 { 10.0 } else { 1.0 };
    ((number * digits).round() / digits).to_string()
}

/// What the queue costs.
fn symptom(facts: &Facts<'_>) -> String {
    let (lost, waited) = (facts.counts.lost, facts.counts.wait.mean().unwrap_or_default());
    if lost > 0 {
        format!("{} tasks a second are lost", amount(facts.per_second(lost)))
    } else if facts.counts.found_full > 0 {
        format!("{} tasks a second find no room", amount(facts.per_second(facts.counts.found_full)))
    } else if facts.time.completed > 0 {
        format!("tasks queue for {}", Roughly(waited))
    } else {
        "tasks queue and none finishes".into()
    }
}

fn culprit(task: &RunningTask) -> Culprit {
    Culprit { name: task.name.clone(), location: task.location }
}

fn is_doing(task: &RunningTask, kind: Activity) -> bool {
    task.activity.as_ref().is_some_and(|activity| activity.kind == kind)
}

fn spawn_failing(case: &Case<'_>) -> Option<Diagnosis> {
    let Present { workers, max_threads, is_spawn_failing, .. } = *case.present;
    let facts = case.queued.as_ref().filter(|_| is_spawn_failing)?;
    let evidence = format!(
        "{}, and the pool could start only {workers} of its {max_threads} threads",
        symptom(facts)
    );
    let advice = "see the logged error, and the process's limits on threads and memory";
    Some(Diagnosis::new(Cause::SpawnFailing, evidence).advise(advice))
}

fn contended(case: &Case<'_>) -> Option<Diagnosis> {
    // Of two workers that share a lock, only one waits.
    let to_enter = if case.queued.is_some() { 0.4 } else { 0.5 };
    let holds = |facts: &Facts<'_>| {
        facts.share(WaitingOnLock) >= case.bar(Cause::Contended, to_enter, 0.3)
            && facts.threads(WaitingOnLock) >= case.bar(Cause::Contended, 0.7, 0.4)
    };
    // Once the lock is free, the overflow that it caused is still in the window, and is no new cause.
    let earlier = case.queued.as_ref().filter(|_| case.current.cause == Cause::Contended);
    let recent = case.window.last(5);
    let facts = [Some(&recent), earlier].into_iter().flatten().find(|facts| holds(facts))?;
    let (waiters, workers) = (facts.threads_on_one_lock(), facts.busy_threads().round());
    let mut evidence = if waiters >= 0.7 * facts.threads(WaitingOnLock) {
        format!("{:.0} of {workers} workers wait on the same lock", waiters.max(1.0))
    } else {
        format!("workers wait on locks for {} of their time", percent(facts.share(WaitingOnLock)))
    };
    let mut blamed = facts.culprit(Some(WaitingOnLock), case.names);
    let mut advice = "more threads will not help: hold the lock for less time, or split it";
    if facts.time.completed == 0 {
        evidence += ", and no task finishes";
        advice = "more threads will not help: look for a deadlock, or for a holder that hangs";
        let mut stuck = case.present.oldest_stuck.iter();
        if let Some(task) = stuck.find(|task| !is_doing(task, WaitingOnLock)) {
            evidence.extend(task.activity.iter().map(|it| format!(", while one has been {it}")));
            blamed = Some(culprit(task));
        }
    }
    Some(Diagnosis::new(Cause::Contended, evidence).blame(blamed).advise(advice))
}

/// Stuck tasks come before the queue's other causes only if they explain it.
fn mostly_stuck(case: &Case<'_>) -> Option<Diagnosis> {
    let Present { stuck: count, active, ref oldest_stuck, .. } = *case.present;
    // Tasks that compute for long, among others that finish, are not the reason for a queue.
    let is_at_work =
        oldest_stuck.iter().all(|task| is_doing(task, Computing)) && case.window.time.completed > 0;
    let is_most = count as f64 >= case.bar(Cause::Stuck, 0.5, 0.4) * active as f64;
    stuck(case).filter(|_| is_most && !is_at_work)
}

fn stuck(case: &Case<'_>) -> Option<Diagnosis> {
    let oldest = case.present.oldest_stuck.first()?;
    let age = Roughly(oldest.age);
    let mut evidence = match case.present.stuck {
        1 => format!("a task is past stuck_task_threshold, and has run for {age}"),
        count => {
            format!("{count} tasks are past stuck_task_threshold, the oldest running for {age}")
        }
    };
    evidence.extend(oldest.activity.iter().map(|activity| format!(", {activity}")));
    let advice = match oldest.activity.as_ref().map(|activity| activity.kind) {
        Some(Activity::WaitingOnIo) => "check what it waits on, and give that call a time-out",
        Some(WaitingOnLock) => "find the lock's holder, or a deadlock",
        Some(Computing) => {
            "look for an endless loop, or raise the threshold if it is meant to be long"
        }
        _ => "find what it waits for, and give that wait a time limit",
    };
    Some(Diagnosis::new(Cause::Stuck, evidence).blame(Some(culprit(oldest))).advise(advice))
}

fn hot_key(case: &Case<'_>) -> Option<Diagnosis> {
    let facts = case.queued_by_key.as_ref()?;
    let behind = facts.mean(facts.periods.iter().map(|period| period.behind_key.area).sum());
    let has_free_threads = FOR_THREAD.occupancy(facts.periods) < case.bar(Cause::HotKey, 0.3, 0.6);
    let is_keys = behind > facts.mean_queue() || facts.counts.found_key_full > 0;
    (has_free_threads && is_keys).then(|| {
        let evidence = format!(
            "{}, and {} wait behind others of their key while threads are free",
            symptom(facts),
            amount(behind)
        );
        let advice = "more threads will not help: use finer keys, or make the key's tasks quicker";
        Diagnosis::new(Cause::HotKey, evidence)
            .blame(facts.culprit(None, case.names))
            .advise(advice)
    })
}

fn group_limit(case: &Case<'_>) -> Option<Diagnosis> {
    let (facts, present) = (case.queued.as_ref()?, case.present);
    let (group, cap) = (present.largest_group.as_ref()?, present.max_running_per_group?);
    (group.running >= cap && present.active < present.limit).then(|| {
        let evidence = format!(
            "{}, and group {:?} runs the {cap} that it may while threads are free",
            symptom(facts),
            group.name
        );
        let advice =
            "more threads will not help: slow that group down, or raise max_running_per_group";
        let verdict = Diagnosis::new(Cause::GroupLimit, evidence).advise(advice);
        Diagnosis {
            group: Some(group.name.clone()),
            ..verdict.blame(facts.culprit(None, case.names))
        }
    })
}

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

fn long_tasks(case: &Case<'_>) -> Option<Diagnosis> {
    // Short tasks suffer behind long ones even if the queue empties in between.
    let is_often =
        FOR_THREAD.occupancy(case.window.periods) >= case.bar(Cause::LongTasks, 0.3, 0.1);
    let span =
        FOR_THREAD.span(case.window.periods).filter(|_| is_often || case.queued.is_some())?;
    // The first period may have tasks from before all became slower.
    let facts = Facts::of(span.get(1..).filter(|rest| !rest.is_empty())?);
    let is_current = case.current.cause == Cause::LongTasks;
    let mix =
        find_mix(case, &facts).or_else(|| find_mix(case, &case.window).filter(|_| is_current))?;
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

fn cpu_bound(case: &Case<'_>) -> Option<Diagnosis> {
    let facts = case.queued.as_ref().filter(|facts| !is_bursty(case, facts))?;
    let (cores, own) = (facts.cpu.cores, facts.threads(Computing));
    let (waiting, running) =
        (facts.share(WaitingForCpu), facts.share(Computing) + facts.share(WaitingForCpu));
    let bar = |to_enter, to_stay| case.bar(Cause::CpuBound, to_enter, to_stay);
    let throttled = facts.cpu.throttled.filter(|&share| share >= bar(0.25, 0.1));
    let are_full = facts.cpu.used.is_some_and(|used| used >= bar(0.9, 0.8) * facts.cpus as f64);
    // Workers that mostly sleep would get more done with more threads, however busy the cores are.
    let is_bound = own >= bar(0.85, 0.75) * cores
        || (waiting >= bar(0.25, 0.15) && running >= bar(0.6, 0.5))
        || ((are_full || throttled.is_some())
            && own >= bar(0.25, 0.2) * cores.min(facts.busy_threads()));
    if !is_bound {
        return None;
    }
    let mut evidence = format!(
        "{}, and the pool computes on {} of {} cores",
        symptom(facts),
        amount(own),
        amount(cores)
    );
    let others = facts.cpu.used.map_or(0.0, |used| used - own);
    let has_neighbour = throttled.is_none() && others > 0.25 * cores;
    if has_neighbour {
        evidence += &format!(" while other threads or processes use {}", amount(others));
    }
    if waiting >= 0.05 {
        evidence += &format!(", with workers waiting for a CPU {} of their time", percent(waiting));
    }
    evidence.extend(throttled.map(|it| format!(", throttled in {} of its periods", percent(it))));
    let advice = match (throttled, has_neighbour) {
        (Some(_), _) => "more threads will not help: raise the CPU limit, or compute less",
        (None, true) => "more threads will not help: add cores, or move the other work away",
        (None, false) => "more threads will not help: add cores, or compute less",
    };
    let blamed = facts.culprit(Some(Computing), case.names);
    Some(Diagnosis::new(Cause::CpuBound, evidence).blame(blamed).advise(advice))
}

/// The pool overflows, and yet its workers are often idle.
fn is_bursty(case: &Case<'_>, facts: &Facts<'_>) -> bool {
    case.utilization(facts) < case.bar(Cause::Bursts, 0.6, 0.75)
}

fn bursts(case: &Case<'_>) -> Option<Diagnosis> {
    let facts = case.queued.as_ref().filter(|it| is_bursty(case, it) && it.counts.lost > 0)?;
    let evidence = format!(
        "{} in bursts, though the threads are busy only {} of the time",
        symptom(facts),
        percent(case.utilization(facts))
    );
    let advice = match facts.counts.expired > facts.counts.found_full {
        true => "spread the submissions out, or allow later deadlines",
        false => "raise queue_capacity to hold a burst, or have submitters wait for room",
    };
    Some(
        Diagnosis::new(Cause::Bursts, evidence)
            .blame(facts.culprit(None, case.names))
            .advise(advice),
    )
}

/// The pool is free to raise its limit, so no setting is to blame for the queue.
fn sizing_itself(case: &Case<'_>) -> Option<Diagnosis> {
    let Present { limit, max_threads, auto_size, may_grow, .. } = *case.present;
    let facts = case
        .queued
        .as_ref()
        .filter(|it| auto_size && limit < max_threads && !is_bursty(case, it))?;
    let evidence = |rest| format!("{}, and auto_size {rest}", symptom(facts));
    let verdict = if may_grow {
        Diagnosis::new(
            Cause::TooFewThreads,
            evidence(format!("has raised the limit to {limit} so far")),
        )
    } else {
        let evidence = evidence(format!(
            "holds the limit at {limit}, since more tasks at once only take longer"
        ));
        Diagnosis::new(Cause::Contended, evidence)
            .advise("more threads will not help: find what the tasks call or share, and give it more capacity")
    };
    Some(verdict.blame(facts.culprit(None, case.names)))
}

fn unknown(case: &Case<'_>) -> Option<Diagnosis> {
    let facts = case.queued.as_ref().filter(|facts| !is_bursty(case, facts))?;
    (facts.share(Activity::Unknown) >= case.bar(Cause::Unknown, 0.5, 0.4)).then(|| {
        let evidence =
            format!("{}, and this system does not tell what the workers do", symptom(facts));
        let advice = "more threads help only if the tasks mostly sleep or wait on I/O";
        Diagnosis::new(Cause::Unknown, evidence)
            .blame(facts.culprit(None, case.names))
            .advise(advice)
    })
}

fn too_few_threads(case: &Case<'_>) -> Option<Diagnosis> {
    let facts = case.queued.as_ref().filter(|facts| !is_bursty(case, facts))?;
    let Present { workers, max_threads, .. } = *case.present;
    let doing = match facts.commonest_wait() {
        _ if facts.share(Computing) >= 0.5 => "compute, with cores to spare".into(),
        Some((words, share)) if share >= 0.4 => {
            format!("spend {} of their time {words}", percent(share))
        }
        _ => "mostly sleep or wait on I/O".into(),
    };
    let evidence = format!("{} while the workers ({workers}) {doing}", symptom(facts));

    // A number that moves a little each second is harder to act on.
    let recent = facts.last(5);
    let fresh = threads_needed(&recent, case.present);
    let is_near = |old: &usize| *old > workers && old.abs_diff(fresh) * 5 <= fresh;
    let needed = case.current.suggested_max_threads.filter(is_near).unwrap_or(fresh);
    let suggested_max_threads = Some(needed).filter(|&needed| needed > max_threads);
    let mut advice = match (
        workers < case.present.limit && !case.present.auto_size,
        suggested_max_threads,
    ) {
        (false, _) => format!("raise max_threads to {needed}"),
        (true, None) => format!(
            "raise core_threads to {needed} or set eager_growth, since the pool grows only when its queue is full"
        ),
        (true, Some(_)) => format!("raise core_threads and max_threads to {needed}"),
    };
    let now = Level::of(&recent);
    if let Some(before) = case.levels.not_followed(now) {
        advice += &format!(
            ", but first check what the tasks call: {} busy threads finish {} tasks a second, and {} finished {}",
            amount(now.threads),
            amount(now.throughput),
            amount(before.threads),
            amount(before.throughput),
        );
    } else if facts.mean(facts.periods.iter().map(|it| it.parked).sum())
        > facts.busy_threads() / 2.0
    {
        advice += ", unless what they wait for is itself full, as a connection pool can be";
    }
    let verdict = Diagnosis::new(Cause::TooFewThreads, evidence).advise(advice);
    Some(Diagnosis { suggested_max_threads, ..verdict.blame(facts.culprit(None, case.names)) })
}
