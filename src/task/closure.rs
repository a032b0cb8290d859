//! The closure of a task that has no handle, with its type erased.

use std::marker::PhantomData;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};

use smallbox::space::S4;
use smallbox::{SmallBox, smallbox};

use super::{ErrorMode, Fault};
use crate::sync::{claim, dispose};

/// One of up to three words, or four with a pointer, is stored inline.
///
/// It is *spent* when it owns nothing, not even a box, and so need not be dropped.
pub(crate) struct Closure(SmallBox<dyn Call, S4>);

/// The box of a closure that has been called. It holds nothing of the user's.
pub(crate) struct Shell(Box<dyn Call>);

/// `FnOnce` for a box that cannot be moved out of.
trait Call: Send {
    fn call(&mut self) -> Option<Box<Fault>>;
}

struct Once<F, M>(Option<F>, PhantomData<fn() -> M>);

impl<F: FnOnce() -> T + Send, T, M: ErrorMode<T>> Call for Once<F, M> {
    fn call(&mut self) -> Option<Box<Fault>> {
        let closure = self.0.take()?;
        let result = catch_unwind(AssertUnwindSafe(|| M::error_in(&closure()).map(Fault::error)));
        result.unwrap_or_else(|payload| {
            let fault = Fault::panic(&*payload);
            dispose(payload);
            Some(fault)
        })
    }
}

struct Spent;

impl Call for Spent {
    fn call(&mut self) -> Option<Box<Fault>> {
        None
    }
}

impl Closure {
    #[inline(always)]
    pub fn new<M: ErrorMode<T>, T>(closure: impl FnOnce() -> T + Send + 'static) -> Self {
        Self(smallbox!(Once::<_, M>(Some(closure), PhantomData)))
    }

    #[inline(always)]
    fn spent() -> Self {
        Self(smallbox!(Spent))
    }

    /// Moves `other` into this closure, which must be spent.
    #[inline(always)]
    pub fn take_from(&mut self, other: &mut Self) {
        mem::forget(mem::replace(self, mem::replace(other, Self::spent())));
    }

    /// Never unwinds.
    #[inline(always)]
    pub fn call(&mut self) -> Option<Box<Fault>> {
        self.0.call()
    }

    #[inline(always)]
    pub fn is_boxed(&self) -> bool {
        self.0.is_heap()
    }

    /// For a boxed closure that has been called.
    #[inline]
    pub fn take_shell(&mut self) -> Shell {
        Shell(SmallBox::into_box(mem::replace(self, Self::spent()).0))
    }

    #[inline(always)]
    pub fn claim(&self) {
        if self.is_boxed() {
            claim(&*self.0);
        }
    }
}

impl Shell {
    pub fn size(&self) -> usize {
        size_of_val(&*self.0)
    }

    #[inline]
    pub fn claim(&self) {
        claim(&*self.0);
    }
}
