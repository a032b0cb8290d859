//! Work for the CPU, as a tower service that sheds load when its pool is full.

use axum::Router;
use axum::error_handling::HandleErrorLayer;
use axum::extract::{Query, Request};
use axum::response::IntoResponse;
use axum::routing::get_service;
use crewpool::{PoolService, ThreadPoolExecutor};
use serde::Deserialize;
use tower::{BoxError, ServiceBuilder};

use crate::failure::Failure;

#[derive(Deserialize)]
struct Range {
    below: u32,
}

pub fn routes(compute: &ThreadPoolExecutor) -> Router {
    let count = PoolService::new(compute, |request: Request| {
        let answer = Query::try_from_uri(request.uri()).map(|Query(range)| count_primes(range));
        Ok::<_, BoxError>(answer.into_response())
    });
    let service = ServiceBuilder::new()
        .layer(HandleErrorLayer::new(async |error| Failure(error)))
        .load_shed()
        .service(count.options(|task| task.name("primes")));
    Router::new().route("/primes", get_service(service))
}

/// A time-out, or a client that hangs up, stops the count.
fn count_primes(Range { below }: Range) -> String {
    let is_prime = |&n: &u32| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    format!("{}\n", (2..below).take_while(|_| !crewpool::is_cancelled()).filter(is_prime).count())
}
