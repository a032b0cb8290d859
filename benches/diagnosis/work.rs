//! Ways to spend time, and to offer tasks that do.

use std::cell::RefCell;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crewpool::ThreadPoolExecutor;
use fastrand::Rng;
use rustix::time::{ClockId, clock_gettime};

/// Times are in seconds.
pub fn sleep(time: f64) {
    thread::sleep(Duration::from_secs_f64(time));
}

pub fn cpu_time() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

pub fn compute(time: f64) {
    let until = cpu_time() + time;
    while cpu_time() < until {}
}

/// Asks a server on loopback for an answer after `time`.
pub fn call_server(time: f64) {
    static SERVER: LazyLock<SocketAddr> = LazyLock::new(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        thread::spawn(move || {
            for mut client in listener.incoming().map(Result::unwrap) {
                let mut time = [0; 8];
                thread::spawn(move || {
                    while client.read_exact(&mut time).is_ok() {
                        sleep(f64::from_ne_bytes(time));
                        let _ = client.write_all(&[0]);
                    }
                });
            }
        });
        address
    });
    thread_local! {
        static CONNECTION: RefCell<TcpStream> = TcpStream::connect(*SERVER).unwrap().into();
    }
    CONNECTION.with_borrow_mut(|server| {
        server.write_all(&time.to_ne_bytes()).unwrap();
        server.read_exact(&mut [0]).unwrap();
    });
}

pub fn exponential(random: &mut Rng, mean: f64) -> f64 {
    -mean * (1.0 - random.f64()).ln()
}

/// A pool that is offered tasks at random moments, until this is dropped.
pub struct Offered {
    pub pool: ThreadPoolExecutor,
    _stop: mpsc::Sender<()>,
}

impl Offered {
    pub fn new<F: FnOnce() + Send + 'static>(
        pool: ThreadPoolExecutor,
        per_second: f64,
        mut task: impl FnMut(&mut Rng) -> (&'static str, F) + Send + 'static,
    ) -> Self {
        let (own, mut random) = (pool.clone(), Rng::with_seed(fastrand::u64(..)));
        let ((_stop, stopped), mut due) = (mpsc::channel(), Instant::now());
        thread::spawn(move || {
            let wait = |due: Instant| due.saturating_duration_since(Instant::now());
            while stopped.recv_timeout(wait(due)) == Err(RecvTimeoutError::Timeout) {
                let (name, task) = task(&mut random);
                let _ = own.task().name(name).execute(task);
                due += Duration::from_secs_f64(exponential(&mut random, 1.0 / per_second));
            }
        });
        Self { pool, _stop }
    }
}

impl Drop for Offered {
    fn drop(&mut self) {
        self.pool.shutdown_now();
    }
}
