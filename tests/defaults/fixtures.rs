//! User code that blocks for as long as a test needs, and logs that a test can read.

use std::io::{self, Write};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use tracing_subscriber::fmt::format::FmtSpan;

use crate::support::{Log, eventually};

/// The limit of a wait that only something other than time may end.
pub const FOREVER: Duration = Duration::from_secs(3600);
/// Long enough for something that must not happen to have happened.
pub const A_WHILE: Duration = Duration::from_millis(300);

/// Blocks the threads that pass it while it is closed. Clones share it.
#[derive(Clone, Default)]
pub struct Gate(Arc<GateState>);

#[derive(Default)]
struct GateState {
    is_closed: Mutex<bool>,
    opened: Condvar,
    waiting: AtomicUsize,
}

impl Gate {
    pub fn closed() -> Self {
        let gate = Self::default();
        gate.close();
        gate
    }

    pub fn close(&self) {
        *self.0.is_closed.lock().unwrap() = true;
    }

    pub fn open(&self) {
        *self.0.is_closed.lock().unwrap() = false;
        self.0.opened.notify_all();
    }

    pub fn pass(&self) {
        let is_closed = self.0.is_closed.lock().unwrap();
        self.0.waiting.fetch_add(1, SeqCst);
        let _open = self.0.opened.wait_while(is_closed, |is_closed| *is_closed).unwrap();
        self.0.waiting.fetch_sub(1, SeqCst);
    }

    /// A task, hook or destructor that passes the gate.
    pub fn passing(&self) -> impl Fn() + Send + Sync + use<> {
        let gate = self.clone();
        move || gate.pass()
    }

    #[track_caller]
    pub fn until_waiting(&self, threads: usize) {
        eventually("threads wait at the gate", || self.0.waiting.load(SeqCst) >= threads);
    }
}

/// The output of the global `fmt` subscriber. Writes block while its gate is closed.
#[derive(Clone)]
pub struct LogPipe {
    pub gate: Gate,
    lines: Log<String>,
}

impl LogPipe {
    pub fn install() -> Self {
        Self::install_with(FmtSpan::NONE)
    }

    pub fn install_with(span_events: FmtSpan) -> Self {
        let pipe = Self { gate: Gate::default(), lines: Log::new() };
        let writer = pipe.clone();
        let log = tracing_subscriber::fmt().with_ansi(false).with_span_events(span_events);
        log.with_writer(move || writer.clone()).init();
        pipe
    }

    /// Returns the first line that has all of these parts, once there is one.
    #[track_caller]
    pub fn until_line(&self, parts: &[&str]) -> String {
        let has_parts = |line: &String| parts.iter().all(|part| line.contains(part));
        let find = || self.lines.entries().into_iter().find(has_parts);
        eventually(&format!("a log line with {parts:?}"), || find().is_some());
        find().unwrap()
    }
}

impl Write for LogPipe {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.gate.pass();
        self.lines.push(String::from_utf8_lossy(line).into_owned());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Where a program's pools report to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reports {
    /// A `fmt` subscriber, which writes to stdout.
    Log,
    /// There is no subscriber.
    Stderr,
}

impl Reports {
    pub const BOTH: [Self; 2] = [Self::Log, Self::Stderr];

    pub fn install(self) {
        if self == Self::Log {
            tracing_subscriber::fmt().with_ansi(false).init();
        }
    }

    pub fn of(self, program: &crate::child::Ended) -> &str {
        if self == Self::Log { &program.stdout } else { &program.stderr }
    }
}
