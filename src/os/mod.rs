//! What the operating system gives a new thread. All that is particular to Linux is in `linux.rs`.

mod permit;
#[cfg_attr(all(target_os = "linux", not(crewpool_model)), path = "linux.rs")]
mod platform;
mod settings;

pub(crate) use permit::ThreadPermit;
pub(crate) use settings::ThreadSettings;
