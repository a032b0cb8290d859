//! Carries the submitter's tokio runtime to a task. Without that feature it carries nothing.

#[cfg(feature = "tokio")]
pub(crate) use carried::is_on_loan;
pub(crate) use carried::{Runtime, hold_clock_until_woken};

#[cfg(feature = "tokio")]
mod carried {
    use std::cell::{Cell, RefCell};
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::Relaxed;
    use std::sync::{Arc, Weak, mpsc};
    use std::task::{Wake, Waker};

    use tokio::runtime::{Handle, Id, RuntimeFlavor};
    use tokio::time::Instant;

    use crate::sync::contain;

    /// Spares the handles of a program that never pauses a clock from looking at it.
    static HAS_HELD_CLOCK: AtomicBool = AtomicBool::new(false);

    thread_local! {
        /// The submitter's runtime that this thread has entered for its task.
        static ON_LOAN: Cell<Option<Id>> = const { Cell::new(None) };
        /// A hold takes one of tokio's threads, so tasks that overlap share it.
        static LAST_HOLD: RefCell<Weak<ClockHold>> = const { RefCell::new(Weak::new()) };
    }

    /// Whether this thread is in the runtime only for a task's sake, and so does not drive it.
    pub fn is_on_loan(runtime: &Handle) -> bool {
        ON_LOAN.get() == Some(runtime.id())
    }

    pub struct Runtime {
        handle: Handle,
        hold: Option<Arc<ClockHold>>,
    }

    impl Runtime {
        #[inline]
        pub fn current() -> Option<Self> {
            Handle::try_current().ok().map(|handle| Self { handle, hold: None })
        }

        /// If the runtime's clock is paused, keeps it from jumping ahead while this value lives.
        ///
        /// A task that `will_start` only when the test says so must let the test's own timers fire.
        pub fn hold_paused_clock(&mut self, will_start: impl FnOnce() -> bool) {
            // tokio does not say whether a clock is paused, but only then does it stand still.
            if self.handle.runtime_flavor() == RuntimeFlavor::CurrentThread
                && (0..4).all(|_| Instant::now() == Instant::now())
                && will_start()
            {
                self.hold = ClockHold::shared(&self.handle);
            }
        }

        pub fn holds_clock(&self) -> bool {
            self.hold.is_some()
        }

        pub fn is(&self, other: &Self) -> bool {
            self.handle.id() == other.handle.id()
        }

        /// Runs `task`, which must not unwind, in the runtime. A thread that has its own keeps that.
        pub fn enter<R>(&self, task: impl FnOnce() -> R) -> R {
            if !Handle::try_current().is_err_and(|error| error.is_missing_context()) {
                return task();
            }
            let entered = self.handle.enter();
            ON_LOAN.set(Some(self.handle.id()));
            let result = task();
            ON_LOAN.set(None);
            // This panics if the task has leaked a guard of its own.
            crate::sync::dispose(entered);
            result
        }
    }

    /// A paused clock jumps to its next timer whenever the runtime is idle, unless a `spawn_blocking`
    /// closure is running. This keeps one running until it is dropped.
    struct ClockHold {
        runtime: Id,
        _release: mpsc::Sender<()>,
    }

    impl ClockHold {
        #[cold]
        fn shared(handle: &Handle) -> Option<Arc<Self>> {
            HAS_HELD_CLOCK.store(true, Relaxed);
            let last = LAST_HOLD.try_with(|last| last.borrow().upgrade()).ok()?;
            last.filter(|hold| hold.runtime == handle.id()).or_else(|| {
                let (_release, released) = mpsc::channel();
                contain(|| handle.spawn_blocking(move || released.recv()))?;
                let hold = Arc::new(Self { runtime: handle.id(), _release });
                LAST_HOLD.set(Arc::downgrade(&hold));
                Some(hold)
            })
        }
    }

    /// A task lets go of the clock a moment before its handle is woken. This waker covers that gap.
    #[inline]
    pub fn hold_clock_until_woken(
        waker: &Waker,
        will_start: impl FnOnce() -> bool,
    ) -> Option<Waker> {
        struct Holding {
            waker: Waker,
            _hold: Arc<ClockHold>,
        }

        impl Wake for Holding {
            fn wake(self: Arc<Self>) {
                self.waker.wake_by_ref();
            }
        }

        let mut runtime = HAS_HELD_CLOCK.load(Relaxed).then(Runtime::current)??;
        runtime.hold_paused_clock(will_start);
        Some(Arc::new(Holding { _hold: runtime.hold?, waker: waker.clone() }).into())
    }
}

#[cfg(not(feature = "tokio"))]
mod carried {
    use std::task::Waker;

    pub enum Runtime {}

    impl Runtime {
        #[inline]
        pub fn current() -> Option<Self> {
            None
        }

        pub fn hold_paused_clock(&mut self, _will_start: impl FnOnce() -> bool) {}

        pub fn holds_clock(&self) -> bool {
            false
        }

        pub fn is(&self, _other: &Self) -> bool {
            false
        }

        pub fn enter<R>(&self, task: impl FnOnce() -> R) -> R {
            task()
        }
    }

    #[inline]
    pub fn hold_clock_until_woken(_: &Waker, _will_start: impl FnOnce() -> bool) -> Option<Waker> {
        None
    }
}
