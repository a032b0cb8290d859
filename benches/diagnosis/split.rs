//! The estimated split of run time, against what the tasks measure of themselves.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use crewpool::ThreadPoolExecutor;
use crewpool::diagnosis::Activity;

use crate::work::{Offered, call_server, compute, cpu_time, sleep};

const MAX_ERROR: f64 = 10.0;
const NAMES: [&str; 2] = ["first", "second"];

/// Seconds, in the order of `Activity::ALL`.
type Measured = [f64; 5];

fn cpu_wait() -> f64 {
    let schedstat = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    schedstat.split(' ').nth(1).unwrap().parse::<f64>().unwrap() / 1e9
}

/// What is neither computing nor waiting for a CPU is put down to `activity`.
fn measure<T>(sums: &mut Measured, activity: Activity, work: impl FnOnce() -> T) -> T {
    let (began, cpu_before, wait_before) = (Instant::now(), cpu_time(), cpu_wait());
    let result = work();
    let (wait, cpu) = (cpu_wait() - wait_before, cpu_time() - cpu_before);
    sums[Activity::Computing as usize] += cpu;
    sums[Activity::WaitingForCpu as usize] += wait;
    sums[activity as usize] += began.elapsed().as_secs_f64() - cpu - wait;
    result
}

/// Two names, each with its own random mix of steps of about `step` seconds. Returns the worst error.
fn run(threads: usize, step: f64, load: f64) -> f64 {
    let mixes = NAMES.map(|_| [(); 4].map(|()| 2.0 * step * fastrand::f64()));
    let per_second = load * threads as f64 / (mixes.as_flattened().iter().sum::<f64>() / 2.0);
    let (lock, measured) = (Arc::new(Mutex::new(())), Arc::new(Mutex::new([[0.0; 5]; 2])));
    let (pool, sums) = (ThreadPoolExecutor::fixed("split", threads, 50).unwrap(), measured.clone());
    let offered = Offered::new(pool, per_second, move |random| {
        let (kind, lock, sums) = (random.usize(..2), lock.clone(), sums.clone());
        let [computing, calling, sleeping, holding] = mixes[kind];
        let task = move || {
            let mut own = [0.0; 5];
            measure(&mut own, Activity::WaitingForCpu, || compute(computing));
            measure(&mut own, Activity::WaitingOnIo, || call_server(calling));
            measure(&mut own, Activity::Sleeping, || sleep(sleeping));
            let held = measure(&mut own, Activity::WaitingOnLock, || lock.lock());
            measure(&mut own, Activity::Sleeping, || sleep(holding / 2.0));
            drop(held);
            sums.lock().unwrap()[kind].iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
        };
        (NAMES[kind], task)
    });
    sleep(11.5);

    let (diagnosis, mut worst) = (offered.pool.diagnosis(), 0.0_f64);
    println!("{threads} threads, steps of {} ms, load {load}; estimated/measured %:", step * 1e3);
    for (name, measured) in NAMES.iter().zip(*measured.lock().unwrap()) {
        let (_, split) = diagnosis.time_by_task.iter().find(|(task, _)| &**task == *name).unwrap();
        print!("  {name:7}");
        for (&activity, seconds) in Activity::ALL.iter().zip(measured) {
            let estimated = 100.0 * split.share(activity);
            let real = 100.0 * seconds / measured.iter().sum::<f64>();
            print!(" {} {estimated:.0}/{real:.0}", activity.as_str());
            worst = worst.max((estimated - real).abs());
        }
        println!();
    }
    worst
}

pub fn split() -> bool {
    let shapes =
        [(1, 0.005, 2.0), (4, 0.0005, 0.6), (8, 0.02, 0.7), (16, 0.002, 2.0), (100, 0.002, 2.0)];
    let errors = shapes.map(|(threads, step, load)| run(threads, step, load));
    println!("worst errors, in points: {errors:.1?}");
    errors.iter().all(|&error| error <= MAX_ERROR)
}
