//! Places that are held, and then used or given back.

use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use crewpool::stats::PoolState;
use crewpool::{Rejected, TaskBuilder, TaskHandle};
use fastrand::Rng;
use futures_lite::future::block_on;

use super::{Trial, micros};

impl Trial {
    pub(super) fn submit_reserved(
        &self,
        options: TaskBuilder<'_>,
        task: impl FnOnce() + Send + 'static,
        may_wait: bool,
    ) -> Result<TaskHandle<()>, Rejected> {
        let permit = if may_wait { block_on(options.reserve()) } else { options.try_reserve() }?;
        thread::yield_now();
        let handle = permit.submit(task);
        self.ledger.through_permits.fetch_add(1, SeqCst);
        // Only then may it have been refused, which the audit checks.
        let is_shut_down = self.pool.stats().state >= PoolState::Draining;
        self.ledger.unseen.fetch_add(is_shut_down.into(), SeqCst);
        Ok(handle)
    }

    pub(super) fn hold_a_place(&self, random: &mut Rng) {
        let key = Self::choose_key(random);
        match self.choose_options(random, key).try_reserve() {
            Ok(_permit) => thread::sleep(micros(random, 200)),
            Err(_) => {
                // The pool counts it as a task that it refused.
                drop(self.new_record());
                self.ledger.refused.fetch_add(1, SeqCst);
            }
        }
    }
}
