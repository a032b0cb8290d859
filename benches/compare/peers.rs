//! crewpool and its peers behind one face. Each has a fixed number of threads.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use crewpool::{TaskHandle, ThreadPoolExecutor};
use executors::parker::DynParker;
use executors::{Executor, crossbeam_channel_pool, crossbeam_workstealing_pool};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

use crate::load::Tally;
use crate::options::{OPTIONS, find};
use crate::table::{Contestant, contestant};

pub enum Pool {
    Crewpool(ThreadPoolExecutor),
    Channel(crossbeam_channel_pool::ThreadPool),
    Stealing(crossbeam_workstealing_pool::ThreadPool<DynParker>),
    Rusty(rusty_pool::ThreadPool),
    Threadpool(threadpool::ThreadPool),
    Rayon(rayon::ThreadPool),
    Tokio(Runtime),
    Blocking,
}

/// A pool's own handle, or a one-shot channel where it has none.
pub enum Handle<T: Send> {
    Crewpool(TaskHandle<T>),
    Rusty(rusty_pool::JoinHandle<T>),
    Tokio(tokio::task::JoinHandle<T>),
    Blocking(blocking::Task<T>),
    Channel(oneshot::Receiver<T>),
}

/// Its queue holds any burst here.
pub fn crewpool(threads: usize) -> ThreadPoolExecutor {
    ThreadPoolExecutor::builder("bench")
        .core_threads(threads)
        .queue_capacity(10_000_000)
        .build()
        .unwrap()
}

pub fn tokio(threads: usize, sharded: bool) -> Runtime {
    tokio_with(&mut tokio::runtime::Builder::new_current_thread(), threads, sharded)
}

pub fn tokio_with(builder: &mut tokio::runtime::Builder, threads: usize, sharded: bool) -> Runtime {
    temp_env::with_var("TOKIO_UNSTABLE_SHARDED_BLOCKING_QUEUE", sharded.then_some("1"), || {
        builder
            .max_blocking_threads(threads)
            .thread_keep_alive(Duration::from_secs(3600))
            .build()
            .unwrap()
    })
}

pub fn rayon(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

fn stealing(threads: usize) -> Pool {
    Pool::Stealing(crossbeam_workstealing_pool::pool_with_auto_parker(threads))
}

/// How long an idle thread of the `blocking` crate stays. It has no setting for this.
const BLOCKING_KEEP_ALIVE: Duration = Duration::from_millis(500);

/// The crate has one pool for the whole process, so only the latest of these is valid.
fn blocking(threads: usize) -> Pool {
    static LAST_SIZE: AtomicUsize = AtomicUsize::new(0);
    blocking::set_max_blocking_threads(threads.try_into().unwrap());
    if LAST_SIZE.swap(threads, Relaxed) > threads {
        // Threads above the limit leave only when idle.
        thread::sleep(BLOCKING_KEEP_ALIVE * 3 / 2);
    }
    Pool::Blocking
}

type Builder = fn(usize) -> Pool;

const PEERS: [(&str, Builder); 8] = [
    ("executors", |threads| Pool::Channel(crossbeam_channel_pool::ThreadPool::new(threads))),
    ("executors-stealing", stealing),
    ("rusty_pool", |threads| {
        Pool::Rusty(rusty_pool::ThreadPool::new(threads, threads, Duration::from_secs(3600)))
    }),
    ("threadpool", |threads| Pool::Threadpool(threadpool::ThreadPool::new(threads))),
    ("rayon", |threads| Pool::Rayon(rayon(threads))),
    ("tokio", |threads| Pool::Tokio(tokio(threads, false))),
    ("tokio-sharded", |threads| Pool::Tokio(tokio(threads, true))),
    ("blocking", blocking),
];

/// The peers that `--peers` names, or all of them.
pub fn others(threads: usize) -> Vec<(&'static str, Pool)> {
    let peer = |wanted: &String| *find("peer", wanted, &PEERS, |(name, _)| name);
    let wanted = Vec::from_iter(OPTIONS.peers.iter().map(peer));
    let peers = if wanted.is_empty() { &PEERS[..] } else { &wanted };
    peers.iter().map(|(name, build)| (*name, build(threads))).collect()
}

pub fn all(threads: usize) -> Vec<(&'static str, Pool)> {
    [("crewpool", Pool::Crewpool(crewpool(threads)))].into_iter().chain(others(threads)).collect()
}

/// Every pool as a contestant in the same kind of round.
pub fn each<'a, Figure>(
    threads: usize,
    round: impl Fn(&Pool, &'static Tally) -> Figure + Copy + 'a,
) -> Vec<Contestant<'a, Figure>> {
    let enter = |(name, mut pool)| {
        let (mut tally, mut last_used) = (Tally::new(), Instant::now());
        contestant(name, move || {
            // The other pools keep their threads between turns, so this one is not timed starting its own.
            if matches!(pool, Pool::Blocking) && last_used.elapsed() > BLOCKING_KEEP_ALIVE * 4 / 5 {
                tally = Tally::new();
                round(&pool, tally);
            }
            let figure = round(&pool, tally);
            last_used = Instant::now();
            // With this many threads, it would keep every core busy for seconds after its round.
            if threads > 64 && matches!(pool, Pool::Stealing(_)) {
                (pool, tally) = (stealing(threads), Tally::new());
            }
            figure
        })
    };
    all(threads).into_iter().map(enter).collect()
}

impl Pool {
    #[inline(always)]
    pub fn execute(&self, task: impl FnOnce() + Send + 'static) {
        match self {
            Self::Crewpool(pool) => pool.execute(task).unwrap(),
            Self::Channel(pool) => pool.execute(task),
            Self::Stealing(pool) => pool.execute(task),
            Self::Rusty(pool) => pool.execute(task),
            Self::Threadpool(pool) => pool.execute(task),
            Self::Rayon(pool) => pool.spawn(task),
            Self::Tokio(runtime) => drop(runtime.spawn_blocking(task)),
            Self::Blocking => blocking::unblock(task).detach(),
        }
    }

    #[inline(always)]
    pub fn submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Handle<T> {
        match self {
            Self::Crewpool(pool) => Handle::Crewpool(pool.submit(task).unwrap()),
            Self::Rusty(pool) => Handle::Rusty(pool.evaluate(task)),
            Self::Tokio(runtime) => Handle::Tokio(runtime.spawn_blocking(task)),
            Self::Blocking => Handle::Blocking(blocking::unblock(task)),
            _ => {
                let (sender, receiver) = oneshot::channel();
                self.execute(move || drop(sender.send(task())));
                Handle::Channel(receiver)
            }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        match self {
            Self::Channel(pool) => pool.shutdown_borrowed().unwrap(),
            Self::Stealing(pool) => pool.shutdown_borrowed().unwrap(),
            _ => {}
        }
    }
}

impl<T: Send> Handle<T> {
    pub fn join(self) -> T {
        match self {
            Self::Crewpool(handle) => handle.join().unwrap(),
            Self::Rusty(handle) => handle.await_complete(),
            other => futures_lite::future::block_on(other.wait()),
        }
    }

    pub async fn wait(self) -> T {
        match self {
            Self::Crewpool(handle) => handle.await.unwrap(),
            Self::Rusty(handle) => handle.receiver.await.unwrap(),
            Self::Tokio(handle) => handle.await.unwrap(),
            Self::Blocking(task) => task.await,
            Self::Channel(receiver) => receiver.await.unwrap(),
        }
    }
}
