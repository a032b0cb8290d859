//! A pool's settings and the rules that they must obey.

#[cfg(feature = "config")]
mod draft;
#[cfg(feature = "config")]
mod scalar;
#[cfg(feature = "config")]
mod serialization;
mod settings;
mod validation;
mod values;

pub use settings::PoolConfig;
pub use validation::ConfigError;
pub use values::{QueueCapacity, RejectionPolicy};
#[cfg(feature = "config")]
pub(crate) use {
    draft::{Draft, Setting, find_setting},
    scalar::{Scalar, fold, quote},
};
