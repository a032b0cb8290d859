//! Every pool that exists. It keeps none of them alive.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::scheduler::Scheduler;

static POOLS: Mutex<Vec<Weak<Scheduler>>> = Mutex::new(Vec::new());

pub(super) fn add(pool: &Arc<Scheduler>) {
    let mut pools = POOLS.lock();
    // A weak reference keeps a dead pool's memory, so those go before the list grows.
    if pools.len() == pools.capacity() {
        pools.retain(|pool| pool.strong_count() > 0);
    }
    pools.push(Arc::downgrade(pool));
}

/// Oldest first.
pub(super) fn pools() -> Vec<Arc<Scheduler>> {
    let mut pools = Vec::new();
    POOLS.lock().retain(|pool| pool.upgrade().map(|pool| pools.push(pool)).is_some());
    pools
}
