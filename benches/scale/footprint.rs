//! What the process holds, as Linux and the allocator report it.

use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

#[derive(Clone, Copy)]
pub struct Footprint {
    pub heap: isize,
    pub resident: isize,
    pub threads: usize,
    pub descriptors: usize,
}

impl Footprint {
    pub fn now() -> Self {
        let entries = |path| fs::read_dir(path).expect("this needs Linux's /proc").count();
        let (threads, descriptors) = (entries("/proc/self/task"), entries("/proc/self/fd"));
        let sizes = fs::read_to_string("/proc/self/statm").unwrap();
        let pages: usize = sizes.split(' ').nth(1).unwrap().parse().unwrap();
        let resident = (pages * rustix::param::page_size()) as isize;
        Self { heap: crate::heap::live_bytes(), resident, threads, descriptors }
    }

    /// The first reading that `is_settled`, or the one after a minute.
    pub fn when(is_settled: impl Fn(&Self) -> bool) -> Self {
        let began = Instant::now();
        loop {
            let footprint = Self::now();
            if is_settled(&footprint) || began.elapsed() > Duration::from_secs(60) {
                return footprint;
            }
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// Resident memory needs the more slack, since the allocator keeps pages that it has freed.
    pub fn is_level_with(&self, before: &Self, heap_slack: isize, resident_slack: isize) -> bool {
        self.heap - before.heap <= heap_slack
            && self.resident - before.resident <= resident_slack
            && self.threads <= before.threads
            && self.descriptors <= before.descriptors
    }
}

impl fmt::Display for Footprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { heap, resident, threads, descriptors } = self;
        let (heap, resident) = (heap / 1024, resident / 1024);
        write!(
            f,
            "heap {heap} KiB, resident {resident} KiB, {threads} threads, {descriptors} descriptors"
        )
    }
}
