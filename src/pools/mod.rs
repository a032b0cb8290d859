//! Named pools from files: loading, live reload, orderly shutdown and `#[offload]`.

mod builder;
mod close;
mod declaration;
mod document;
mod environment;
mod error;
mod file;
mod handle;
mod installed;
mod offload;
mod per_test;
mod reload;
mod roster;
mod set;
mod signal;
mod sources;
mod syntax;
mod watch;
mod yaml;

pub use builder::PoolsBuilder;
pub use close::PoolsReport;
pub use error::PoolsError;
pub use handle::Pools;
pub use installed::InstalledPools;
pub use offload::{__offload_later, __offload_pool, __offload_pool_with_state, OffloadError};
pub use signal::{ShutdownSignal, shutdown_signal};
