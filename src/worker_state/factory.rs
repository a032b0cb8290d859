//! The user's function that makes a worker's state, with its type erased.

use std::any::Any;
#[cfg(feature = "config")]
use std::any::TypeId;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::sync::dispose;
use crate::task::Fault;

type Make = dyn Fn() -> Result<Box<dyn Any>, String> + Send + Sync;

#[derive(Clone)]
pub(crate) struct StateFactory {
    make: Arc<Make>,
    #[cfg(feature = "config")]
    pub makes: TypeId,
}

impl StateFactory {
    pub fn new<S: 'static, E: Display>(
        make: impl Fn() -> Result<S, E> + Send + Sync + 'static,
    ) -> Self {
        let erased = move || match make() {
            Ok(state) => Ok(Box::new(state) as Box<dyn Any>),
            // The alternate form makes `anyhow` and its like include their causes.
            Err(error) => Err(format!("{error:#}")),
        };
        Self {
            make: Arc::new(erased),
            #[cfg(feature = "config")]
            makes: TypeId::of::<S>(),
        }
    }

    /// Never unwinds.
    pub(super) fn make(&self) -> Result<Box<dyn Any>, String> {
        catch_unwind(AssertUnwindSafe(&*self.make)).unwrap_or_else(|payload| {
            let message = format!("it panicked: {}", Fault::panic(&*payload).message);
            dispose(payload);
            Err(message)
        })
    }
}
