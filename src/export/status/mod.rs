//! The status page: one HTML file, and the JSON that it polls.
//!
//! `page.html` is built from `page/` at the repository's root, whose `src/report.ts` has the JSON's types.

mod concern;
mod history;
mod outcomes;
mod pool_json;
mod report;
mod service;
mod watched;

pub use service::StatusPage;
#[cfg(feature = "prometheus")]
pub(super) use service::{plain, refuse_unless_reading, response};
