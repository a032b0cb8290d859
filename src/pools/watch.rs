//! Reloads a set when its files have changed and settled.
//!
//! It compares content on a timer. Unlike file-system events, that sees through any rename or
//! symlink swap, and works on bind mounts and network file systems.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::error::PoolsError;
use super::set::Set;
use super::sources::Contents;

const BETWEEN_READS: Duration = Duration::from_millis(250);
const EQUAL_READS_TO_SETTLE: u32 = 3;

/// Starts the watching thread, unless it runs already or the set is closed.
pub(super) fn start(set: &Arc<Set>) -> Result<(), PoolsError> {
    if !set.sources.has_files() {
        return Err(PoolsError::new("there is no file to watch; build the set from one"));
    }
    let mut watcher = set.watcher.lock();
    if watcher.is_none() && !set.roster.read().sealed {
        let (keep_watching, stop) = mpsc::channel();
        let set = Arc::clone(set);
        thread::Builder::new()
            .name("crewpool-reload".to_owned())
            .spawn(move || watch(&set, &stop))
            .map_err(|error| {
                PoolsError::caused("cannot start the thread that watches files", error)
            })?;
        *watcher = Some(keep_watching);
    }
    Ok(())
}

fn watch(set: &Set, stop: &Receiver<()>) {
    let mut settling = Settling::default();
    while stop.recv_timeout(BETWEEN_READS) == Err(RecvTimeoutError::Timeout) {
        let mut last_read = set.last_read.lock();
        if let Some(files) = settling.observe(set.sources.read())
            && *files != *last_read
        {
            last_read.clone_from(files);
            // A failure is logged and counted, once: the next attempt needs another edit.
            set.reload_from(files).ok();
        }
    }
}

#[derive(Default)]
struct Settling {
    files: Contents,
    equal_reads: u32,
}

impl Settling {
    /// The content, if it has settled.
    fn observe(&mut self, files: Contents) -> Option<&Contents> {
        if files != self.files {
            *self = Self { files, equal_reads: 0 };
        }
        self.equal_reads = self.equal_reads.saturating_add(1);
        (self.equal_reads >= EQUAL_READS_TO_SETTLE).then_some(&self.files)
    }
}

#[cfg(test)]
mod tests {
    use super::Settling;

    #[test]
    fn a_file_that_is_still_being_written_is_not_loaded() {
        let mut settling = Settling::default();
        let reads = ["", "max = 2", "max = 2", "max = 200", "max = 200", "max = 200"];
        let settled = reads.map(|text| settling.observe(vec![Ok(text.to_owned())]).is_some());
        assert_eq!(settled, [false, false, false, false, false, true]);
    }
}
