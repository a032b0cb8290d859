//! Resizes, pauses and reloads the pools at random.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crewpool::RejectionPolicy::*;
use crewpool::{PoolConfig, Pools};
use fastrand::Rng;

use crate::loads::HAS_GROUPS;
use crate::loads::state::Connection;

/// Has a long queue and no groups, for volume.
pub const BULK: &str = "bulk";
/// Is often full.
pub const TIGHT: &str = "tight";
/// Has worker state. Only reloads change it, which leaves `auto_size` the time to act.
pub const STATEFUL: &str = "stateful";
/// Has so few threads that all of them are often waiting on it.
pub const FEW: &str = "few";
pub const POOLS: [&str; 4] = [BULK, TIGHT, STATEFUL, FEW];
const MOST_THREADS: usize = 96;

pub struct Meddler {
    pub pools: Pools,
    pub reloads: u64,
    pub failed_reloads: u64,
    file: PathBuf,
    random: Rng,
}

fn shuffle(config: &mut PoolConfig, pool: &str, mut random: Rng) {
    let (most_threads, capacities) = match pool {
        BULK => (MOST_THREADS, 2048..=65_536),
        FEW => (3, 0..=4),
        _ => (if random.bool() { MOST_THREADS } else { 6 }, 0..=48),
    };
    config.max_threads = random.usize(1..=most_threads);
    config.core_threads = random.usize(..=config.max_threads);
    let policies: &[_] = match pool {
        STATEFUL => &[Abort, Discard, DiscardOldest, Block, Block],
        FEW => &[CallerRuns, Block, Block],
        _ => &[Abort, CallerRuns, Discard, DiscardOldest, Block],
    };
    let policy = *random.choice(policies).unwrap();
    config.rejection_policy = policy;
    config.queue_capacity =
        random.usize(capacities).max(usize::from(policy == DiscardOldest)).into();
    config.max_queued_per_key = random.bool().then(|| random.usize(..8));
    config.max_delayed_tasks = if random.u8(..8) == 0 { random.usize(..40) } else { 100_000 };
    config.auto_size = random.bool() && config.core_threads < config.max_threads;
    let may_share = pool != BULK && HAS_GROUPS.load(Relaxed);
    config.fair_sharing = may_share && random.u8(..3) == 0;
    config.max_running_per_group = (may_share && random.u8(..4) == 0).then(|| random.usize(1..4));
    config.keep_alive = Duration::from_millis(random.u64(1..100));
    (config.eager_growth, config.allow_core_timeout) = (random.bool(), random.bool());
}

fn random_file(random: &mut Rng) -> String {
    let table = |name| {
        let mut config = PoolConfig::default();
        shuffle(&mut config, name, random.fork());
        format!("[pools.{name}]\n{}\n", toml::to_string(&config).unwrap())
    };
    POOLS.map(table).concat()
}

impl Meddler {
    pub fn new(file: PathBuf, mut random: Rng) -> Self {
        fs::write(&file, random_file(&mut random)).unwrap();
        let pools = Pools::builder().file(&file).worker_state(STATEFUL, Connection::open);
        let pools = pools.build().unwrap();
        Self { pools, reloads: 0, failed_reloads: 0, file, random }
    }

    pub fn meddle_until(&mut self, end: Instant) {
        while Instant::now() < end {
            let name = self.random.choice(POOLS).unwrap();
            let (pool, fixed) = (self.pools.get(name).unwrap(), self.random.fork());
            match self.random.u8(..40) {
                0 => self.reload(false),
                1 => self.reload(true),
                2..6 => {
                    pool.pause();
                    thread::sleep(Duration::from_millis(self.random.u64(..5)));
                    pool.resume();
                }
                _ if name == STATEFUL => {}
                _ => pool.reconfigure(|config| shuffle(config, name, fixed.clone())).unwrap(),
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
