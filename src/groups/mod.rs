//! Shares a pool's threads and queue between groups of tasks. It takes no lock and starts no task.
//!
//! Each group has a *virtual time*: the thread time that it has had, divided by its weight. The group
//! with the least starts next.

mod group;
mod identity;
mod limits;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use identity::GroupId;
pub(crate) use limits::{GroupLoad, headroom};
pub(crate) use table::{Charge, Groups, LargestGroup};
