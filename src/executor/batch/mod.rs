//! `map` and its forms: a window of ordinary tasks that moves along an input.
//!
//! A task costs more than a quick item, so several such items share one. If that task fails, is dropped
//! unrun or takes long, the items that it has not started go back to the window, for other tasks.

mod alarm;
mod forms;
mod items;
mod iterator;
mod limits;
mod stream;
mod task;
mod template;
mod window;

pub(super) use forms::{batch_form, batch_forms};
pub use iterator::Batch;
pub use stream::BatchStream;
pub(super) use template::Template;
pub(super) use window::Order;
