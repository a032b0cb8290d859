//! The error of the OTLP export.

use std::error::Error;
use std::fmt;

/// Why an [`OtlpExport`](crate::OtlpExport) could not start, or could not deliver everything.
#[derive(thiserror::Error)]
#[error("{message}")]
pub struct OtlpError {
    message: String,
    source: Option<Box<dyn Error + Send + Sync>>,
}

impl OtlpError {
    pub(super) fn new(message: String) -> Self {
        Self { message, source: None }
    }

    pub(super) fn caused(message: String, cause: impl Error + Send + Sync + 'static) -> Self {
        Self { message, source: Some(Box::new(cause)) }
    }

    pub(super) fn setup(cause: impl Error + Send + Sync + 'static) -> Self {
        Self::caused(format!("cannot set up the OTLP exporter: {cause}"), cause)
    }
}

/// `main` prints a returned error with `Debug`.
impl fmt::Debug for OtlpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
