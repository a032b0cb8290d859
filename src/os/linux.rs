//! Linux cuts a thread's name at 15 bytes, and gives a new thread its spawner's CPUs and niceness.

use std::ffi::CString;
use std::hash::BuildHasher;
use std::sync::mpsc;
use std::{io, thread};

use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use rustix::process::getpriority_process;
use rustix::thread::{CpuSet, sched_getaffinity, set_name};

const MAX_NAME_BYTES: usize = 15;

/// Gives a thread whose name Linux would cut one that keeps its number, and a digest of its prefix.
pub(super) fn set_short_name(prefix: &str, number: u64) {
    let whole = format!("{prefix}{number}");
    // The user's thread factory may have chosen another name.
    if whole.len() > MAX_NAME_BYTES && thread::current().name() == Some(&whole) {
        let tail = format!("~{:03x}-{number}", FxBuildHasher.hash_one(prefix) >> 20 & 0xfff);
        let head = &prefix[..prefix.floor_char_boundary(MAX_NAME_BYTES.saturating_sub(tail.len()))];
        let _ = CString::new(format!("{head}{tail}")).map(|name| set_name(&name));
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Attributes {
    cpus: Option<CpuSet>,
    niceness: Option<i32>,
}

impl Attributes {
    fn of_this_thread() -> Self {
        Self { cpus: sched_getaffinity(None).ok(), niceness: getpriority_process(None).ok() }
    }
}

type Request = Box<dyn FnOnce() + Send>;

/// What a pool's threads should inherit: the attributes of the thread that built it.
///
/// A thread may not lower its own niceness. So a parked thread with the right attributes is kept, one
/// for each set that any pool was built with, to spawn for submitters that have others.
pub(super) struct Inheritance {
    attributes: Attributes,
    spawner: Option<mpsc::Sender<Request>>,
}

impl Inheritance {
    pub fn of_this_thread() -> Self {
        static SPAWNERS: Mutex<Vec<(Attributes, mpsc::Sender<Request>)>> = Mutex::new(Vec::new());
        let (attributes, mut spawners) = (Attributes::of_this_thread(), SPAWNERS.lock());
        if !spawners.iter().any(|(known, _)| *known == attributes) {
            spawners.extend(start_spawner().map(|spawner| (attributes, spawner)));
        }
        let spawner = spawners.iter().find(|(known, _)| *known == attributes);
        Self { attributes, spawner: spawner.map(|(_, spawner)| spawner.clone()) }
    }

    /// Calls `spawn` on a thread that has the right attributes.
    pub fn spawn<T: Send + 'static>(
        &self,
        spawn: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let differs = Attributes::of_this_thread() != self.attributes;
        let Some(spawner) = self.spawner.as_ref().filter(|_| differs) else { return spawn() };
        let (answer, answered) = mpsc::channel();
        let _ = spawner.send(Box::new(move || _ = answer.send(spawn())));
        answered.recv().map_err(|_| io::Error::other("the system refused a new thread"))?
    }
}

fn start_spawner() -> Option<mpsc::Sender<Request>> {
    let (sender, requests) = mpsc::channel::<Request>();
    let named = || thread::Builder::new().name("crewpool-spawn".into());
    // Each request gets a thread of its own, since one pool's factory must not hold up another's.
    let serve = move || requests.into_iter().for_each(|request| _ = named().spawn(request));
    named().spawn(serve).ok().map(|_| sender)
}
