//! A set's live pools, and the order in which they close.

use std::sync::{Arc, Once};
use std::thread;

use parking_lot::Mutex;

use super::declaration::Declaration;
use crate::ThreadPoolExecutor;

pub(super) const CLOSING_THREAD: &str = "crewpool-close";

#[derive(Clone, Default)]
pub(super) struct Roster {
    pub(super) members: Vec<Member>,
    /// Indexes of `members`, feeders first.
    pub(super) closing_order: Vec<usize>,
    /// Set when closing begins, so that no pool joins too late to be closed.
    pub(super) sealed: bool,
}

#[derive(Clone)]
pub(super) struct Member {
    pub(super) pool: ThreadPoolExecutor,
    pub(super) declaration: Arc<Declaration>,
    /// Whether the files still have it.
    pub(super) is_declared: bool,
}

impl Roster {
    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.members.iter().position(|member| member.declaration.name == name)
    }

    pub(super) fn includes_this_thread(&self) -> bool {
        self.members.iter().any(|member| member.pool.is_own_worker())
    }

    /// Gives each pool to `end` on a thread of its own, once `end` has returned for its feeders.
    pub(super) fn in_closing_order<R: Send>(
        self,
        end: impl Fn(ThreadPoolExecutor) -> R + Sync,
    ) -> Vec<R> {
        struct Step<R> {
            feeders: Vec<usize>,
            pool: Mutex<Option<ThreadPoolExecutor>>,
            result: Mutex<Option<R>>,
            done: Once,
        }

        let steps: Vec<_> = (self.members.iter())
            .map(|member| Step {
                feeders: (member.declaration.close_after.iter())
                    .filter_map(|feeder| self.position(feeder))
                    .collect(),
                pool: Mutex::new(Some(member.pool.clone())),
                result: Mutex::new(None),
                done: Once::new(),
            })
            .collect();
        drop(self.members);

        let run = |step: &Step<R>| {
            step.done.call_once(|| {
                step.feeders.iter().for_each(|&feeder| steps[feeder].done.wait());
                *step.result.lock() = step.pool.lock().take().map(&end);
            });
        };
        thread::scope(|scope| {
            for step in self.closing_order.iter().map(|&index| &steps[index]) {
                let thread = thread::Builder::new().name(CLOSING_THREAD.to_owned());
                if thread.spawn_scoped(scope, move || run(step)).is_err() {
                    // Slower but safe, because every feeder has been started.
                    run(step);
                }
            }
        });
        steps.into_iter().filter_map(|step| step.result.into_inner()).collect()
    }
}
