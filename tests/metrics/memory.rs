//! The heap stays flat with nobody scraping.

use crewpool::RejectionPolicy;
use crewpool::metrics::histogram;

use crate::heap::live_bytes;
use crate::own_process::own_process;
use crate::scrape::{Scrape, start_endpoint};
use crate::support::{eventually, hold, one_thread};

/// Keeping one byte for each would pass the limit.
const MANY: u32 = 300_000;
const LIMIT: isize = 200_000;

#[test]
fn tasks_and_rejections_leave_nothing_on_the_heap() {
    own_process(|| {
        let endpoint = start_endpoint();
        let busy =
            one_thread("busy", 256).rejection_policy(RejectionPolicy::Block).build().unwrap();
        let full = one_thread("full", 0).build().unwrap();
        let _held = hold(&full);
        let work = |count| {
            (0..count).for_each(|_| busy.execute(|| ()).unwrap());
            (0..count).for_each(|_| assert!(full.execute(|| ()).is_err()));
            busy.submit(|| ()).unwrap().join().unwrap();
            crewpool::publish_metrics();
            live_bytes()
        };
        let warm = work(1000);
        let growth = work(MANY) - warm;
        assert!(growth < LIMIT, "grew by {growth} bytes");

        let scrape = Scrape::of(&endpoint);
        scrape.expect("busy", &[("run_seconds_count", MANY + 1002)]);
        scrape.expect("full", &[("rejected_tasks_total", MANY + 1000)]);
    });
}

#[test]
fn the_applications_samples_do_not_pile_up() {
    own_process(|| {
        let endpoint = start_endpoint();
        let latency = histogram!("request_seconds");
        let before = live_bytes();
        (0..MANY).for_each(|_| latency.record(0.1));
        let mut recorded = MANY;
        // The exporter frees folded samples in the course of recording more.
        eventually("the samples are freed", || {
            (0..20).for_each(|_| latency.record(0.1));
            recorded += 20;
            live_bytes() - before < LIMIT
        });
        assert_eq!(Scrape::of(&endpoint).sum("request_seconds_count", &[]), f64::from(recorded));
    });
}
