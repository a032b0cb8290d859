//! The same trials as a service would meet them: settings come from a file, and the log is stalled.

use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{fs, thread};

use crewpool::{PoolConfig, Pools};

use super::{for_each_seed, run_trial};
use crate::own_process::own_process;

static IS_STALLED: AtomicBool = AtomicBool::new(false);

struct FullPipe;

impl Write for FullPipe {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        IS_STALLED.store(true, SeqCst);
        loop {
            thread::park();
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn the_guarantees_hold_through_reloads_with_a_stalled_log() {
    own_process(|| {
        tracing_subscriber::fmt().with_writer(|| FullPipe).init();
        let folder = tempfile::tempdir().unwrap();
        let reloads = for_each_seed(20, |seed| {
            let file = &folder.path().join(format!("{seed}.toml"));
            let write = |config: &PoolConfig| {
                fs::write(file, format!("[pools.mixed]\n{}", toml::to_string(config).unwrap()))
                    .unwrap()
            };
            let trial = run_trial(seed, |config, states| {
                write(&config);
                let pools = Pools::builder().file(file).hooks(|_, pool| pool.on_failure(|_| ()));
                let pools = match states {
                    Some(states) => pools.worker_state("mixed", states.factory()),
                    None => pools,
                };
                let pools = pools.build().unwrap();
                (pools.get("mixed").unwrap(), move |config| {
                    write(&config);
                    pools.reload().unwrap()
                })
            });
            trial.pool.stats().reloads_applied
        });
        assert!(reloads.iter().sum::<u64>() > 0);
        assert!(IS_STALLED.load(SeqCst));
    });
}
