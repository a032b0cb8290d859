//! Keeps a state on the thread that made it, which is why it need not be `Send`.

use std::any::{Any, type_name};
use std::cell::Cell;

use super::factory::StateFactory;
use crate::sync::{dispose, thread_local};

thread_local! {
    /// Empty while a task has the state.
    static STATE: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) };
}

fn replace(state: Option<Box<dyn Any>>) -> Option<Box<dyn Any>> {
    STATE.try_with(|current| current.replace(state)).ok().flatten()
}

/// While it lives, this thread works for one pool. Dropping it drops that pool's state, and puts back
/// any that the thread had before.
pub(crate) struct StateScope(Option<Box<dyn Any>>);

impl StateScope {
    pub fn enter() -> Self {
        Self(replace(None))
    }

    /// Drops the old state first, since it may hold something that the new one needs.
    pub fn renew(&self, factory: &StateFactory) -> Result<(), String> {
        dispose(replace(None));
        replace(Some(factory.make()?));
        Ok(())
    }
}

impl Drop for StateScope {
    fn drop(&mut self) {
        dispose(replace(self.0.take()));
    }
}

/// Makes a closure that any path of the pool can run, out of one that takes the state.
#[inline]
pub(crate) fn with_state<S: 'static, T, F>(task: F) -> impl FnOnce() -> T + Send + use<S, T, F>
where
    F: FnOnce(&mut S) -> T + Send,
{
    /// Puts the state back also after a panic, so that its destructor does not run while that unwinds.
    struct Borrowed(Option<Box<dyn Any>>);

    impl Drop for Borrowed {
        fn drop(&mut self) {
            replace(self.0.take());
        }
    }

    move || {
        let mut borrowed = Borrowed(replace(None));
        match borrowed.0.as_mut().and_then(|state| state.downcast_mut()) {
            Some(state) => task(state),
            None => panic!(
                "the task needs a `{}` as worker state, and this thread has none",
                type_name::<S>()
            ),
        }
    }
}
