//! What the endpoint answers at each path.

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::header::HOST;
use http::uri::Authority;
use http::{Request, Response, StatusCode};
use metrics_exporter_prometheus::PrometheusHandle;
use tokio::sync::Mutex;

use super::scrapes::{Scrapes, is_scrape};
use super::server::Reply;
use crate::export::status::{StatusPage, plain, refuse_unless_reading, response};

const EXPOSITION: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) struct Routes {
    /// The application's own metrics.
    pub exporter: PrometheusHandle,
    pub page: Option<Page>,
    pub scrapes: Arc<Scrapes>,
}

impl Routes {
    pub async fn answer(self: Arc<Self>, request: Request<()>) -> Reply {
        if let Some(refusal) = refuse_unless_reading(request.method()) {
            return refusal.into();
        }
        let not_found = |help| plain(StatusCode::NOT_FOUND, help);
        Reply::from(match (request.uri().path(), &self.page) {
            ("/metrics", _) => return self.metrics(&request),
            ("/health", _) => plain(StatusCode::OK, "ok\n"),
            ("/" | "/status.json", Some(page)) => page.answer(request).await,
            (_, Some(_)) => not_found("Not found. Try /, /status.json or /metrics.\n"),
            (_, None) => not_found(
                "Not found. Try /metrics. The status page is off: status_page(true) turns it on.\n",
            ),
        })
    }

    fn metrics(&self, request: &Request<()>) -> Reply {
        let on_sent = is_scrape(request).then(|| self.scrapes.begin());
        let text = self.exporter.render() + &crate::render_metrics();
        Reply { response: response(EXPOSITION, text), is_urgent: true, on_sent }
    }
}

pub(super) struct Page {
    /// Locked by the one request that is being answered.
    page: Arc<Mutex<StatusPage>>,
    /// The names allowed beside `localhost` and addresses. With `None`, any name is.
    hosts: Option<Vec<String>>,
}

impl Page {
    pub fn new(hosts: Option<Vec<String>>) -> Self {
        Self { page: Arc::new(Mutex::new(StatusPage::new())), hosts }
    }

    /// Works on another thread, so that no scrape waits behind the page's readers.
    async fn answer(&self, request: Request<()>) -> Response<Bytes> {
        if !self.allows(&request) {
            return plain(
                StatusCode::FORBIDDEN,
                "The status page is not served under this host name. Use localhost, or add the name with allow_host.\n",
            );
        }
        let page = Arc::clone(&self.page).lock_owned().await;
        let answer = tokio::task::spawn_blocking(move || page.answer(request.uri())).await;
        answer.unwrap_or_else(|_| plain(StatusCode::INTERNAL_SERVER_ERROR, "The page failed.\n"))
    }

    /// A web site can point its own name at 127.0.0.1, and then read the page through a visitor's
    /// browser. Such a request still carries that name.
    fn allows(&self, request: &Request<()>) -> bool {
        let Some(allowed) = &self.hosts else { return true };
        request.headers().get_all(HOST).iter().all(|host| {
            let Ok(authority) = Authority::try_from(host.as_bytes()) else { return false };
            let host = authority.host().trim_end_matches('.').to_ascii_lowercase();
            host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || host.rsplit('.').next() == Some("localhost")
                || allowed.iter().any(|name| name.eq_ignore_ascii_case(&host))
        })
    }
}
