//! The process's pools, grouped by name, since namesakes share their series.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::publisher::{Occasion, Series};
use crate::scheduler::Scheduler;
use crate::sync::{contain, dispose};

/// A name is never forgotten: its counts must reach a recorder that is installed later.
static NAMES: Mutex<BTreeMap<Arc<str>, Arc<Namesakes>>> = Mutex::new(BTreeMap::new());

struct Namesakes {
    /// Until they have terminated and been counted.
    pools: Mutex<Vec<Arc<Scheduler>>>,
    /// Held while the recorder runs, so that an older reading never overwrites a newer one.
    series: Mutex<Series>,
}

thread_local! {
    static PUBLISHING: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn add(pool: &Arc<Scheduler>) {
    let mut names = NAMES.lock();
    let namesakes = names.entry(pool.name().clone()).or_insert_with(|| {
        Arc::new(Namesakes {
            pools: Mutex::default(),
            series: Mutex::new(Series::new(pool.name())),
        })
    });
    namesakes.pools.lock().push(pool.clone());
}

/// By name, then by age. A terminated pool is listed for as long as anyone holds it.
pub(crate) fn live_pools() -> Vec<Arc<Scheduler>> {
    NAMES.lock().values().flat_map(|namesakes| namesakes.pools.lock().clone()).collect()
}

/// Hands every pool's current numbers to the installed `metrics` recorder.
///
/// A change gets there within a second anyway. Call this just before your own `/metrics` route renders, so
/// that the scrape is fresh. The bundled endpoint does it for you.
///
/// ```
/// # use metrics_exporter_prometheus::PrometheusBuilder;
/// let prometheus = PrometheusBuilder::new().install_recorder()?;
/// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
/// pool.submit(|| ())?.join()?;
///
/// crewpool::publish_metrics();
/// assert!(prometheus.render().contains(r#"executor_completed_tasks_total{name="mail"} 1"#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn publish_metrics() {
    publish_all(Occasion::Request);
}

pub(super) fn publish_all(occasion: Occasion) {
    let all: Vec<_> = NAMES.lock().values().cloned().collect();
    all.iter().for_each(|namesakes| namesakes.publish(occasion));
}

pub(crate) fn publish_pool(name: &str) {
    let namesakes = NAMES.lock().get(name).cloned();
    namesakes.iter().for_each(|namesakes| namesakes.publish(Occasion::Request));
}

impl Namesakes {
    fn publish(&self, occasion: Occasion) {
        // A recorder that builds a pool or publishes is already in the middle of this.
        if PUBLISHING.replace(true) {
            return;
        }
        let mut series = self.series.lock();
        let pools = self.pools.lock().clone();
        let mut snapshots = Vec::new();
        for pool in &pools {
            // While anyone but the two lists holds it, even a terminated pool can count a refusal.
            if pool.is_terminated() && Arc::strong_count(pool) == 2 {
                series.retire(&pool.snapshot());
                self.pools.lock().retain(|other| !Arc::ptr_eq(other, pool));
            } else {
                snapshots.push(pool.snapshot());
            }
        }
        contain(|| {
            metrics::with_recorder(|recorder| series.publish(recorder, &snapshots, occasion))
        });
        drop(series);
        PUBLISHING.set(false);
        // The last reference drops the pool's hooks.
        pools.into_iter().for_each(dispose);
    }
}
