//! OpenTelemetry: the pools' metrics as instruments, and the export of metrics and spans over OTLP.

mod client;
mod environment;
mod error;
mod instruments;
mod otlp;

pub use error::OtlpError;
pub use instruments::register_instruments;
pub use otlp::OtlpExport;
