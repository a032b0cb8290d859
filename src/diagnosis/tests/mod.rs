//! The verdict, on simulated pools.

mod simulation;

use simulation::Arrivals::{Callers, Even, Random};
use simulation::{Group, Load, Pool, Work};

use crate::stats::Cause::{self, *};
use crate::stats::Diagnosis;

/// Threads, and the mean run time in seconds.
const SIZES: [(usize, f64); 4] = [(2, 0.004), (4, 0.02), (12, 0.05), (40, 0.1)];

/// The cause that each change led to, and the second at which it came.
fn changes(from: Cause, seconds: &[Diagnosis]) -> Vec<(Cause, usize)> {
    let mut current = from;
    let causes = seconds.iter().map(|diagnosis| diagnosis.cause).zip(1..);
    causes.filter(|&(cause, _)| std::mem::replace(&mut current, cause) != cause).collect()
}

/// It changes once, within 15 seconds, and then holds.
#[track_caller]
fn settles(pool: &mut Pool, load: Load, from: Cause, to: Cause) -> Diagnosis {
    let mut seconds = pool.run(load, 40);
    let changes = changes(from, &seconds);
    let is_right = matches!(*changes, [(cause, ..=14)] if cause == to);
    assert!(is_right, "{changes:?}, not {to}, for {load:?}: {}", seconds[39]);
    seconds.remove(39)
}

/// For each size and a few seeds, the load gives this cause, and its end gives `Healthy`.
fn names(cause: Cause, load: impl Fn(usize, f64) -> Load, check: impl Fn(Load, Diagnosis)) {
    for (threads, mean) in SIZES {
        for seed in 0..3 {
            let (mut pool, load) = (Pool::new(seed), load(threads, mean));
            let light = Load::sleeping(threads, mean, 0.3);
            assert_eq!(changes(Healthy, &pool.run(light, 5 * seed as usize)), []);
            let diagnosis = settles(&mut pool, load, Healthy, cause);
            assert_eq!(diagnosis.suggested_max_threads.is_some(), cause == TooFewThreads);
            check(load, diagnosis);
            if load.capacity < 100 && cause != Stuck {
                settles(&mut pool, light, cause, Healthy);
            }
        }
    }
}

#[test]
fn an_overloaded_pool_of_sleepers_is_told_a_size_that_keeps_up() {
    for (overload, capacity) in [(1.3, 1024), (1.3, 10), (3.0, usize::MAX / 2), (3.0, 0)] {
        let load = |threads, mean| Load { capacity, ..Load::sleeping(threads, mean, overload) };
        names(TooFewThreads, load, |load, diagnosis| {
            let suggested = diagnosis.suggested_max_threads.unwrap() as f64;
            let spare = suggested / (overload * load.threads as f64);
            assert!((1.0..=2.0).contains(&spare), "{diagnosis} for {load:?}");
        });
    }
}

#[test]
fn a_pool_that_is_given_enough_threads_goes_straight_to_healthy() {
    for (seed, sizing) in [None, Some((512, true))].into_iter().cycle().take(6).enumerate() {
        let mut pool = Pool::new(seed as u64);
        let small = Load { capacity: 10, sizing, ..Load::sleeping(4, 0.05, 2.0) };
        settles(&mut pool, small, Healthy, TooFewThreads);
        let changes = changes(TooFewThreads, &pool.run(Load { threads: 30, ..small }, 20));
        let within = if sizing.is_some() { 12 } else { 4 };
        assert!(matches!(*changes, [(Healthy, second)] if second <= within), "{changes:?}");
    }
}

#[test]
fn a_short_queue_that_callers_keep_up_is_too_few_threads() {
    let load = |threads, mean| Load {
        arrivals: Callers(2 * threads),
        capacity: 99,
        ..Load::sleeping(threads, mean, 0.0)
    };
    names(TooFewThreads, load, |_, _| {});
}

