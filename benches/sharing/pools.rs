//! The pools that are compared. Each of crewpool's has the default queue.

use std::sync::Arc;

use crewpool::{ExecutorBuilder, ThreadPoolExecutor};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;

pub enum Pool {
    InOrder(ThreadPoolExecutor),
    Grouped(ThreadPoolExecutor),
    Semaphores(Runtime, [Arc<Semaphore>; 2]),
}

fn builder() -> ExecutorBuilder {
    ThreadPoolExecutor::builder("sharing")
}

impl Pool {
    pub fn in_order(threads: usize) -> Self {
        Self::InOrder(builder().max_threads(threads).build().unwrap())
    }

    pub fn grouped(threads: usize) -> Self {
        Self::Grouped(builder().max_threads(threads).build().unwrap())
    }

    pub fn self_sizing() -> Self {
        Self::Grouped(builder().auto_size(true).build().unwrap())
    }

    /// Each of two tenants may run as many tasks as crewpool would let it. Any number may wait.
    pub fn semaphores(threads: usize) -> Self {
        let mut runtime = Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).max_blocking_threads(threads).build().unwrap();
        let permits = threads - threads.div_ceil(20);
        Self::Semaphores(runtime, [(); 2].map(|()| Arc::new(Semaphore::new(permits))))
    }

    /// Says whether the task was accepted.
    pub fn submit(&self, tenant: usize, weight: u16, task: impl FnOnce() + Send + 'static) -> bool {
        match self {
            Self::InOrder(pool) => pool.execute(task).is_ok(),
            Self::Grouped(pool) => pool.task().group(tenant).weight(weight).execute(task).is_ok(),
            Self::Semaphores(runtime, semaphores) => {
                let semaphore = semaphores[tenant].clone();
                runtime.spawn(async move {
                    let permit = semaphore.acquire_owned().await.unwrap();
                    tokio::task::spawn_blocking(move || (task(), drop(permit)));
                });
                true
            }
        }
    }
}
