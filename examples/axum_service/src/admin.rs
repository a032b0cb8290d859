//! The metrics, and the status page behind a password.

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use crewpool::StatusPage;

pub fn routes(password: Option<String>) -> Router {
    let format = [(header::CONTENT_TYPE, "text/plain; version=0.0.4")];
    Router::new()
        .nest_service("/admin/pools", StatusPage::new())
        .route_layer(from_fn_with_state(password, require_password))
        .route("/metrics", get(async move || (format, crewpool::render_metrics())))
}

/// Stands in for the service's own authentication.
async fn require_password(
    password: State<Option<String>>,
    request: Request,
    next: Next,
) -> Response {
    let basic = |password| format!("Basic {}", BASE64_STANDARD.encode(format!("admin:{password}")));
    match (password.0.map(basic), request.headers().get(header::AUTHORIZATION)) {
        (Some(expected), Some(given)) if expected == *given => next.run(request).await,
        _ => {
            let challenge = [(header::WWW_AUTHENTICATE, r#"Basic realm="admin""#)];
            (StatusCode::UNAUTHORIZED, challenge).into_response()
        }
    }
}
