//! Three groups flood a pool with tasks of very different lengths.

use std::time::Duration;

use crate::pools::Pool;
use crate::trial::{Tenant, Work, offer};

const THREADS: usize = 12;
const TASK_MILLIS: [u64; 3] = [1, 10, 100];
const MOST_POINTS_OFF: f64 = 5.0;

pub fn weights() -> bool {
    println!(
        "\n### Thread time of three groups, each of which could fill {THREADS} threads\n\n\
         | Weights | 1 ms tasks | 10 ms tasks | 100 ms tasks | Points off, at most |\n|---|--:|--:|--:|--:|"
    );
    let row = |weights: [u16; 3]| {
        let tenants = [0, 1, 2].map(|index| Tenant {
            task: Duration::from_millis(TASK_MILLIS[index]),
            load: THREADS as f64,
            weight: weights[index],
        });
        let outcomes =
            offer(Pool::grouped(THREADS), Work::Waiting, &tenants, Duration::from_secs(3));
        let total: Duration = outcomes.iter().map(|outcome| outcome.thread_time).sum();
        let shares =
            [0, 1, 2].map(|index| 100.0 * outcomes[index].thread_time.div_duration_f64(total));
        let due = weights.map(|it| 100.0 * f64::from(it) / f64::from(weights.iter().sum::<u16>()));
        let off =
            shares.iter().zip(due).map(|(share, due)| (share - due).abs()).fold(0.0, f64::max);
        let [short, middle, long] = shares;
        println!("| {weights:?} | {short:.1}% | {middle:.1}% | {long:.1}% | {off:.1} |");
        off <= MOST_POINTS_OFF
    };
    [[1, 1, 1], [1, 2, 3], [6, 3, 1]].map(row).iter().all(|&is_met| is_met)
}
