//! Shows, from the pools' own metrics, that the soak has reached each feature.

use crate::log;
use crate::scrape::Scrape;

/// Each is a metric and its labels. It must be above zero in some scrape.
const EVIDENCE: [&str; 28] = [
    "spare_threads",
    "task_rejections_total task=nested policy=block",
    "task_rejections_total task=nested policy=caller_runs",
    "active_groups",
    "rejected_tasks_total reason=group_limit",
    "rejected_tasks_total reason=key_limit",
    "key_queued_tasks",
    "pool_limit_reason reason=burst",
    "pool_limit_reason reason=throughput",
    "held_permits",
    "task_rejections_total task=permit policy=block",
    "run_seconds_count task=state",
    "worker_state_failures_total",
    "run_seconds_count task=delayed",
    "overdue_tasks",
    "rejected_tasks_total reason=delay_limit",
    "run_seconds_count task=periodic",
    "task_skipped_runs_total",
    "task_retries_total",
    "run_seconds_count task=mapped",
    "task_drops_total task=quick reason=cancelled",
    "failed_tasks_total cause=panic",
    "dropped_tasks_total reason=cancelled",
    "dropped_tasks_total reason=evicted",
    "dropped_tasks_total reason=expired",
    "reconfigurations_total",
    "config_reloads_total result=success",
    "config_reloads_total result=failure",
];

/// The highest reading of each piece of evidence.
#[derive(Default)]
pub struct Coverage([u64; EVIDENCE.len()]);

impl Coverage {
    pub fn note(&mut self, scrape: &Scrape) {
        for (highest, series) in self.0.iter_mut().zip(EVIDENCE) {
            *highest = crate::audit::read(scrape, series).max(*highest);
        }
    }

    /// Prints the readings, and says whether all are above zero.
    pub fn is_whole(&self, stalls: u64) -> bool {
        let of_log = [
            ("log writes that stalled", log::stalled_writes()),
            ("stalls in which every load went on", stalls),
        ];
        let rows = Vec::from_iter(EVIDENCE.into_iter().zip(self.0).chain(of_log));
        println!("\n| Evidence | Highest reading |\n|---|--:|");
        rows.iter().for_each(|(series, highest)| println!("| {series} | {highest} |"));
        rows.iter().all(|&(_, highest)| highest > 0)
    }
}
