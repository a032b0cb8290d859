//! The status page: one HTML file, and the JSON that it polls.

mod history;
mod report;
mod service;

pub use service::StatusPage;
#[cfg(feature = "prometheus")]
pub(super) use service::{plain, refuse_unless_reading, response};
