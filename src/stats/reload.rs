//! How a pool stands with the files that declare it.

use std::sync::Arc;
use std::time::SystemTime;

/// What the latest reloads of a pool's set left behind.
#[derive(Clone, Debug, Default)]
#[cfg_attr(not(feature = "tower"), allow(dead_code, reason = "only the status page reads it"))]
pub(crate) struct ReloadState {
    /// When and why the latest reload was refused, if it was.
    pub refused: Option<(SystemTime, Arc<str>)>,
    /// Whether the latest reload that was applied left the pool out.
    pub is_undeclared: bool,
}
