//! The executor's behaviour, through its public API.

mod jdk;
#[path = "../support/mod.rs"]
mod support;
