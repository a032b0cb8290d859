//! A worker state that tells any form of task whether its thread has a sound one.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

thread_local! {
    /// This thread has a state, and no task has panicked since it was made.
    pub static IS_SOUND: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub struct States {
    /// The one try that fails, counted from 1.
    failing: u64,
    tries: AtomicU64,
    dropped: AtomicU64,
}

pub struct State(Arc<States>);

impl States {
    pub fn failing_at(failing: u64) -> Arc<Self> {
        Arc::new(Self { failing, ..Self::default() })
    }

    pub fn factory(self: Arc<Self>) -> impl Fn() -> Result<State, &'static str> {
        move || {
            if self.tries.fetch_add(1, SeqCst) + 1 == self.failing {
                return Err("on purpose");
            }
            IS_SOUND.set(true);
            Ok(State(self.clone()))
        }
    }

    pub fn failures(&self) -> u64 {
        (self.tries.load(SeqCst) >= self.failing).into()
    }

    pub fn alive(&self) -> u64 {
        self.tries.load(SeqCst) - self.failures() - self.dropped.load(SeqCst)
    }
}

impl Drop for State {
    fn drop(&mut self) {
        IS_SOUND.set(false);
        self.0.dropped.fetch_add(1, SeqCst);
    }
}
