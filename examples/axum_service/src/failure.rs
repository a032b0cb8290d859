//! The response to a request that failed.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use crewpool::Rejected;
use tower::BoxError;
use tower::load_shed::error::Overloaded;
use tower::timeout::error::Elapsed;

pub struct Failure(pub BoxError);

impl<E: Into<BoxError>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(error) = self;
        if error.is::<Rejected>() || error.is::<Overloaded>() {
            let retry = [(header::RETRY_AFTER, "1")];
            (StatusCode::SERVICE_UNAVAILABLE, retry, "busy; try again shortly\n").into_response()
        } else if error.is::<Elapsed>() {
            (StatusCode::GATEWAY_TIMEOUT, "the request took too long\n").into_response()
        } else {
            tracing::error!(%error, "request failed");
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }
}
