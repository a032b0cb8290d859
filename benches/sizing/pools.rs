//! The contestants. None of their queues has a limit.

use std::cell::Cell;
use std::time::Duration;

use crewpool::{Stats, ThreadPoolExecutor};

pub enum Pool {
    Crewpool {
        pool: ThreadPoolExecutor,
        expires_tasks: bool,
    },
    /// Two pools with `auto_size`, which are given tasks in turn.
    Pair(Box<[Pool; 2]>, Cell<bool>),
    Tokio(tokio::runtime::Runtime),
    Rayon(rayon::ThreadPool),
}

impl Pool {
    /// The peers have their default sizes: 512 threads for tokio, and one a core for rayon.
    pub fn new(name: &str) -> Self {
        let builder = ThreadPoolExecutor::builder("sizing").unbounded_queue();
        let builder = match name {
            "tokio" => {
                return Self::Tokio(tokio::runtime::Builder::new_current_thread().build().unwrap());
            }
            "rayon" => return Self::Rayon(rayon::ThreadPoolBuilder::new().build().unwrap()),
            "auto-pair" => {
                return Self::Pair(Box::new(["auto"; 2].map(Self::new)), Cell::default());
            }
            "auto" | "auto-expiring" => builder.auto_size(true),
            size => {
                let size = size.parse().unwrap_or_else(|_| panic!("no pool {name:?}; see --help"));
                builder.max_threads(size).prestart(true)
            }
        };
        Self::Crewpool { pool: builder.build().unwrap(), expires_tasks: name == "auto-expiring" }
    }

    /// The task checks `start_within` itself too, so that no pool depends on having deadlines.
    pub fn execute(&self, start_within: Duration, task: impl FnOnce() + Send + 'static) {
        match self {
            Self::Crewpool { pool, expires_tasks: true } => {
                pool.task().start_deadline(start_within).execute(task).unwrap();
            }
            Self::Crewpool { pool, .. } => pool.execute(task).unwrap(),
            Self::Pair(pools, turn) => {
                pools[usize::from(turn.replace(!turn.get()))].execute(start_within, task);
            }
            Self::Tokio(runtime) => drop(runtime.spawn_blocking(task)),
            Self::Rayon(pool) => pool.spawn(task),
        }
    }

    /// `None` unless the pool sizes itself. Of a pair, those of the first.
    pub fn sizing(&self) -> Option<Stats> {
        match self {
            Self::Crewpool { pool, .. } => pool.config().auto_size.then(|| pool.stats()),
            Self::Pair(pools, _) => pools[0].sizing(),
            Self::Tokio(_) | Self::Rayon(_) => None,
        }
    }
}
