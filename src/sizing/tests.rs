//! Seeded simulations. Goodput is compared with that of the best fixed size in the same model.

use super::simulation::{BOUNDS, Machine, Outcome, Spread, Work};
use super::{Bounds, Controller, Finished, LimitReason, Sample};

const IDLE: Work = Work::NONE;
const COMPUTING: Work = Work { rate: 500.0, compute: 0.005, ..IDLE };
const WAITING: Work = Work { rate: 2_000.0, wait: 0.024, ..IDLE };
const BOTH: Work = Work { rate: 2_400.0, compute: 0.001, wait: 0.02, spread: Spread::Even, ..IDLE };
const LOCK: Work = Work { rate: 700.0, hold: 0.002, places: 1, ..IDLE };
const UNFAIR_LOCK: Work = Work { is_unfair: true, ..LOCK };
const SERVER: Work = Work { rate: 700.0, hold: 0.006, places: 3, ..IDLE };
const QUICK: Work = Work { rate: 1_500.0, wait: 0.004, ..IDLE };
const SLOWER: Work = Work { wait: 0.04, ..QUICK };
const NEIGHBOUR: Work = Work { neighbours: 1, ..COMPUTING };
const HEAVY_TAIL: Work = Work { rate: 1_500.0, wait: 0.015, spread: Spread::HeavyTail, ..IDLE };
const UNEVEN_SERVER: Work =
    Work { rate: 1_100.0, hold: 0.01, places: 8, spread: Spread::Exponential, ..IDLE };

/// The goodput of the best fixed size, and the least size that comes within 1% of it.
fn best(work: Work) -> (f64, usize) {
    let stretch = (work.deadline() / 0.125).max(1.0);
    let seconds = if matches!(work.spread, Spread::Narrow | Spread::Even) { 2.0 } else { 15.0 };
    let goodputs = [2, 4, 8, 16, 32, 64, 128, 256, 512].map(|size| {
        let mut machine = Machine::fixed(1, 2, &[size]);
        machine.run(work, stretch);
        (machine.run(work, seconds * stretch).goodput, size)
    });
    let most = goodputs.iter().map(|it| it.0).fold(0.0, f64::max);
    (most, goodputs.iter().find(|it| it.0 >= 0.99 * most).unwrap().1)
}

#[track_caller]
fn assert_share(outcome: &Outcome, best: f64, share: f64, work: Work) {
    assert!(outcome.goodput >= share * best, "{work:?} could do {best}: {outcome:?}");
}

fn auto(seed: u64) -> Machine {
    Machine::auto(seed, BOUNDS, 1)
}

fn most(outcome: &Outcome) -> usize {
    *outcome.limits.iter().max().unwrap()
}

#[test]
fn it_settles_within_a_second_and_a_half_of_every_change() {
    let phases = [COMPUTING, WAITING, BOTH, LOCK, UNFAIR_LOCK, SERVER, QUICK, SLOWER, NEIGHBOUR];
    for (row, after) in phases.into_iter().enumerate() {
        let (best, _) = best(after);
        for (column, before) in phases.into_iter().enumerate() {
            let mut machine = auto((9 * row + column) as u64);
            machine.run(before, 2.0 + 0.13 * row as f64);
            machine.run(after, 1.5);
            let outcome = machine.run(after, 2.0);
            assert!(
                outcome.goodput >= 0.9 * best,
                "from phase {column} to {row}, {best}: {outcome:?}"
            );
        }
    }
}

#[test]
fn noise_does_not_mislead_it() {
    let uneven_lock = Work { rate: 300.0, wait: 0.015, hold: 0.005, places: 1, ..UNEVEN_SERVER };
    let heavy_server = Work { rate: 800.0, hold: 0.008, places: 4, ..HEAVY_TAIL };
    for work in [HEAVY_TAIL, UNEVEN_SERVER, uneven_lock, Work { wait: 0.0, ..heavy_server }] {
        let (best, _) = best(work);
        for seed in 0..4 {
            let mut machine = auto(seed);
            machine.run(work, 3.0);
            assert_share(&machine.run(work, 15.0), best, 0.85, work);
        }
    }
}

