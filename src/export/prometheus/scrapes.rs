//! Tells scrapes from other requests, and lets `linger` wait for one.

use std::sync::Arc;
use std::time::Duration;

use http::header::ACCEPT;
use http::{Method, Request};
use parking_lot::{Condvar, Mutex};

/// Prometheus and the agents that copy it send this header.
const SCRAPE_TIMEOUT: &str = "x-prometheus-scrape-timeout-seconds";
/// Other scrapers ask for one of these.
const FORMATS: [&str; 3] =
    ["application/openmetrics-text", "application/vnd.google.protobuf", "text/plain;version="];

/// A health probe, a browser and `curl` fetch the metrics too, but store nothing.
pub(super) fn is_scrape<B>(request: &Request<B>) -> bool {
    let accepted = request.headers().get_all(ACCEPT).iter().filter_map(|it| it.to_str().ok());
    let accepted = String::from_iter(accepted).replace(' ', "").to_ascii_lowercase();
    request.method() == Method::GET
        && (request.headers().contains_key(SCRAPE_TIMEOUT)
            || FORMATS.iter().any(|format| accepted.contains(format)))
}

/// Numbers the scrapes, to tell one that began after a given moment.
#[derive(Debug, Default)]
pub(super) struct Scrapes {
    numbers: Mutex<ScrapeNumbers>,
    sent: Condvar,
}

#[derive(Debug, Default)]
struct ScrapeNumbers {
    begun: u64,
    sent: u64,
}

impl Scrapes {
    /// Gives what to call when this scrape has been sent.
    pub fn begin(self: &Arc<Self>) -> Box<dyn FnOnce() + Send> {
        let mut numbers = self.numbers.lock();
        numbers.begun += 1;
        let (scrapes, number) = (Arc::clone(self), numbers.begun);
        Box::new(move || {
            let mut numbers = scrapes.numbers.lock();
            numbers.sent = numbers.sent.max(number);
            scrapes.sent.notify_all();
        })
    }

    pub fn wait_for_next(&self, limit: Duration) -> bool {
        let mut numbers = self.numbers.lock();
        let stale = numbers.begun;
        self.sent.wait_while_for(&mut numbers, |numbers| numbers.sent <= stale, limit);
        numbers.sent > stale
    }
}
