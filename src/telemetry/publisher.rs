//! When the `metrics` recorders are sent the pools' series, and on which thread.
//!
//! A recorder may block. So a thread of its own calls the global one, and a pool that is built or
//! closed waits only a short time for that thread.

use std::cell::Cell;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::facade::FACADES;
use super::registry::{self, Group};
use crate::log::emit;
use crate::scheduler::Scheduler;

const PERIOD: Duration = Duration::from_secs(1);
/// Unchanged series are sent again this often, for recorders that expire what is not set.
const PERIODS_PER_REPEAT: u32 = 5;
/// The longest that building or closing a pool waits for the recorder.
const MAX_WAIT: Duration = Duration::from_millis(250);
/// A name with more pools is left to the timer. Reading them all for each one would be quadratic.
const MAX_POOLS_ON_REQUEST: usize = 16;

static REQUESTS: Mutex<Requests> = Mutex::new(Requests {
    groups: Vec::new(),
    made: 0,
    served: 0,
    busy_since: None,
    has_thread: false,
});
static REQUESTED: Condvar = Condvar::new();
static SERVED: Condvar = Condvar::new();

struct Requests {
    groups: Vec<Group>,
    made: u64,
    served: u64,
    busy_since: Option<Instant>,
    has_thread: bool,
}

thread_local! {
    static IS_PUBLISHING: Cell<bool> = const { Cell::new(false) };
}

/// Makes a new pool known, and publishes its counters at zero.
pub(crate) fn register(pool: &Arc<Scheduler>) {
    // A model's pools live inside one execution, where no outside thread may touch them.
    if cfg!(crewpool_model) {
        return;
    }
    let is_local = FACADES.iter().any(|facade| facade.is_local());
    registry::add(pool, is_local.then(|| thread::current().id()));
    publish(pool.name(), |_| ());
}

/// Publishes a closed pool's counts, and lets go of it if nothing else holds it.
pub(crate) fn publish_pool(name: &str) {
    publish(name, Group::retire_finished);
}

/// Like `publish_pool`, for the user's last hold on a pool. It may have refused tasks since it closed.
pub(crate) fn release_pool(pool: Arc<Scheduler>) {
    let name = pool.name().clone();
    registry::group(&name).inspect(|group| group.note_final_counts(&pool));
    drop(pool);
    publish_pool(&name);
}

fn publish(name: &str, tidy: fn(&Group)) {
    let Some(group) = registry::group(name) else { return };
    unless_publishing(|| {
        FACADES.iter().filter(|facade| facade.is_local()).for_each(|facade| facade.send_to_local());
    });
    if group.len() <= MAX_POOLS_ON_REQUEST {
        tidy(&group);
        unless_publishing(|| request(group));
    }
}

/// Hands every pool's current numbers to the installed `metrics` recorder, on this thread.
///
/// A change gets there within a second anyway. Call this just before your own `/metrics` route renders, so
/// that the scrape is fresh.
///
/// ```
/// # use metrics_exporter_prometheus::PrometheusBuilder;
/// # let prometheus = PrometheusBuilder::new().install_recorder()?;
/// // `prometheus` is the handle of the installed exporter.
/// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
/// pool.submit(|| ())?.join()?;
///
/// crewpool::export::publish_metrics();
/// assert!(prometheus.render().contains(r#"executor_completed_tasks_total{name="mail"} 1"#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn publish_metrics() {
    unless_publishing(|| {
        for facade in FACADES {
            if facade.is_local() {
                facade.send_to_local();
            } else {
                facade.send_to_global(None, true);
            }
        }
    });
}

/// A recorder that builds a pool or publishes must not wait for itself.
fn unless_publishing(publish: impl FnOnce()) {
    if !IS_PUBLISHING.replace(true) {
        publish();
        IS_PUBLISHING.set(false);
    }
}

/// Has the thread publish `group`, and waits for that unless the recorder is slow.
fn request(group: Group) {
    let mut requests = REQUESTS.lock();
    if !requests.has_thread {
        if let Err(error) = thread::Builder::new().name("crewpool-metrics".into()).spawn(serve) {
            drop(requests);
            emit(move || {
                tracing::error!(target: "crewpool", %error, "could not start the metrics thread; the next pool that is built or closed tries again");
            });
            return;
        }
        requests.has_thread = true;
    }
    let now = Instant::now();
    let deadline = requests.busy_since.unwrap_or(now) + MAX_WAIT;
    if deadline <= now || FACADES.iter().all(|facade| facade.is_bypassed()) {
        return;
    }
    requests.groups.push(group);
    requests.made += 1;
    let number = requests.made;
    REQUESTED.notify_one();
    SERVED.wait_while_until(&mut requests, |requests| requests.served < number, deadline);
}

fn serve() {
    IS_PUBLISHING.set(true);
    let (mut due, mut periods) = (Instant::now() + PERIOD, 0);
    let mut requests = REQUESTS.lock();
    loop {
        REQUESTED.wait_while_until(&mut requests, |requests| requests.groups.is_empty(), due);
        let (groups, made) = (std::mem::take(&mut requests.groups), requests.made);
        requests.busy_since = Some(Instant::now());
        MutexGuard::unlocked(&mut requests, || {
            if Instant::now() < due {
                FACADES.iter().for_each(|facade| facade.send_to_global(Some(&groups), false));
                return;
            }
            (due, periods) = (Instant::now() + PERIOD, (periods + 1) % PERIODS_PER_REPEAT);
            FACADES.iter().for_each(|facade| facade.send_to_global(None, periods == 0));
            registry::groups().iter().for_each(Group::retire_finished);
        });
        (requests.served, requests.busy_since) = (made, None);
        SERVED.notify_all();
    }
}