#[test]
fn a_queue_that_grows_slowly_and_evenly_is_too_few_threads() {
    let load = |threads, mean| Load {
        arrivals: Even(1.1 * threads as f64 / mean),
        varies: false,
        ..Load::sleeping(threads, mean, 0.0)
    };
    names(TooFewThreads, load, |_, _| {});
}

#[test]
fn used_up_cores_are_cpu_bound_whoever_uses_them() {
    for neighbour in [0.0, 2.0] {
        let load = |threads, mean: f64| Load {
            work: Work::Compute,
            cores: 2.0,
            neighbour,
            capacity: 20,
            arrivals: Random(4.0 / mean.min(0.01)),
            mean: mean.min(0.01),
            ..Load::sleeping(threads, mean, 0.0)
        };
        names(CpuBound, load, |load, diagnosis| {
            let is_blamed = diagnosis.evidence.contains("other threads or processes");
            assert_eq!(is_blamed, neighbour > 0.0 && load.threads <= 4, "{diagnosis}");
        });
    }
}

#[test]
fn computing_with_cores_to_spare_is_given_no_more_threads_than_cores() {
    let load = Load { work: Work::Compute, cores: 8.0, ..Load::sleeping(2, 0.01, 20.0) };
    let diagnosis = settles(&mut Pool::new(0), load, Healthy, TooFewThreads);
    assert_eq!(diagnosis.suggested_max_threads, Some(8));
}

#[test]
fn a_pool_that_sizes_itself_is_given_a_number_only_at_its_max() {
    for (max, may_grow, cause) in
        [(512, true, TooFewThreads), (512, false, Contended), (4, true, TooFewThreads)]
    {
        let load = Load { sizing: Some((max, may_grow)), ..Load::sleeping(4, 0.01, 2.0) };
        let diagnosis = settles(&mut Pool::new(0), load, Healthy, cause);
        assert_eq!(diagnosis.suggested_max_threads.is_some(), max == 4, "{diagnosis}");
        assert_eq!(diagnosis.to_string().contains("max_threads"), max == 4, "{diagnosis}");
    }
}

#[test]
fn sleepers_beside_a_busy_neighbour_still_need_threads() {
    let load = Load { neighbour: 4.0, ..Load::sleeping(4, 0.01, 2.0) };
    settles(&mut Pool::new(0), load, Healthy, TooFewThreads);
}

#[test]
fn one_lock_is_contended_even_if_its_waiters_pass_the_stuck_threshold() {
    let load = |threads, mean| Load {
        work: Work::Locked,
        capacity: 5,
        arrivals: Random(3.0 / mean),
        varies: false,
        ..Load::sleeping(threads, mean, 0.0)
    };
    names(Contended, load, |Load { threads, .. }, diagnosis| {
        let expected = format!("{} of {threads} workers wait on the same lock", threads - 1);
        assert_eq!(diagnosis.evidence, expected);
    });
    settles(&mut Pool::new(0), load(30, 0.3), Healthy, Contended);
}

#[test]
fn a_few_long_tasks_among_short_ones_are_blamed() {
    let load = |threads, mean: f64| {
        let (short, long) = (mean / 10.0, mean * 10.0);
        Load {
            long: (0.05, long),
            arrivals: Random(1.2 * threads as f64 / (0.95 * short + 0.05 * long)),
            capacity: 99,
            ..Load::sleeping(threads, short, 0.0)
        }
    };
    names(LongTasks, load, |_, diagnosis| {
        assert_eq!(diagnosis.culprit.unwrap().name.as_deref(), Some("long"));
    });
}

#[test]
fn fair_sharing_is_advised_only_where_the_tasks_can_be_told_apart() {
    let flood = Load { capacity: 99, ..Load::sleeping(8, 0.002, 8.0) };
    for (long, cause, is_advised) in [
        ((0.05, 0.2), LongTasks, true),
        ((0.9, 0.002), TooFewThreads, true),
        ((0.0, 0.0), TooFewThreads, false),
    ] {
        let diagnosis = settles(&mut Pool::new(0), Load { long, ..flood }, Healthy, cause);
        assert_eq!(diagnosis.to_string().contains("fair_sharing"), is_advised, "{diagnosis}");
    }
}

