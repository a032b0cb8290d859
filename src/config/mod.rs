//! A pool's settings and the rules that they must obey.

mod settings;
mod validation;
mod values;

pub use settings::PoolConfig;
pub use validation::ConfigError;
pub use values::{QueueCapacity, RejectionPolicy};
