//! Systems on which a thread's name is not cut short, and a new thread inherits nothing from its spawner.

use std::io;

pub(super) fn set_short_name(_prefix: &str, _number: u64) {}

pub(super) struct Inheritance;

impl Inheritance {
    pub fn of_this_thread() -> Self {
        Self
    }

    pub fn spawn<T>(&self, spawn: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        spawn()
    }
}
