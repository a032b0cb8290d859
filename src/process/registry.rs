//! Every pool that exists. It keeps none of them alive.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::scheduler::Scheduler;

static POOLS: Mutex<Vec<Weak<Scheduler>>> = Mutex::new(Vec::new());

pub(super) fn add(pool: &Arc<Scheduler>) {
    POOLS.lock().push(Arc::downgrade(pool));
}

/// Oldest first.
pub(super) fn pools() -> Vec<Arc<Scheduler>> {
    let mut pools = Vec::new();
    POOLS.lock().retain(|pool| pool.upgrade().map(|pool| pools.push(pool)).is_some());
    pools
}
