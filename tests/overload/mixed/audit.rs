//! Holds a closed pool's counts against the trial's ledger.

use std::sync::atomic::Ordering::SeqCst;

use super::{Batches, Trial};
use crate::support::{assert_balanced, eventually};

impl Trial {
    pub(super) fn audit(&self, seed: u64) {
        let (ledger, stats) = (&self.ledger, self.pool.stats());
        assert_eq!(*ledger.breaches.lock().unwrap(), [""; 0], "seed {seed}");
        let records = ledger.records.lock().unwrap();
        for record in records.iter() {
            eventually("every closure is dropped", || record.is_released.load(SeqCst));
            let allowed = u64::from(!record.is_doomed.load(SeqCst));
            assert!(record.runs.load(SeqCst) <= allowed, "seed {seed}: a task ran once too often");
        }
        let runs: u64 = records.iter().map(|record| record.runs.load(SeqCst)).sum();
        let (runs, by) = (runs + ledger.repeated_runs.load(SeqCst), stats.rejected);
        assert_eq!(ledger.panics.load(SeqCst), stats.failed.panicked, "seed {seed}");
        if self.batches != Batches::OfQuickItems {
            let unseen = ledger.unseen.load(SeqCst);
            let counted = stats.accepted + by.refused() + by.discarded() + by.ran_on_caller();
            let refused = ledger.refused.load(SeqCst);
            let uncounted = unseen + ledger.cancelled_delayed.load(SeqCst);
            // Nothing here knows how many runs of a repeated task were dropped.
            let least = if self.has_repeats { 0 } else { counted };
            let holds = [
                (least..=counted + uncounted).contains(&(records.len() as u64)),
                runs == stats.completed + by.ran_on_caller(),
                (refused..=refused + unseen).contains(&by.refused()),
            ];
            assert_eq!(holds, [true; 3], "seed {seed}: submitted, run and refused, by {stats:#?}");
        }
        assert_balanced(&self.pool);
        assert_eq!(by.displaced_another(), stats.dropped.evicted, "seed {seed}");
        let left = [
            stats.threads,
            stats.queued,
            stats.active_keys,
            stats.active_groups,
            stats.blocked_submitters,
            stats.permits,
            stats.threads_without_state,
            stats.delayed + stats.schedules,
        ];
        assert_eq!(left, [0; 8], "seed {seed}");
        if let Some(states) = &self.states {
            assert_eq!(stats.worker_state_failures, states.failures(), "seed {seed}");
            assert_eq!(states.alive(), 0, "seed {seed}: a worker's state was not dropped");
        }
    }
}
