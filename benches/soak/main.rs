//! Runs tasks on far more threads than cores, through resizing, pauses, panics, cancellation, reloads
//! and scrapes. Needs Linux.
//!
//! `cargo bench -p crewpool-benches --bench soak` lasts 20 minutes; add `-- 30s` for a short run. It
//! fails if a task is lost or ends twice, a handle hangs, a scraped counter differs from its own
//! tally, or memory, threads or file descriptors have grown since the warm-up.

mod audit;
#[path = "../scale/footprint.rs"]
mod footprint;
#[path = "../../tests/support/heap.rs"]
mod heap;
mod ledger;
mod meddler;
mod producer;
#[path = "../../tests/support/scrape.rs"]
mod scrape;

use std::process::{self, ExitCode};
use std::time::{Duration, Instant};
use std::{panic, thread};

use clap::Parser;
use crewpool::MetricsEndpoint;
use fastrand::Rng;
use humantime_serde::re::humantime;

use footprint::Footprint;
use ledger::End;
use meddler::{Meddler, POOLS};
use producer::Producer;
use scrape::Scrape;

/// A task, handle or thread that takes longer than this is lost or hung.
const PATIENCE: Duration = Duration::from_secs(60);
const HEAP_SLACK: isize = 256 << 10;
const RESIDENT_SLACK: isize = 32 << 20;

#[derive(Parser)]
struct Arguments {
    /// How long the load lasts, such as 30s or 2h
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
    producers: Vec<Producer>,
    scrapes: u64,
}

impl Soak {
    /// Scrapes while the others work, and returns once every task has ended.
    fn load(&mut self, duration: Duration) {
        let (began, pools) = (Instant::now(), self.meddler.pools.all());
        let end = began + duration;
        thread::scope(|scope| {
            let mut threads = vec![scope.spawn(|| self.meddler.meddle_until(end))];
            for producer in &mut self.producers {
                threads.push(scope.spawn(move || producer.produce_until(end)));
            }
            let (mut earlier, mut status_due) = (Scrape::of(&self.endpoint), duration / 10);
            while !threads.iter().all(|thread| thread.is_finished()) {
                assert!(Instant::now() < end + 2 * PATIENCE, "a call into {pools:?} hangs");
                thread::sleep(Duration::from_millis(200));
                let later = Scrape::of(&self.endpoint);
                audit::assert_no_counter_fell(&earlier, &later);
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
    }
}

fn main() -> ExitCode {
    let Arguments { duration, seed, .. } = Arguments::parse();
    let seed = seed.unwrap_or_else(|| fastrand::u64(..));
    println!("Soaking for {} with --seed {seed}", humantime::format_duration(duration));
    // A pool would catch a check that fails inside a task.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |failure| {
        report(failure);
        process::exit(1);
    }));

    let (mut random, folder) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
    let endpoint = scrape::start_endpoint();
    let meddler = Meddler::new(folder.path().join("pools.toml"), random.fork());
    let producers =
        [("bulk", 100), ("tight", 1)].repeat(4).into_iter().map(|(pool, varied_every)| {
            Producer::new(meddler.pools.get(pool).unwrap(), varied_every, random.fork())
        });
    let mut soak = Soak { producers: producers.collect(), endpoint, meddler, scrapes: 0 };
    let unused = Footprint::now();

    println!("\nWarming up");
    soak.load(duration / 10);
    let warm = Footprint::when(|now| now.threads <= unused.threads);
    let warm = Footprint { threads: unused.threads, descriptors: unused.descriptors, ..warm };
    println!("\nSoaking");
    soak.load(duration - duration / 10);
    let is_level = |now: &Footprint| now.is_level_with(&warm, HEAP_SLACK, RESIDENT_SLACK);
    let last = Footprint::when(is_level);

    let Soak { endpoint, meddler, producers, scrapes } = soak;
    let scrape = Scrape::of(&endpoint);
    let agreed = POOLS.map(|(pool, _)| audit::agrees(pool, &scrape, &producers, &meddler));
    let ledgers = || producers.iter().map(|producer| &producer.ledger);
    let submitted: u64 = ledgers().map(|ledger| ledger.issued).sum();
    let completed: u64 = ledgers().map(|ledger| ledger.ended(End::OnWorker)).sum();
    let rate = completed as f64 / duration.as_secs_f64();
    println!("\n{submitted} tasks each ended once; workers ran {completed}, or {rate:.0} a second");
    println!(
        "{scrapes} scrapes\nAt rest after the warm-up: {warm}\nAt rest at the end:        {last}"
    );

    let failure = match (agreed.contains(&false), is_level(&last)) {
        (true, _) => "a scraped counter differs from the tally",
        (_, false) => "memory, threads or descriptors have grown",
        _ => return ExitCode::SUCCESS,
    };
    println!("FAILED: {failure}");
    ExitCode::FAILURE
}
