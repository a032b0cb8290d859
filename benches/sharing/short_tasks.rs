//! One tenant's short tasks beside another's, which are a hundred times longer.

use std::thread::available_parallelism;
use std::time::Duration;

use crate::pools::Pool;
use crate::trial::{Tenant, Work, offer};

const SHORT: Duration = Duration::from_millis(1);
const LONG: Duration = Duration::from_millis(100);
/// How many threads the short tasks keep busy.
const SHORT_LOAD: f64 = 0.1;
const SIZES: [usize; 9] = [2, 4, 8, 16, 32, 64, 128, 256, 512];

struct Table {
    work: Work,
    tenants: [Tenant; 2],
    lasts: Duration,
}

struct Row {
    p99: Duration,
    refused: usize,
    long_done: usize,
}

impl Table {
    fn new(title: &str, work: Work, long_load: f64, seconds: u64) -> Self {
        println!(
            "\n### {title}\n\n| Pool | Short, p50 | Short, p99 | Short, refused | Long, done a second |\n\
             |---|--:|--:|--:|--:|"
        );
        let tenant = |task, load| Tenant { task, load, weight: 1 };
        let tenants = [tenant(SHORT, SHORT_LOAD), tenant(LONG, long_load)];
        Self { work, tenants, lasts: Duration::from_secs(seconds) }
    }

    fn row(&self, name: &str, pool: Pool) -> Row {
        let outcomes = offer(pool, self.work, &self.tenants, self.lasts);
        let (short, long) = (&outcomes[0], &outcomes[1]);
        let (p50, p99) = (short.latency(50), short.latency(99));
        let rate = long.done as f64 / self.lasts.as_secs_f64();
        println!("| {name} | {p50:.1?} | {p99:.1?} | {} | {rate:.1} |", short.refused);
        Row { p99, refused: short.refused, long_done: long.done }
    }

    /// The lowest p99 and the most long tasks that any size gives.
    fn best_in_order(&self) -> (Duration, usize) {
        let row = |size| self.row(&format!("first in, first out, {size}"), Pool::in_order(size));
        let rows = SIZES.map(row);
        let p99 = rows.iter().map(|row| row.p99).min().unwrap();
        (p99, rows.iter().map(|row| row.long_done).max().unwrap())
    }

    fn meets_flood_target(&self, threads: usize) -> bool {
        let best = self.best_in_order();
        self.row(&format!("tokio, a semaphore a tenant, {threads}"), Pool::semaphores(threads));
        let fixed =
            self.row(&format!("groups, {threads}"), Pool::grouped(threads)).beats(best, 100.0);
        // It starts from the number of cores, and the trial includes its search.
        self.row("groups, auto_size", Pool::self_sizing()).beats(best, 100.0);
        fixed
    }
}

impl Row {
    fn beats(&self, (p99, long_done): (Duration, usize), by: f64) -> bool {
        let (lower, kept) =
            (p99.div_duration_f64(self.p99), self.long_done as f64 / long_done as f64);
        println!("| against the best size | | {lower:.1}x lower | | {:.1}% |", 100.0 * kept);
        lower >= by && kept >= 0.9 && self.refused == 0
    }
}

fn cores() -> usize {
    available_parallelism().unwrap().get()
}

pub fn beside_waiting_flood() -> bool {
    let title = "Waiting: twice what 512 threads can do";
    Table::new(title, Work::Waiting, 1024.0, 4).meets_flood_target(512)
}

pub fn beside_computing_flood() -> bool {
    let title = "Computing: twenty times what the cores can do";
    Table::new(title, Work::Computing, 20.0 * cores() as f64, 5).meets_flood_target(cores() + 1)
}

pub fn at_high_load() -> bool {
    let title = "Computing: 85% of what the cores can do";
    let table = Table::new(title, Work::Computing, 0.85 * cores() as f64 - SHORT_LOAD, 6);
    let best = table.best_in_order();
    table.row("tokio, a semaphore a tenant", Pool::semaphores(cores() + 1));
    table.row("groups, auto_size", Pool::self_sizing()).beats(best, 2.0)
}
