//! Runs every feature at once on far more threads than cores, through resizing, pauses, panics,
//! cancellation, reloads, scrapes and a log that stalls. Needs Linux.
//!
//! `cargo bench -p crewpool-benches --bench soak` lasts 20 minutes; add `-- 1m` for a short run. It
//! fails if a task is lost or ends twice, a call hangs or wrongly says that it would deadlock, a
//! scraped counter differs from its own tally, a feature was not reached, or memory, threads or file
//! descriptors have grown since the warm-up.

mod audit;
mod coverage;
#[path = "../scale/footprint.rs"]
mod footprint;
#[path = "../../tests/support/heap.rs"]
mod heap;
mod ledger;
mod loads;
mod log;
mod meddler;
#[path = "../../tests/support/scrape.rs"]
mod scrape;
mod tally;

use std::process::{self, ExitCode};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{panic, thread};

use clap::Parser;
use crewpool::MetricsEndpoint;
use fastrand::Rng;
use humantime_serde::re::humantime;

use coverage::Coverage;
use footprint::Footprint;
use ledger::End;
use loads::{Context, HAS_GROUPS, Load, state};
use meddler::{Meddler, POOLS};
use scrape::Scrape;

/// A task, handle or thread that takes longer than this is lost or hung.
const PATIENCE: Duration = Duration::from_secs(60);
/// The log stalls for this long at least, and then works for twice as long.
const STALL: Duration = Duration::from_secs(3);
/// Long enough for a pool to forget its groups and give back its buffers.
const REST: Duration = Duration::from_secs(12);
const HEAP_SLACK: isize = 256 << 10;
const RESIDENT_SLACK: isize = 32 << 20;

