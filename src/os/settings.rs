//! The settings that all threads of one pool share, and that no change of configuration can alter.

use std::io;

use super::platform::{self, Inheritance};
use crate::sync::thread::Builder;

pub(crate) struct ThreadSettings {
    prefix: String,
    stack_size: Option<usize>,
    inheritance: Inheritance,
}

impl ThreadSettings {
    /// Call it on the thread that builds the pool.
    pub fn of_this_thread(prefix: String, stack_size: Option<usize>) -> Self {
        Self { prefix, stack_size, inheritance: Inheritance::of_this_thread() }
    }

    pub fn name(&self, number: u64) -> String {
        format!("{}{number}", self.prefix)
    }

    pub fn builder(&self, number: u64) -> Builder {
        let builder = Builder::new().name(self.name(number));
        self.stack_size.into_iter().fold(builder, Builder::stack_size)
    }

    /// Calls `spawn` so that its new thread inherits from the pool's builder, not from the caller.
    pub fn spawn_as_builder<T: Send + 'static>(
        &self,
        spawn: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        self.inheritance.spawn(spawn)
    }

    /// Call it on the new thread, so that the system's tools can tell it from the others.
    pub fn set_short_name(&self, number: u64) {
        platform::set_short_name(&self.prefix, number);
    }
}
