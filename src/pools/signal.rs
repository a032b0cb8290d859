//! Waits for the operator's request to stop.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use async_signal::{Signal, Signals};
use futures_lite::StreamExt;
use tracing::{error, info};

const STOP_SIGNALS: &[Signal] = &[
    Signal::Int,
    #[cfg(unix)]
    Signal::Term,
];

/// Starts catching SIGTERM and Ctrl-C. [`wait`](ShutdownSignal::wait) for the result, or await it on
/// any runtime.
///
/// Call it before accepting work: a signal that comes between this call and the wait is kept.
/// From this call on, neither signal ends the process by itself.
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
/// If the handlers cannot be registered, as when the process is out of file descriptors.
pub fn shutdown_signal() -> io::Result<ShutdownSignal> {
    Signals::new(STOP_SIGNALS).map(|signals| ShutdownSignal { signals })
}

/// A future that resolves on SIGTERM or Ctrl-C. See [`shutdown_signal`].
#[derive(Debug)]
#[must_use = "the signals are lost unless this is awaited or `wait` is called"]
pub struct ShutdownSignal {
    signals: Signals,
}

impl ShutdownSignal {
    /// Blocks this thread until a signal has come.
    pub fn wait(self) {
        futures_lite::future::block_on(self);
    }
}

impl Future for ShutdownSignal {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        // An error also means stop: no later signal could get through.
        self.signals.poll_next(context).map(|signal| match signal {
            Some(Ok(signal)) => info!(target: "crewpool", ?signal, "asked to stop"),
            failure => {
                error!(target: "crewpool", ?failure, "cannot listen for signals, so stopping")
            }
        })
    }
}
