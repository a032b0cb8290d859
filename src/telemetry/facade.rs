//! Sends the pools' series to the recorders of the `metrics` crate.
//!
//! Handles are resolved afresh each time, because one made before the recorder was installed does
//! nothing for ever. Counters go as increments, because a recorder never lets one fall, and the
//! count of a name that was forgotten starts again.

use std::cell::RefCell;
use std::thread::{self, LocalKey};
use std::time::Duration;

use parking_lot::Mutex;

use super::catalogue::METRICS;
use super::deltas::{Deltas, Samples, Sink};
use super::metric::Kind;
use super::reading::Series;
use super::registry::{self, Group};
use crate::sync::contain;

/// How much of the sample budget a recorder can be sent at once. An exporter may store them all.
const SAVED_BUDGET: Duration = Duration::from_secs(10);

/// One version of the `metrics` crate. Each has recorders of its own.
pub(super) struct Facade {
    /// Visits the current thread's recorder, given whether that is a local one.
    with_recorder: fn(bool, Visit<'_>),
    local_sent: &'static LocalKey<RefCell<Deltas>>,
    /// What a thread without a local recorder saw last: the global one, or the no-op before it.
    global_seen: Mutex<Option<Address>>,
    /// Held while the recorder runs, so that an older reading never overwrites a newer one.
    global_sent: Mutex<Option<(Address, Deltas)>>,
    is_bypassed: Mutex<bool>,
}

/// A recorder's address and size. A global one keeps them for ever; a local one's may be reused.
type Address = (usize, usize);

/// A recorder of any version.
trait Recorder: Sink {
    fn address(&self) -> Address;
    fn describe(&self);
}

type Visit<'a> = &'a mut dyn FnMut(&dyn Recorder);

macro_rules! facade {
    ($metrics:ident) => {{
        use $metrics::{Key, Label, Level, Metadata};

        const METADATA: Metadata<'static> =
            Metadata::new("crewpool", Level::INFO, Some("crewpool"));

        fn key(series: Series<'_>) -> Key {
            // The Prometheus exporter takes a backslash for an escape that is already in place.
            let label = |(label, value): (_, &str)| Label::new(label, value.replace('\\', r"\\"));
            Key::from_parts(series.metric().name, Vec::from_iter(series.labels().map(label)))
        }

        struct Adapter<'a> {
            recorder: &'a dyn $metrics::Recorder,
            is_local: bool,
        }

        impl Sink for Adapter<'_> {
            fn count(&self, series: Series<'_>, increase: u64, total: u64) {
                let counter = self.recorder.register_counter(&key(series), &METADATA);
                counter.increment(increase);
                // One local recorder cannot be told from the next, which has missed the increments.
                if self.is_local {
                    counter.absolute(total);
                }
            }

            fn set(&self, series: Series<'_>, value: f64) {
                self.recorder.register_gauge(&key(series), &METADATA).set(value);
            }

            fn record(&self, series: Series<'_>, samples: Samples<'_>) {
                let histogram = self.recorder.register_histogram(&key(series), &METADATA);
                samples.for_each(|(value, count)| histogram.record_many(value, count));
            }
        }

        impl Recorder for Adapter<'_> {
            fn address(&self) -> Address {
                (std::ptr::from_ref(self.recorder).addr(), size_of_val(self.recorder))
            }

            fn describe(&self) {
                for metric in METRICS {
                    let (name, help) = (metric.name.into(), metric.help.into());
                    match metric.kind() {
                        Kind::Counter => self.recorder.describe_counter(name, None, help),
                        Kind::Gauge => self.recorder.describe_gauge(name, None, help),
                        Kind::Histogram => self.recorder.describe_histogram(name, None, help),
                    }
                }
            }
        }

        thread_local!(static LOCAL_SENT: RefCell<Deltas> = Deltas::new(SAVED_BUDGET).into());

        Facade {
            with_recorder: |is_local, visit| {
                $metrics::with_recorder(|recorder| visit(&Adapter { recorder, is_local }));
            },
            local_sent: &LOCAL_SENT,
            global_seen: Mutex::new(None),
            global_sent: Mutex::new(None),
            is_bypassed: Mutex::new(false),
        }
    }};
}

static METRICS_0_25: Facade = facade!(metrics);
#[cfg(feature = "metrics_0_24")]
static METRICS_0_24: Facade = facade!(metrics_0_24);

pub(super) static FACADES: &[&Facade] = &[
    &METRICS_0_25,
    #[cfg(feature = "metrics_0_24")]
    &METRICS_0_24,
];

/// For the bundled endpoint, which owns the global recorder and reads the pools directly.
#[cfg(feature = "prometheus")]
pub(crate) fn install_and_bypass<E>(install: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
    // The lock keeps a publish from finding the new recorder before the flag is set.
    let mut is_bypassed = METRICS_0_25.is_bypassed.lock();
    install().inspect(|()| *is_bypassed = true)
}

impl Facade {
    fn address(&self) -> Address {
        let mut address = (0, 0);
        (self.with_recorder)(false, &mut |recorder| address = recorder.address());
        address
    }

    /// Whether this thread has a recorder of its own. It calls no recorder.
    pub fn is_local(&'static self) -> bool {
        let (current, mut seen) = (self.address(), self.global_seen.lock());
        if *seen == Some(current) {
            return false;
        }
        // Only a thread that has no local recorder can see the global one.
        let asked = thread::Builder::new().spawn(|| self.address());
        *seen = asked.ok().and_then(|thread| thread.join().ok());
        // The global one may have been installed since `current` was read.
        seen.is_some_and(|global| global != current && global != self.address())
    }

    pub fn is_bypassed(&self) -> bool {
        *self.is_bypassed.lock()
    }

    /// Sends these groups, or all of them. This thread must have no local recorder.
    pub fn send_to_global(&self, groups: Option<&[Group]>, repeat: bool) {
        let mut sent = self.global_sent.lock();
        let send = &mut |recorder: &dyn Recorder| {
            if self.is_bypassed() {
                return;
            }
            let deltas = match &mut *sent {
                Some((address, deltas)) if *address == recorder.address() => deltas,
                _ => {
                    recorder.describe();
                    &mut sent.insert((recorder.address(), Deltas::new(SAVED_BUDGET))).1
                }
            };
            let readings = match groups {
                Some(groups) => groups.iter().map(Group::read).collect(),
                None => registry::read_all(),
            };
            if groups.is_none() {
                deltas.forget_all_but(&readings);
            }
            // A closed pool is not repeated, so that a recorder can expire its series.
            deltas.send(&readings, |reading| repeat && !reading.is_closed, recorder);
        };
        contain(|| (self.with_recorder)(false, send));
    }

    pub fn send_to_local(&self) {
        let send = &mut |recorder: &dyn Recorder| {
            let readings = registry::read_for_this_thread();
            recorder.describe();
            _ = self.local_sent.try_with(|sent| {
                let mut deltas = sent.borrow_mut();
                deltas.forget_all_but(&readings);
                deltas.send(&readings, |_| true, recorder);
            });
        };
        contain(|| (self.with_recorder)(true, send));
    }
}
