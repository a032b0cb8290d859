//! Resizes, pauses and reloads the pools at random.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crewpool::RejectionPolicy::*;
use crewpool::{PoolConfig, Pools};
use fastrand::Rng;

/// Each pool and its queue's sizes. One is there for volume, and the other is often full.
pub const POOLS: [(&str, RangeInclusive<usize>); 2] = [("bulk", 2048..=65_536), ("tight", 0..=48)];
const MOST_THREADS: usize = 96;

pub struct Meddler {
    pub pools: Pools,
    pub reloads: u64,
    pub failed_reloads: u64,
    file: PathBuf,
    random: Rng,
}

fn shuffle(config: &mut PoolConfig, capacities: RangeInclusive<usize>, mut random: Rng) {
    config.max_threads = random.usize(1..=MOST_THREADS);
    config.core_threads = random.usize(..=config.max_threads);
    let policy = random.choice([Abort, CallerRuns, Discard, DiscardOldest, Block]).unwrap();
    config.rejection_policy = policy;
    config.queue_capacity =
        random.usize(capacities).max(usize::from(policy == DiscardOldest)).into();
    config.keep_alive = Duration::from_millis(random.u64(1..100));
    (config.eager_growth, config.allow_core_timeout) = (random.bool(), random.bool());
}

fn random_file(random: &mut Rng) -> String {
    let table = |(name, capacities)| {
        let mut config = PoolConfig::default();
        shuffle(&mut config, capacities, random.fork());
        format!("[pools.{name}]\n{}\n", toml::to_string(&config).unwrap())
    };
    POOLS.map(table).concat()
}

impl Meddler {
    pub fn new(file: PathBuf, mut random: Rng) -> Self {
        fs::write(&file, random_file(&mut random)).unwrap();
        let pools = Pools::from_file(&file).unwrap();
        Self { pools, reloads: 0, failed_reloads: 0, file, random }
    }

    pub fn meddle_until(&mut self, end: Instant) {
        while Instant::now() < end {
            let (name, capacities) = self.random.choice(POOLS).unwrap();
            let (pool, fixed) = (self.pools.get(name).unwrap(), self.random.fork());
            match self.random.u8(..20) {
                0 => self.reload(false),
                1..4 => self.reload(true),
                4..6 => {
                    pool.pause();
                    thread::sleep(Duration::from_millis(self.random.u64(..5)));
                    pool.resume();
                }
                _ => {
                    let edit = |config: &mut _| shuffle(config, capacities.clone(), fixed.clone());
                    pool.reconfigure(edit).unwrap();
                }
            }
            thread::sleep(Duration::from_millis(self.random.u64(..100)));
        }
    }

    fn reload(&mut self, is_valid: bool) {
        let typo = if is_valid { "" } else { "max_thread = 4" };
        fs::write(&self.file, random_file(&mut self.random) + typo).unwrap();
        let outcome = self.pools.reload();
        assert_eq!(outcome.is_ok(), is_valid, "{outcome:?}");
        *(if is_valid { &mut self.reloads } else { &mut self.failed_reloads }) += 1;
    }

    /// Lets every worker retire, and leaves the pools open so that what they hold still counts.
    pub fn rest(&self) {
        for pool in self.pools.all() {
            pool.reconfigure(|config| config.allow_core_timeout = true).unwrap();
        }
    }
}
