//! Settings as data, and sets of pools from files.

#![cfg(feature = "config")]

mod closing;
mod environment;
mod fuzz;
mod loading;
mod refusals;
mod reload;
mod serde_formats;
mod support;
