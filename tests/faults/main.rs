//! The pool when things go wrong around it.

mod extremes;
#[path = "../support/own_process.rs"]
mod own_process;
#[cfg(target_os = "linux")]
mod process;
mod spawning;
#[path = "../support/mod.rs"]
mod support;
mod thread_locals;
mod user_code;