#[test]
fn a_group_that_has_the_queue_is_named_and_not_told_to_separate_again() {
    let flood = Load { capacity: 99, long: (0.05, 0.2), ..Load::sleeping(8, 0.002, 8.0) };
    for (mean, is_capped, cause) in
        [(0.2, false, TooFewThreads), (0.012, false, LongTasks), (0.2, true, GroupLimit)]
    {
        let load = Load { group: Some(Group { mean, is_capped }), ..flood };
        let diagnosis = settles(&mut Pool::new(0), load, Healthy, cause);
        assert_eq!(diagnosis.group.as_deref(), Some("acme"));
        assert!(diagnosis.evidence.contains(r#"group "acme""#), "{diagnosis}");
    }
}

#[test]
fn tasks_that_never_end_are_stuck() {
    for capacity in [0, 1024] {
        let load = |threads, mean| Load {
            long: (1.0, 1e6),
            capacity,
            ..Load::sleeping(threads, mean, 0.5)
        };
        names(Stuck, load, |_, _| {});
    }
}

#[test]
fn stuck_tasks_that_end_leave_no_other_cause_behind() {
    let quick = Load { capacity: 100, ..Load::sleeping(4, 0.002, 0.1) };
    let mut pool = Pool::new(0);
    let hanging = pool.run(Load { long: (1.0, 20.0), ..quick }, 15);
    assert_eq!(hanging[14].cause, Stuck);
    settles(&mut pool, quick, Stuck, Healthy);
}

#[test]
fn a_system_that_tells_nothing_gets_no_guess() {
    let load = |threads, mean| Load { work: Work::Hidden, ..Load::sleeping(threads, mean, 2.0) };
    names(Unknown, load, |_, diagnosis| assert_eq!(diagnosis.time.unknown, diagnosis.time.total()));
}

#[test]
fn a_dependency_that_slows_down_is_not_taken_for_long_tasks() {
    for seed in 0..3 {
        let (mut pool, quick) = (Pool::new(seed), Load::sleeping(8, 0.004, 0.3));
        pool.run(quick, 20);
        settles(&mut pool, Load { mean: 0.2, ..quick }, Healthy, TooFewThreads);
    }
}

#[test]
fn one_cause_gives_way_to_the_next() {
    let sleeping = Load { capacity: 50, ..Load::sleeping(8, 0.01, 2.0) };
    let (mut pool, mut cause) = (Pool::new(0), Healthy);
    for (work, next) in [
        (Work::Sleep, TooFewThreads),
        (Work::Compute, CpuBound),
        (Work::Locked, Contended),
        (Work::Sleep, TooFewThreads),
    ] {
        settles(&mut pool, Load { work, ..sleeping }, cause, next);
        cause = next;
    }
}

#[test]
fn advice_is_cautious_if_more_threads_finished_no_more() {
    for (mean_after, is_cautious) in [(0.02, false), (0.04, true)] {
        let (mut pool, before) = (Pool::new(0), Load::sleeping(4, 0.02, 5.0));
        pool.run(before, 20);
        let after = pool.run(Load { threads: 8, mean: mean_after, ..before }, 15);
        let advice = after[14].advice.as_ref().unwrap();
        assert_eq!(advice.contains("first check what the tasks call"), is_cautious, "{advice}");
    }
}

#[test]
fn ninety_percent_load_with_random_arrivals_is_healthy_for_ten_minutes() {
    for (seed, (threads, mean)) in (0..).zip(SIZES) {
        for varies in [false, true] {
            let load = Load { varies, ..Load::sleeping(threads, mean, 0.9) };
            assert_eq!(changes(Healthy, &Pool::new(seed).run(load, 600)), [], "{load:?}");
        }
    }
}
