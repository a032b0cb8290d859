//! Named pools that are declared in a file, reloaded while they run and closed in order. Needs the feature `config`.
//!
//! Start at [`Pools`]. Variables such as `CREWPOOL_POOLS_MAIL_MAX_THREADS` override the file.
//!
//! ```
//! let pools = crewpool::Pools::builder().toml("[pools.mail]\nmax_threads = 4").build()?;
//! let mail = pools.get("mail").ok_or("no pool is named mail")?;
//! assert_eq!(mail.config().max_threads, 4);
//! assert!(pools.close().terminated);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builder;
mod close;
mod declaration;
mod document;
mod environment;
mod error;
mod file;
mod handle;
mod installed;
pub(crate) mod offload;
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
pub use offload::OffloadError;
pub use signal::{ShutdownSignal, shutdown_signal};
