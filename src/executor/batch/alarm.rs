//! The one waker that all of a batch's tasks have, whoever is waiting for them.

use std::sync::Arc;
use std::task::{Poll, Wake, Waker};

use crate::sync::Mutex;
use crate::task::RESOLVED;
use crate::wait::Latch;

#[derive(Default)]
pub(super) struct Alarm(Mutex<State>);

#[derive(Default)]
enum State {
    #[default]
    Quiet,
    Awaited(Waker),
    Rung,
}

impl Alarm {
    /// Ready if it has rung since it was last ready.
    pub fn poll(&self, waker: &Waker) -> Poll<()> {
        let (waker, mut state) = (waker.clone(), self.0.lock());
        if matches!(*state, State::Rung) {
            *state = State::Quiet;
            return Poll::Ready(());
        }
        // Dropping a waker runs user code.
        let replaced = std::mem::replace(&mut *state, State::Awaited(waker));
        drop((state, replaced));
        Poll::Pending
    }

    /// Lets go of the waker of a caller that has stopped waiting.
    pub fn reset(&self) {
        let replaced = std::mem::take(&mut *self.0.lock());
        drop(replaced);
    }
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        let replaced = std::mem::replace(&mut *self.0.lock(), State::Rung);
        if let State::Awaited(waker) = replaced {
            waker.wake();
        }
    }
}

/// A waker for a thread. It sets a latch, since that is what a pool knows how to wait for.
pub(super) struct Resolver(pub Arc<Latch>);

impl Wake for Resolver {
    fn wake(self: Arc<Self>) {
        self.0.set(RESOLVED).wake();
    }
}
