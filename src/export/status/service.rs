//! The page as a tower service.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, thread};

use bytes::Bytes;
use http::header::{
    ALLOW, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderValue, Method, Request, Response, StatusCode, Uri};
use http_body_util::Full;
use tower_service::Service;

use super::report::{Query, report};
use super::watched::Watcher;
use crate::log::emit;

const PAGE: &str = include_str!("page.html");

/// The page loads nothing but its JSON, and the browser refuses to turn any string into markup.
const PAGE_POLICY: &str = "default-src 'none'; connect-src 'self'; img-src data:; \
    style-src 'unsafe-inline'; script-src 'unsafe-inline'; require-trusted-types-for 'script'";

const SAMPLE_PERIOD: Duration = Duration::from_secs(1);

/// The live status page of every pool, as a tower `Service`. It needs no recorder.
///
/// Mount it at any path, behind your own authentication: it shows task names and source locations to
/// whoever reaches it. With `?format=json` it answers with its data.
///
/// ```
/// use axum::{Router, body::Body, http::Request};
/// use tower::ServiceExt;
///
/// # futures_lite::future::block_on(async {
/// let app = Router::new().nest_service("/admin/pools", crewpool::StatusPage::new());
/// let response = app.oneshot(Request::get("/admin/pools").body(Body::empty())?).await?;
/// assert_eq!(response.status(), 200);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
///
/// A thread samples the pools every second for the charts, until the last clone is dropped.
#[derive(Clone)]
pub struct StatusPage(Arc<Watcher>);

impl StatusPage {
    /// A page of all the process's pools, those built later included.
    pub fn new() -> Self {
        let status = Arc::new(Watcher::new());
        let sampled = Arc::downgrade(&status);
        let sampler = thread::Builder::new().name("crewpool-status".into());
        if let Err(error) = sampler.spawn(move || sample_while_in_use(&sampled)) {
            emit(move || {
                tracing::error!(target: "crewpool", %error, "could not start the status page's thread, so its charts stay empty");
            });
        }
        Self(status)
    }

    pub(in crate::export) fn answer(&self, uri: &Uri) -> Response<Bytes> {
        if uri.path().ends_with("/status.json") || parameter(uri, "format") == Some("json") {
            let query = Query {
                is_table: parameter(uri, "view") == Some("table"),
                pool: parameter(uri, "pool"),
                offset: parameter(uri, "offset").and_then(|it| it.parse().ok()).unwrap_or(0),
                after: parameter(uri, "after").and_then(|it| it.parse().ok()),
            };
            return response("application/json", report(&self.0, &query).to_string());
        }
        let mut page = response("text/html; charset=utf-8", PAGE);
        page.headers_mut().insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(PAGE_POLICY));
        page
    }
}

impl Default for StatusPage {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for StatusPage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StatusPage").finish_non_exhaustive()
    }
}

impl<B> Service<Request<B>> for StatusPage {
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let refusal = refuse_unless_reading(request.method());
        ready(Ok(refusal.unwrap_or_else(|| self.answer(request.uri())).map(Full::new)))
    }
}

fn sample_while_in_use(status: &Weak<Watcher>) {
    while status.upgrade().map(|status| status.sample()).is_some() {
        thread::sleep(SAMPLE_PERIOD);
    }
}

fn parameter<'a>(uri: &'a Uri, name: &str) -> Option<&'a str> {
    uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

pub(in crate::export) fn response(
    content_type: &'static str,
    body: impl Into<Bytes>,
) -> Response<Bytes> {
    Response::builder()
        .header(CONTENT_TYPE, content_type)
        .header(CACHE_CONTROL, "no-store")
        .header(X_CONTENT_TYPE_OPTIONS, "nosniff")
        .body(body.into())
        .expect("fixed headers")
}

pub(in crate::export) fn plain(status: StatusCode, text: &'static str) -> Response<Bytes> {
    let mut response = response("text/plain; charset=utf-8", text);
    *response.status_mut() = status;
    response
}

pub(in crate::export) fn refuse_unless_reading(method: &Method) -> Option<Response<Bytes>> {
    (!matches!(*method, Method::GET | Method::HEAD)).then(|| {
        let mut refusal = plain(StatusCode::METHOD_NOT_ALLOWED, "This is read-only: use GET.\n");
        refusal.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
        refusal
    })
}
