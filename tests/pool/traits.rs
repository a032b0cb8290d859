//! The standard traits of the public types. If one is missing, this file does not compile.

use std::cell::Cell;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::iter::FusedIterator;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;

use crewpool::diagnosis::*;
use crewpool::marker::WithState;
use crewpool::stats::{Durations, GroupStats, LimitReason, RunOutcome, ScheduleStats};
use crewpool::*;
use futures_core::FusedStream;
use futures_lite::stream;

macro_rules! has {
    ([$($bounds:tt)*] $($name:ty),+ $(,)?) => {
        const _: () = {
            const fn check<T: Debug + Send + Unpin + 'static + $($bounds)*>() {}
            $(check::<$name>();)+
        };
    };
}

type OnlySend = Cell<u8>;
/// A worker's state need not even be `Debug`.
type NotSend = Rc<dyn Fn()>;

// Handles.
has!([Sync + UnwindSafe + RefUnwindSafe + Clone]
    ThreadPoolExecutor, StatefulPool<NotSend>, BlockingQueue<OnlySend>, CancelToken, TestDriver);
has!([Sync + UnwindSafe + RefUnwindSafe]
    TaskHandle<OnlySend>, Schedule, Permit, Permit<ReportErrors, WithState<NotSend>>);
has!([Sync]
    ExecutorBuilder, TaskBuilder<'static>, ShutdownReport, UnstartedTask, WithState<NotSend>);
has!([FusedIterator] Batch<Range<u8>, OnlySend>);
has!([FusedStream] BatchStream<stream::Iter<Range<u8>>, OnlySend>);

// Plain data.
has!([Sync + Copy + Eq + Hash + Display]
    Activity, Cause, LimitReason, PoolState, Priority, QueueCapacity, RejectReason, RejectionPolicy,
    RunOutcome);
has!([Sync + Copy + Eq + Hash] FailureCause, JoinErrorKind);
has!([Sync + Clone + Eq + Hash + Display] Culprit);
has!([Sync + Clone + PartialEq + Display]
    Diagnosis, RunningTask, TaskActivity, TaskFailure, TaskInfo);
has!([Sync + Clone + PartialEq] GroupStats, Saturation, ScheduleStats, Stats);
has!([Sync + Clone + PartialEq + Default]
    CpuUse, Dropped, Durations, Failed, PoolConfig, Rejections, TimeSplit);

// Errors.
has!([Sync + Error] JoinError, Rejected);
has!([Sync + Error + Clone + Eq] Cancelled, ConfigError, PutError<u8>, TakeError);

#[cfg(feature = "backoff")]
has!([Sync + Clone + FusedIterator] Backoff);
#[cfg(feature = "tower")]
has!([Sync + Clone] PoolService<OnlySend, OnlySend>, StatusPage);
#[cfg(feature = "config")]
has!([Sync + Error] OffloadError, PoolsError);
#[cfg(feature = "config")]
has!([Sync] Pools, InstalledPools, PoolsBuilder, PoolsReport, ShutdownSignal);
#[cfg(feature = "prometheus")]
has!([Sync + Error] EndpointError);
#[cfg(feature = "prometheus")]
has!([Sync] EndpointBuilder, MetricsEndpoint);
#[cfg(feature = "opentelemetry")]
has!([Sync + Error] OtlpError);

#[test]
fn a_reason_displays_as_its_label() {
    use RejectReason::*;
    let shown = [Saturated, GroupLimit, ShutDown, DelayLimit].map(|reason| reason.to_string());
    assert_eq!(shown, ["saturated", "group_limit", "shutdown", "delay_limit"]);
    assert_eq!(format!("{:>14}", Activity::WaitingOnIo), " waiting_on_io");
    assert_eq!(RunOutcome::Panicked.to_string(), "panicked");
}
