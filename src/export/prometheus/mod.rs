//! The bundled recorder and the endpoint that serves it.

mod endpoint;
mod recorder;
mod routes;
mod scrapes;
mod server;

pub use endpoint::{EndpointBuilder, EndpointError, MetricsEndpoint};
pub use recorder::{install_recorder, with_buckets};
