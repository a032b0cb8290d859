//! Passes the operator's request to stop to the program, and acts on it if it is repeated.

use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use parking_lot::Mutex;
use signal_hook::consts::SIGINT;
use signal_hook::low_level::{exit, signal_name};
use tracing::{error, info, warn};

use crate::log::{emit, flush};
use crate::process::ask_all_tasks_to_stop;
use crate::wait::Handoff;

/// A wrapper such as `timeout` signals both its child and its process group, which is one request.
const SAME_REQUEST_WITHIN: Duration = Duration::from_millis(100);

static LISTENERS: Mutex<Listeners> =
    Mutex::new(Listeners { has_thread: false, waiting: Vec::new() });

struct Listeners {
    has_thread: bool,
    /// One for each `ShutdownSignal` that the next signal goes to.
    waiting: Vec<Weak<Handoff<()>>>,
}

impl Listeners {
    fn add(&mut self) -> Arc<Handoff<()>> {
        let listener = Handoff::new();
        self.waiting.retain(|listener| listener.strong_count() > 0);
        self.waiting.push(Arc::downgrade(&listener));
        listener
    }
}

/// Starts catching SIGTERM and Ctrl-C. [`wait`](ShutdownSignal::wait) for the result, or await it on
/// any runtime.
///
/// Call it before accepting work: a signal that comes between this call and the wait is kept.
///
/// A second signal asks the tasks of every pool to stop, and a third ends the process at once. To
/// handle a later signal yourself, call this again and keep the result.
///
/// ```no_run
/// let stop = crewpool::shutdown_signal()?;
/// let pools = crewpool::Pools::from_file("pools.toml")?;
/// stop.wait();
/// println!("{}", pools.close());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If the process is out of file descriptors or threads.
pub fn shutdown_signal() -> io::Result<ShutdownSignal> {
    let mut listeners = LISTENERS.lock();
    if !listeners.has_thread {
        let signals = stop_signals()?;
        thread::Builder::new().name("crewpool-signal".into()).spawn(|| receive(signals))?;
        listeners.has_thread = true;
    }
    Ok(ShutdownSignal { listener: Some(listeners.add()), has_resolved: false })
}

/// A future that resolves on SIGTERM or Ctrl-C. See [`shutdown_signal`].
#[must_use = "the first signal is lost unless this is awaited, waited for or checked"]
pub struct ShutdownSignal {
    /// `None` once it has resolved. If it is polled again, it waits for another signal.
    listener: Option<Arc<Handoff<()>>>,
    has_resolved: bool,
}

impl ShutdownSignal {
    /// Blocks this thread until a signal has come.
    pub fn wait(self) {
        pollster::block_on(self);
    }

    /// Whether a signal has come. It does not wait, so a loop can check it between steps.
    ///
    /// ```no_run
    /// let stop = crewpool::shutdown_signal()?;
    /// while !stop.is_received() { /* one step */ }
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn is_received(&self) -> bool {
        self.has_resolved || self.listener.as_ref().is_some_and(|listener| listener.is_filled())
    }
}

impl Future for ShutdownSignal {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        ready!(self.listener.get_or_insert_with(|| LISTENERS.lock().add()).poll(context.waker()));
        (self.listener, self.has_resolved) = (None, true);
        Poll::Ready(())
    }
}

impl std::fmt::Debug for ShutdownSignal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ShutdownSignal").finish_non_exhaustive()
    }
}

#[cfg(unix)]
fn stop_signals() -> io::Result<impl Iterator<Item = io::Result<i32>>> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, signal_hook::consts::SIGTERM])?;
    Ok(std::iter::from_fn(move || signals.forever().next().map(Ok)))
}

/// `signal_hook` can wait for a signal only on Unix, and this library brings eight more crates.
#[cfg(not(unix))]
fn stop_signals() -> io::Result<impl Iterator<Item = io::Result<i32>>> {
    let signals = async_signal::Signals::new([async_signal::Signal::Int])?;
    Ok(futures_lite::stream::block_on(signals).map(|signal| signal.map(|_| SIGINT)))
}

fn receive(signals: impl Iterator<Item = io::Result<i32>>) {
    let mut requests = Requests::default();
    for signal in signals {
        let mut listeners = LISTENERS.lock();
        listeners.has_thread = signal.is_ok();
        let waiting = mem::take(&mut listeners.waiting);
        drop(listeners);
        let waiting = Vec::from_iter(waiting.iter().filter_map(Weak::upgrade));
        let wake = || waiting.iter().for_each(|listener| listener.fill(()).wake());
        match signal {
            Ok(signal) => act(requests.next(Instant::now(), !waiting.is_empty()), signal),
            // An error also means stop: no later signal could get through.
            Err(error) => {
                emit(
                    move || error!(target: "crewpool", %error, "cannot listen for signals, so stopping"),
                );
                return wake();
            }
        }
        wake();
    }
}

fn act(action: Action, number: i32) {
    let signal = signal_name(number).unwrap_or_default();
    match action {
        Action::LeaveToProgram => emit(move || info!(target: "crewpool", %signal, "asked to stop")),
        Action::StopTasks => {
            emit(move || {
                warn!(target: "crewpool", %signal, "signalled again; asking every task to stop, and one more signal ends the process");
            });
            // The program may end as soon as its tasks have.
            flush();
            ask_all_tasks_to_stop();
        }
        Action::EndProcess => {
            emit(
                move || error!(target: "crewpool", %signal, "signalled again; ending the process"),
            );
            flush();
            // `process::exit` would wait for the pools, and a container's first process cannot
            // kill itself with a signal. A shell reports the same status for one that was killed.
            exit(128 + number);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    LeaveToProgram,
    StopTasks,
    EndProcess,
}

/// What the signals so far have asked for.
#[derive(Default)]
struct Requests {
    last: Option<Instant>,
    has_stopped_tasks: bool,
}

impl Requests {
    fn next(&mut self, now: Instant, has_listener: bool) -> Action {
        if self.last.is_some_and(|last| now - last < SAME_REQUEST_WITHIN) {
            return Action::LeaveToProgram;
        }
        let is_first = self.last.replace(now).is_none();
        if is_first || has_listener {
            Action::LeaveToProgram
        } else if mem::replace(&mut self.has_stopped_tasks, true) {
            Action::EndProcess
        } else {
            Action::StopTasks
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Action::*;
    use super::*;

    /// For signals at these milliseconds, with nobody listening.
    fn actions<const N: usize>(times: [u64; N]) -> [Action; N] {
        let (mut requests, start) = (Requests::default(), Instant::now());
        times.map(|time| requests.next(start + Duration::from_millis(time), false))
    }

    #[test]
    fn the_first_signal_never_stops_a_drain_that_the_program_began_by_itself() {
        assert_eq!(actions([0, 500, 1000]), [LeaveToProgram, StopTasks, EndProcess]);
    }

    #[test]
    fn a_signal_that_arrives_twice_is_one_request() {
        let expected = [LeaveToProgram, LeaveToProgram, StopTasks, LeaveToProgram, EndProcess];
        assert_eq!(actions([0, 1, 500, 501, 1000]), expected);
    }

    #[test]
    fn a_key_that_is_held_down_still_ends_the_process() {
        assert_eq!(actions([0, 40, 80, 120, 160, 200, 240])[6], EndProcess);
    }
}
