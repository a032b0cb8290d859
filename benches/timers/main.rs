//! Delayed tasks, beside tokio's timer followed by `spawn_blocking`.
//!
//! `cargo bench -p crewpool-benches --bench timers` runs every section; name some after `--` to run
//! only those.

#[path = "../../tests/support/heap.rs"]
mod heap;
mod lateness;
mod pending;
#[path = "../scale/sections.rs"]
mod sections;

use crewpool::ThreadPoolExecutor;
use tokio::runtime::{Builder, Runtime};

fn pool() -> ThreadPoolExecutor {
    let pool = ThreadPoolExecutor::builder("timers").max_threads(2).prestart(true);
    pool.max_delayed_tasks(usize::MAX).build().unwrap()
}

fn runtime() -> Runtime {
    Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap()
}

fn main() -> std::process::ExitCode {
    sections::run(&[("lateness", &lateness::on_an_idle_pool), ("pending", &pending::growth)])
}
