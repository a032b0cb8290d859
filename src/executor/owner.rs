//! What the clones of a pool share, and how dropping the last one closes the pool.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::drop_wait::DropWait;
use super::report::ShutdownReport;
use super::submission::RejectionHandler;
use crate::scheduler::{Closing, DrainLimit, Scheduler, discard_unstarted};
use crate::wait::off_thread;
use crate::{log, process, telemetry};

/// Workers hold the scheduler but not this, so the last clone is noticed.
pub(super) struct Owner {
    pub scheduler: Arc<Scheduler>,
    pub handler: Option<Box<RejectionHandler>>,
    pub is_closed: AtomicBool,
    /// After `scheduler`, so that it is dropped after it.
    _last_publish: LastPublish,
}

/// Publishes a pool's final counts. Telemetry then lets go of it, so its hooks are dropped at once.
struct LastPublish(Option<Arc<Scheduler>>);

impl Drop for LastPublish {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(telemetry::release_pool);
    }
}

pub(super) fn begin_closing(scheduler: &Scheduler) -> Closing {
    Closing::begin(scheduler, DrainLimit::configured(scheduler))
}

pub(super) fn finish_closing(scheduler: &Arc<Scheduler>, closing: Closing) -> ShutdownReport {
    let report = ShutdownReport::new(scheduler, closing.finish(scheduler));
    telemetry::publish_pool(scheduler.name());
    log::flush();
    report
}

impl Owner {
    pub fn start(scheduler: Arc<Scheduler>, handler: Option<Box<RejectionHandler>>) -> Self {
        process::register(&scheduler);
        telemetry::register(&scheduler);
        scheduler.prestart();
        let _last_publish = LastPublish(Some(scheduler.clone()));
        Self { scheduler, handler, is_closed: false.into(), _last_publish }
    }

    /// Closes the pool for a drop, unless it has been closed already.
    pub fn close(&self, wait: DropWait) {
        if self.is_closed.swap(true, Relaxed) {
            return;
        }
        let scheduler = &self.scheduler;
        let closing = match wait {
            DropWait::WhileTasksFinish => {
                Closing::begin(scheduler, DrainLimit::for_ending(scheduler))
            }
            DropWait::AsConfigured | DropWait::Never => begin_closing(scheduler),
        };
        if wait == DropWait::Never {
            if scheduler.config().await_termination_timeout.is_none() {
                return closing.leave_running();
            }
            // Some thread has to stop the tasks at the limit.
            let scheduler = scheduler.clone();
            return drop(off_thread("crewpool-close", move || finish_closing(&scheduler, closing)));
        }
        discard_unstarted(closing.finish(scheduler).unstarted);
        log::flush();
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.close(DropWait::on_this_thread());
    }
}
