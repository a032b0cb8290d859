//! Names the cause. Each rule is a function, and the first in `RULES` that applies decides.

use super::case::{Case, amount, percent, symptom};
use super::crowding::explain;
use super::facts::Facts;
use super::long_tasks::long_tasks;
use super::period::Present;
use super::pressure::FOR_THREAD;
use super::threads_needed::{Level, threads_needed};
use crate::stats::Activity::{self, Computing, WaitingForCpu, WaitingOnLock};
use crate::stats::{Cause, Culprit, Diagnosis, Roughly, RunningTask};

const RULES: &[fn(&Case<'_>) -> Option<Diagnosis>] = &[
    no_worker_state,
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

pub(super) fn diagnose(case: &Case<'_>) -> Diagnosis {
    let verdict = RULES.iter().find_map(|rule| rule(case)).unwrap_or_else(Diagnosis::healthy);
    explain(verdict, case.present, &case.window)
}

fn culprit(task: &RunningTask) -> Culprit {
    Culprit { name: task.name.clone(), location: task.location }
}

fn is_doing(task: &RunningTask, kind: Activity) -> bool {
    task.activity.as_ref().is_some_and(|activity| activity.kind == kind)
}

fn no_worker_state(case: &Case<'_>) -> Option<Diagnosis> {
    let Present { workers, without_state, .. } = *case.present;
    (without_state > 0).then(|| {
        let evidence = format!("{without_state} of {workers} workers cannot make their state");
        Diagnosis::new(Cause::NoWorkerState, evidence)
            .advise("see the logged error, and check what the workers connect to")
    })
}

fn spawn_failing(case: &Case<'_>) -> Option<Diagnosis> {
    let Present { workers, max_threads, .. } = *case.present;
    let facts =
        case.queued.as_ref().filter(|it| it.counts.spawn_failures > 0 && workers < max_threads)?;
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
    facts.utilization() < case.bar(Cause::Bursts, 0.6, 0.75)
}

fn bursts(case: &Case<'_>) -> Option<Diagnosis> {
    let facts = case.queued.as_ref().filter(|it| is_bursty(case, it) && it.counts.lost > 0)?;
    let evidence = format!(
        "{} in bursts, though the threads are busy only {} of the time",
        symptom(facts),
        percent(facts.utilization())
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
    // Tasks that have just stopped finishing may be about to pass the stuck threshold.
    let is_silent = facts.last(2).time.completed == 0;
    if is_silent && facts.periods.len() < 9 && case.current.cause != Cause::TooFewThreads {
        return None;
    }
    let Present { workers, max_threads, .. } = *case.present;
    let doing = match facts.commonest_wait() {
        _ if facts.share(Computing) >= 0.5 => "compute, with cores to spare".into(),
        Some((words, share)) if share >= 0.4 => {
            format!("spend {} of their time {words}", percent(share))
        }
        _ => "mostly sleep or wait on I/O".into(),
    };
    let evidence = format!("{} while the workers {doing}", symptom(facts));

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
    if facts.time.completed == 0 {
        advice += ", but first check that what the tasks wait on has not hung";
    } else if let Some(before) = case.levels.not_followed(now) {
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
