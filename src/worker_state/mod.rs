//! The value that each worker of a pool has for its tasks, such as a connection.

mod factory;
mod local;
mod retries;

pub(crate) use factory::StateFactory;
pub(crate) use local::{StateScope, with_state};
pub(crate) use retries::{Retries, Stateless};
