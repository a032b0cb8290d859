//! What a service needs around the pool.

mod cancel_tokens;
mod compile_errors;
#[path = "../support/own_process.rs"]
mod own_process;
mod permits;
mod resubmitting;
mod run;
#[cfg(feature = "tokio")]
mod runtimes;
#[path = "../support/mod.rs"]
mod support;
mod test_driver;
#[cfg(feature = "tower")]
mod tower_service;
mod worker_state;
