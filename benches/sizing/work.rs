//! What a task does, and what it shares with the others of its phase.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::computing::compute;

/// Times are means, in milliseconds.
pub enum Step {
    Compute(f64),
    Wait(f64),
    /// Sleeps while it holds the phase's one mutex.
    Lock(f64),
    /// Calls a server on loopback, which serves `places` requests at a time.
    Call {
        millis: f64,
        places: usize,
    },
    /// Takes the step in this share of the tasks.
    Sometimes(f64, &'static Step),
}

impl Step {
    pub fn millis(&self) -> f64 {
        match *self {
            Self::Compute(millis)
            | Self::Wait(millis)
            | Self::Lock(millis)
            | Self::Call { millis, .. } => millis,
            Self::Sometimes(_, step) => step.millis(),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Spread {
    None,
    Exponential,
    /// Pareto with a shape of 1.5, cut off at 70 times the mean.
    HeavyTail,
}

impl Spread {
    pub fn draw(self, mean: f64, random: &mut fastrand::Rng) -> f64 {
        let uniform = 1.0 - random.f64();
        mean * match self {
            Self::None => 1.0,
            Self::Exponential => -uniform.ln(),
            Self::HeavyTail => uniform.powf(-1.0 / 1.5).min(200.0) / 2.86,
        }
    }
}

pub fn cores() -> usize {
    thread::available_parallelism().unwrap().get()
}

fn sleep(millis: f64) {
    thread::sleep(Duration::from_secs_f64(millis / 1e3));
}

pub struct Shared {
    lock: Mutex<()>,
    server: Option<SocketAddr>,
    /// The whole run is over, so a pile of late tasks need not be worked off.
    is_over: Arc<AtomicBool>,
}

impl Shared {
    pub fn new(steps: &[Step], is_over: &Arc<AtomicBool>) -> Self {
        let server = steps.iter().find_map(|step| match step {
            Step::Call { places, .. } => Some(start_server(*places, is_over)),
            _ => None,
        });
        Self { lock: Mutex::new(()), server, is_over: is_over.clone() }
    }

    pub fn take(&self, step: &Step, spread: Spread, random: &mut fastrand::Rng) {
        let millis = spread.draw(step.millis(), random);
        match *step {
            Step::Compute(_) => compute((millis * 1e6) as u64),
            Step::Wait(_) => sleep(millis),
            Step::Lock(_) => {
                let _held = self.lock.lock().unwrap();
                (!self.is_over.load(Relaxed)).then(|| sleep(millis));
            }
            Step::Call { .. } => {
                let mut server = TcpStream::connect(self.server.unwrap()).unwrap();
                server.write_all(&millis.to_le_bytes()).unwrap();
                server.read_to_end(&mut Vec::new()).unwrap();
            }
            Step::Sometimes(share, step) if random.f64() < share => self.take(step, spread, random),
            Step::Sometimes(..) => {}
        }
    }
}

/// A request says how long it takes, and the answer is that the connection closes.
fn start_server(places: usize, is_over: &Arc<AtomicBool>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (line, callers)) =
        (listener.local_addr().unwrap(), crossbeam_channel::unbounded::<TcpStream>());
    thread::spawn(move || {
        listener.incoming().for_each(|caller| line.send(caller.unwrap()).unwrap())
    });
    for _ in 0..places {
        let (callers, is_over) = (callers.clone(), is_over.clone());
        thread::spawn(move || {
            for mut caller in callers {
                let mut request = [0; 8];
                caller.read_exact(&mut request).unwrap();
                (!is_over.load(Relaxed)).then(|| sleep(f64::from_le_bytes(request)));
            }
        });
    }
    address
}

/// 512 callers and their server need more descriptors than the usual 1,024.
pub fn allow_many_connections() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let current = Some(maximum.unwrap_or(u64::MAX).min(8_192));
    setrlimit(Resource::Nofile, Rlimit { current, maximum }).unwrap();
}

pub struct Neighbour(Child);

impl Neighbour {
    pub fn start() -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        Self(command.arg("--neighbour").stdin(Stdio::piped()).spawn().unwrap())
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        // This closes its input first.
        self.0.wait().unwrap();
    }
}

pub fn be_neighbour() -> ! {
    for _ in 0..cores().div_ceil(2) {
        thread::spawn(|| {
            loop {
                compute(1_000_000_000);
            }
        });
    }
    _ = std::io::stdin().read(&mut [0]);
    std::process::exit(0)
}