/// Climbing on throughput alone wanders, and a latency baseline creeps up with the limit.
#[test]
fn it_does_not_drift_in_ten_minutes_on_a_scarce_resource() {
    for work in [LOCK, UNFAIR_LOCK, SERVER, UNEVEN_SERVER] {
        let ((best, size), mut machine) = (best(work), auto(1));
        machine.run(work, 1.5);
        for _ in 0..10 {
            let minute = machine.run(work, 60.0);
            assert_share(&minute, best, 0.9, work);
            assert!(minute.mean_limit() <= 2.0 * size as f64, "{work:?}: {minute:?}");
        }
    }
}

/// After a slow moment any limit seems an improvement, and a full queue asks for threads too.
#[test]
fn hiccups_pauses_and_a_short_queue_do_not_make_it_grow_on_a_lock() {
    let lock = Work { rate: 50.0, hold: 0.04, ..IDLE };
    for work in [lock, Work { is_unfair: true, ..lock }].into_iter().flat_map(|lock| {
        [Work { lag: 0.002, ..lock }, Work { freeze: 0.5, ..lock }, Work { queue: 2, ..lock }]
    }) {
        let mut machine = auto(1);
        machine.run(work, 10.0);
        let outcome = machine.run(work, 600.0);
        assert!(most(&outcome) <= 6, "{work:?}: {}", most(&outcome));
        assert_share(&outcome, 1.0 / work.hold, 0.8, work);
    }
}

#[test]
fn new_work_with_the_throughput_of_the_old_bottleneck_still_gets_its_threads() {
    // Four of these at once finish 500 a second, as the lock did.
    let (work, mut machine) = (Work { rate: 3_000.0, wait: 0.008, ..IDLE }, auto(1));
    machine.run(LOCK, 5.0);
    machine.run(work, 1.5);
    assert_share(&machine.run(work, 2.0), work.rate, 0.9, work);
}

/// A lock or a remote database looks like any other wait.
#[test]
fn it_uses_at_most_three_times_the_best_size_with_or_without_cpu_times() {
    for (work, hides_cpu) in
        [LOCK, SERVER, COMPUTING].into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let ((best, size), mut machine) = (best(work), auto(2));
        machine.hides_cpu = hides_cpu;
        machine.run(if hides_cpu { WAITING } else { HEAVY_TAIL }, 2.0);
        machine.run(work, 1.5);
        let outcome = machine.run(work, 10.0);
        assert_share(&outcome, best, 0.9, work);
        assert!(most(&outcome) <= 3 * size, "{work:?}: {outcome:?}");
    }
}

#[test]
fn it_comes_down_from_many_cores_that_share_one_lock() {
    let mut machine = Machine::auto(1, Bounds::new(1, 512, 64), 1);
    machine.run(LOCK, 3.0);
    assert!(most(&machine.run(LOCK, 5.0)) <= 6);
}

#[test]
fn it_does_not_stick_at_the_least_limit_when_the_run_time_stays_the_same() {
    // Two tasks on the lock take 4 ms each, as the quick ones do.
    for seed in 0..8 {
        let mut machine = auto(seed);
        machine.run(LOCK, 3.0 + 0.07 * seed as f64);
        machine.run(QUICK, 1.5);
        assert_share(&machine.run(QUICK, 2.0), QUICK.rate, 0.9, QUICK);
    }
}

/// A step must not be judged by tasks that began before it.
#[test]
fn it_sizes_for_tasks_from_fifty_microseconds_to_two_seconds() {
    for (work, seconds) in [
        (Work { rate: 22_000.0, hold: 0.000_05, places: 1, ..IDLE }, 1.5),
        (Work { rate: 100.0, wait: 2.0, ..IDLE }, 20.0),
        (Work { rate: 1.5, compute: 2.0, ..IDLE }, 60.0),
        (Work { rate: 4.0, hold: 2.0, places: 5, ..IDLE }, 120.0),
    ] {
        let mut machine = auto(1);
        machine.run(work, seconds);
        assert_share(&machine.run(work, 2.0 * seconds), best(work).0, 0.9, work);
    }
}

#[test]
fn late_tasks_that_return_at_once_are_not_taken_for_throughput() {
    for work in [WAITING, BOTH, SERVER] {
        let (work, mut machine) = (Work { skipping: 0.000_02, ..work }, auto(1));
        machine.run(LOCK, 2.0);
        machine.run(work, 1.5);
        assert_share(&machine.run(work, 3.0), best(work).0, 0.9, work);
    }
}

