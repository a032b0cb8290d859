//! The exporters' HTTP client.
//!
//! Left to itself, an exporter picks its client from the features that any crate in the program
//! turned on, and takes a partial success for a success.

use std::sync::Arc;
use std::{panic, thread};

use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceResponse;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use parking_lot::Mutex;
use prost::Message;

use super::environment::Signal;
use super::error::OtlpError;
use crate::sync::contain;

/// Of the collector's explanation.
const MAX_REASON_CHARS: usize = 500;

#[derive(Clone, Debug)]
pub(super) struct Client {
    http: reqwest::blocking::Client,
    signal: Signal,
    /// How many items the collector has rejected, and its latest reason.
    rejected: Arc<Mutex<(u64, String)>>,
}

impl Client {
    pub fn new(signal: Signal) -> Result<Self, OtlpError> {
        signal.check_variables()?;
        // A blocking client cannot be built on a thread of an async runtime.
        let build = move || reqwest::blocking::Client::builder().timeout(signal.timeout()).build();
        let built = thread::Builder::new().spawn(build).map_err(OtlpError::setup)?.join();
        let http = built.unwrap_or_else(|panic| panic::resume_unwind(panic));
        Ok(Self { http: http.map_err(OtlpError::setup)?, signal, rejected: Arc::default() })
    }

    /// Fails if the collector has rejected a part of any request.
    pub fn all_accepted(&self) -> Result<(), OtlpError> {
        match &*self.rejected.lock() {
            (0, _) => Ok(()),
            (count, reason) => Err(OtlpError::new(format!(
                "the collector rejected {count} {}; its last reason was {reason:?}",
                self.signal.items()
            ))),
        }
    }

    fn partial_success(&self, answer: &[u8]) -> Option<(i64, String)> {
        match self.signal {
            Signal::Traces => {
                let partial = ExportTraceServiceResponse::decode(answer).ok()?.partial_success?;
                Some((partial.rejected_spans, partial.error_message))
            }
            Signal::Metrics => {
                let partial = ExportMetricsServiceResponse::decode(answer).ok()?.partial_success?;
                Some((partial.rejected_data_points, partial.error_message))
            }
        }
    }

    /// With a count of 0, a reason is a warning.
    fn report(&self, count: i64, reason: &str) {
        let count = u64::try_from(count).unwrap_or(0);
        let reason = String::from_iter(reason.chars().take(MAX_REASON_CHARS));
        if count > 0 {
            let mut rejected = self.rejected.lock();
            *rejected = (rejected.0.saturating_add(count), reason.clone());
        }
        if count > 0 || !reason.is_empty() {
            let items = self.signal.items();
            contain(|| {
                tracing::warn!(target: "crewpool", ?reason, "the collector rejected {count} {items}");
            });
        }
    }
}

#[async_trait::async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let response = self.http.send_bytes(request).await?;
        // An error here would have the exporter send the accepted part again.
        if response.status().is_success()
            && let Some((count, reason)) = self.partial_success(response.body())
        {
            self.report(count, &reason);
        }
        Ok(response)
    }
}
