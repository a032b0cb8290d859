//! What the endpoint answers at each path.

use std::sync::Arc;
use std::time::Duration;

use hyper::body::{Bytes, Incoming};
use hyper::header::{
    ALLOW, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use hyper::{Method, Request, Response, StatusCode};
use metrics_exporter_prometheus::PrometheusHandle;
use parking_lot::{Condvar, Mutex};

use super::server::Reply;
use crate::export::status::{self, Status};

const TEXT: &str = "text/plain; charset=utf-8";
const EXPOSITION: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) struct Routes {
    /// The application's own metrics.
    pub exporter: PrometheusHandle,
    pub status: Option<Status>,
    pub scrapes: Arc<Scrapes>,
}

impl Routes {
    pub fn answer(&self, request: &Request<Incoming>) -> Reply {
        let mut on_sent = None;
        let response = Response::builder()
            .header(CACHE_CONTROL, "no-store")
            .header(X_CONTENT_TYPE_OPTIONS, "nosniff");
        let (response, content_type, body): (_, _, Bytes) = match (
            request.uri().path(),
            &self.status,
        ) {
            _ if !matches!(*request.method(), Method::GET | Method::HEAD) => {
                let response =
                    response.status(StatusCode::METHOD_NOT_ALLOWED).header(ALLOW, "GET, HEAD");
                (response, TEXT, "This endpoint is read-only: use GET.\n".into())
            }
            ("/metrics", _) => {
                on_sent = (request.method() == Method::GET).then(|| self.scrapes.begin());
                (response, EXPOSITION, (self.exporter.render() + &crate::render_metrics()).into())
            }
            ("/", Some(_)) => {
                let response = response.header(CONTENT_SECURITY_POLICY, status::PAGE_POLICY);
                (response, "text/html; charset=utf-8", status::PAGE.into())
            }
            ("/status.json", Some(status)) => {
                let after = request
                    .uri()
                    .query()
                    .and_then(|query| query.strip_prefix("after=")?.parse().ok());
                (response, "application/json", status.report(after).to_string().into())
            }
            (_, Some(_)) => {
                let help = "Not found. Try /, /status.json or /metrics.\n";
                (response.status(StatusCode::NOT_FOUND), TEXT, help.into())
            }
            (_, None) => {
                let help = "Not found. Try /metrics. The status page is off: status_page(true) turns it on.\n";
                (response.status(StatusCode::NOT_FOUND), TEXT, help.into())
            }
        };
        Reply {
            response: response
                .header(CONTENT_TYPE, content_type)
                .body(body)
                .expect("fixed headers"),
            on_sent,
        }
    }

    /// The work of each second, whether or not anyone asks for anything.
    pub fn tick(&self) {
        // The exporter keeps every histogram sample until this is called.
        self.exporter.run_upkeep();
        self.status.iter().for_each(Status::sample);
    }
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
    fn begin(self: &Arc<Self>) -> Box<dyn FnOnce() + Send> {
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
