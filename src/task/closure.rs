//! The closure of a task that has no handle, with its type erased.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};

use smallbox::space::S4;
use smallbox::{SmallBox, smallbox};

use super::failure::{ErrorMode, Fault};
use crate::sync::dispose;

/// One of up to three words, or four with a pointer, is stored without an allocation.
pub(crate) struct Closure(SmallBox<dyn Call, S4>);

/// `FnOnce` for a box that cannot be moved out of.
trait Call: Send {
    fn call(&mut self) -> Option<Box<Fault>>;
}

struct Once<F, M>(Option<F>, PhantomData<fn() -> M>);

impl<F: FnOnce() -> T + Send, T, M: ErrorMode<T>> Call for Once<F, M> {
    fn call(&mut self) -> Option<Box<Fault>> {
        call_for_fault::<M, T>(self.0.take()?)
    }
}

/// Calls a closure whose result nobody reads. Never unwinds.
#[inline(always)]
pub(super) fn call_for_fault<M: ErrorMode<T>, T>(
    closure: impl FnOnce() -> T,
) -> Option<Box<Fault>> {
    let result = catch_unwind(AssertUnwindSafe(|| M::error_in(&closure()).map(Fault::error)));
    result.unwrap_or_else(|payload| {
        let fault = Fault::panic(&*payload);
        dispose(payload);
        Some(fault)
    })
}

impl Closure {
    #[inline]
    pub fn new<M: ErrorMode<T>, T>(closure: impl FnOnce() -> T + Send + 'static) -> Self {
        Self(smallbox!(Once::<_, M>(Some(closure), PhantomData)))
    }

    #[inline]
    pub fn is_boxed(&self) -> bool {
        self.0.is_heap()
    }

    /// Never unwinds.
    #[inline]
    pub fn call(&mut self) -> Option<Box<Fault>> {
        self.0.call()
    }
}