#[derive(Parser)]
struct Arguments {
    /// How long the load lasts, such as 1m or 2h
    #[arg(default_value = "20m", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// Repeats an earlier run's random choices, though not its timing
    #[arg(long)]
    seed: Option<u64>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

struct Soak {
    endpoint: MetricsEndpoint,
    meddler: Meddler,
    loads: Vec<Load>,
    coverage: Coverage,
    scrapes: u64,
    stalls: u64,
}

impl Soak {
    /// Scrapes while the others work, and returns once every task has ended.
    fn load(&mut self, duration: Duration) {
        let began = Instant::now();
        let (end, subscriber) = (began + duration, &log::with_spans());
        let contexts = Vec::from_iter(self.loads.iter().map(|load| (load.name, load.context)));
        thread::scope(|scope| {
            let mut threads = vec![scope.spawn(|| self.meddler.meddle_until(end))];
            for load in &mut self.loads {
                threads.push(scope.spawn(move || load.work_until(end, subscriber)));
            }
            let stalls = &mut self.stalls;
            threads.push(scope.spawn(|| *stalls += stall_the_log_until(end, &contexts)));
            let (mut earlier, mut status_due) = (Scrape::of(&self.endpoint), duration / 10);
            while !threads.iter().all(|thread| thread.is_finished()) {
                assert!(Instant::now() < end + 2 * PATIENCE, "a call hangs: {}", busy(&earlier));
                // The gap is long enough for a pool to forget its groups, and stop sharing.
                HAS_GROUPS.store(began.elapsed().as_secs() % 45 < 30, Relaxed);
                thread::sleep(Duration::from_millis(200));
                let later = Scrape::of(&self.endpoint);
                audit::assert_no_counter_fell(&earlier, &later);
                self.coverage.note(&later);
                if began.elapsed() > status_due {
                    let completed = later.sum("executor_completed_tasks_total", &[]);
                    println!(
                        "{:.0?}: {completed} completed; {}",
                        began.elapsed(),
                        Footprint::now()
                    );
                    status_due += (duration / 10).max(Duration::from_secs(5));
                }
                (earlier, self.scrapes) = (later, self.scrapes + 1);
            }
        });
        self.meddler.rest();
        thread::sleep(REST);
    }
}

/// A stall ends only when every load has finished a round during it. So this also finds a hang.
/// Returns how many ended so.
fn stall_the_log_until(end: Instant, loads: &[(&str, &Context)]) -> u64 {
    let mut stalls = 0;
    let rounds = |context: &Context| context.tally.rounds.load(Relaxed);
    while Instant::now() < end {
        let (stall, began) = (log::stall(), Instant::now());
        let before = Vec::from_iter(loads.iter().map(|(_, context)| rounds(context)));
        thread::sleep(STALL);
        for ((name, context), before) in loads.iter().zip(before) {
            while rounds(context) == before && Instant::now() < end {
                let pool = &context.pool;
                assert!(began.elapsed() < PATIENCE, "{name} hangs in {pool:?}: {:?}", pool.stats());
                thread::sleep(Duration::from_millis(50));
            }
        }
        stalls += u64::from(Instant::now() < end);
        drop(stall);
        thread::sleep(end.saturating_duration_since(Instant::now()).min(2 * STALL));
    }
    stalls
}

/// The gauges that count threads and tasks, and are not zero.
fn busy(scrape: &Scrape) -> String {
    let counts = |series: &str| ["_threads{", "_tasks{"].iter().any(|end| series.contains(end));
    let busy = scrape.0.iter().filter(|&(series, &value)| counts(series) && value > 0.0);
    format!("{:#?}", Vec::from_iter(busy))
}

fn main() -> ExitCode {
    let Arguments { duration, seed, .. } = Arguments::parse();
    let seed = seed.unwrap_or_else(|| fastrand::u64(..));
    println!("Soaking for {} with --seed {seed}", humantime::format_duration(duration));
    // A pool would catch a check that fails inside a task.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |failure| {
        report(failure);
        // `exit` would wait for the pools to drain.
        process::abort();
    }));
    // The other checks for a hang call into the pools, so they could hang too.
    thread::spawn(move || {
        thread::sleep(duration + 8 * PATIENCE);
        panic!("the soak has not ended");
    });
    log::install();

    let (mut random, folder) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
    let endpoint = scrape::start_endpoint();
    let meddler = Meddler::new(folder.path().join("pools.toml"), random.fork());
    let loads = loads::all(&meddler.pools, &mut random);
    let coverage = Coverage::default();
    let mut soak = Soak { loads, endpoint, meddler, coverage, scrapes: 0, stalls: 0 };
    let unused = Footprint::now();

    println!("\nWarming up");
    soak.load(duration / 10);
    let warm = Footprint::when(|now| now.threads <= unused.threads);
    let warm = Footprint { threads: unused.threads, descriptors: unused.descriptors, ..warm };
    println!("\nSoaking");
    soak.load(duration - duration / 10);
    let is_level = |now: &Footprint| now.is_level_with(&warm, HEAP_SLACK, RESIDENT_SLACK);
    let last = Footprint::when(is_level);

    let Soak { endpoint, meddler, loads, mut coverage, scrapes, stalls } = soak;
    let scrape = Scrape::of(&endpoint);
    loads.iter().for_each(Load::close);
    coverage.note(&scrape);
    let agreed = POOLS.map(|pool| audit::agrees(pool, &scrape, &loads, &meddler));
    println!("\n* A submitter can only bound this count. The rest must equal its tally.");
    let is_covered = coverage.is_whole(stalls);
    let ledgers = || loads.iter().map(|load| &load.ledger);
    let submitted: u64 = ledgers().map(|ledger| ledger.issued).sum();
    let completed: u64 = ledgers().map(|ledger| ledger.ended(End::OnWorker)).sum();
    let rate = completed as f64 / duration.as_secs_f64();
    println!("\n{submitted} tasks each ended once; workers ran {completed}, or {rate:.0} a second");
    println!(
        "{scrapes} scrapes\nAt rest after the warm-up: {warm}\nAt rest at the end:        {last}"
    );

    let checks = [
        (!agreed.contains(&false), "a scraped counter differs from the tally"),
        (is_covered, "a feature was not reached; a run of under a minute may be too short"),
        (is_level(&last), "memory, threads or descriptors have grown"),
        (state::alive() == 0, "a worker's state was not dropped"),
    ];
    let failures = Vec::from_iter(checks.iter().filter(|(holds, _)| !holds));
    failures.iter().for_each(|(_, failure)| println!("FAILED: {failure}"));
    if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