#[test]
fn it_stays_within_its_bounds_and_never_reaches_zero() {
    for (floor, max) in [(0, 1), (0, 3), (5, 5), (6, 20)] {
        let mut machine = Machine::auto(1, Bounds::new(floor, max, 2), 1);
        for work in [LOCK, SLOWER, COMPUTING, IDLE, Work { hanging: 0.5, ..QUICK }] {
            let limits = machine.run(work, 3.0).limits;
            assert!(limits.iter().all(|it| (floor.max(1)..=max).contains(it)), "{limits:?}");
        }
    }
}

#[test]
fn it_grows_from_a_floor_and_stays_at_a_max_that_is_too_low() {
    let mut machine = Machine::auto(1, Bounds::new(6, 20, 2), 1);
    assert!(most(&machine.run(LOCK, 5.0)) <= 12);
    machine.run(WAITING, 1.5);
    assert_share(&machine.run(WAITING, 10.0), 20.0 / WAITING.wait, 0.95, WAITING);
}

#[test]
fn it_adds_threads_up_to_max_while_nothing_finishes() {
    let limits = auto(1).run(Work { hanging: 1.0, ..QUICK }, 5.0).limits;
    assert!(limits.is_sorted() && limits.last() == Some(&512), "{limits:?}");
}

#[test]
fn hung_tasks_do_not_starve_the_rest() {
    for work in [WAITING, SERVER] {
        let mut machine = auto(1);
        machine.run(work, 2.0);
        machine.run(Work { hanging: 0.02, ..work }, 5.0);
        machine.run(work, 3.0);
        assert_share(&machine.run(work, 5.0), best(work).0, 0.9, work);
    }
}

#[test]
fn an_unused_limit_comes_back_down() {
    let mut machine = auto(1);
    assert!(most(&machine.run(WAITING, 2.0)) >= 48);
    assert_eq!(machine.run(IDLE, 21.0).limits.last(), Some(&BOUNDS.initial));
}

/// Each could gain by growing at the other's cost.
#[test]
fn two_pools_on_one_bottleneck_do_not_race() {
    for work in [COMPUTING, BOTH, LOCK, SERVER, UNEVEN_SERVER] {
        let ((best, size), mut machine) = (best(work), Machine::auto(1, BOUNDS, 2));
        machine.run(work, 20.0);
        let outcomes = machine.run_all(work, 20.0);
        let total = |figure: fn(&Outcome) -> f64| outcomes.iter().map(figure).sum::<f64>();
        assert!(total(|it| it.goodput) >= 0.85 * best, "{work:?}: {outcomes:?}");
        assert!(total(Outcome::mean_limit) <= 3.0 * size as f64, "{work:?}: {outcomes:?}");
        outcomes.iter().for_each(|outcome| assert_share(outcome, best, 0.25, work));
    }
}

#[test]
fn any_samples_give_a_limit_within_the_bounds() {
    for seed in 0..100 {
        let (mut random, bounds) =
            (fastrand::Rng::with_seed(seed), Bounds::new(seed as usize % 4, 40, 2));
        let mut sample = Sample { limit: bounds.initial, cores: 1.5, ..Sample::default() };
        let mut controller = Controller::new(bounds, &sample, LimitReason::Configured);
        for _ in 0..500 {
            // Each figure is 0 now and then, and otherwise of any size.
            let mut any = |most: f64| {
                f64::from(random.u8(..4) > 0) * most * 1e-4f64.powf(random.f64().powi(3))
            };
            sample.at += any(0.06);
            sample.finished = vec![Finished { count: any(30.0).round(), time: any(3.0) }];
            sample.started = vec![sample.at - any(5.0); any(45.0) as usize];
            sample.in_progress = any(sample.started.len() as f64).round() as usize;
            sample.is_limited = any(1.0) > 0.0;
            sample.cpu.used += any(0.05);
            sample.cpu.waited += any(0.5);
            sample.cpu.process += any(0.08);
            let decision = controller.step(&sample);
            let order = [bounds.floor, decision.in_force, decision.limit, bounds.max];
            assert!(order.is_sorted(), "seed {seed}: {decision:?}");
            sample.limit = decision.in_force;
        }
    }
}

/// Each keeps the other from the lock for long enough to look hung.
#[test]
fn two_pools_on_an_unfair_lock_do_not_grow_without_end() {
    let mut machine = Machine::auto(1, BOUNDS, 2);
    machine.run(UNFAIR_LOCK, 100.0);
    let outcomes = machine.run_all(UNFAIR_LOCK, 100.0);
    assert!(outcomes.iter().all(|it| it.mean_limit() <= 10.0), "{outcomes:?}");
}
