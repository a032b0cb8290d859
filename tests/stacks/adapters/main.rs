//! Each metrics stack gets the same series, and OTLP delivers or says that it did not.

#[path = "../../support/own_process.rs"]
mod own_process;
#[path = "../../support/mod.rs"]
mod support;

mod otlp;
mod series;
