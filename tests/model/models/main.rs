//! The real scheduler, run by shuttle under many seeded schedules. Each model is named after the
//! guarantee that it checks. A lost wake-up shows as a deadlock, or as work left over at rest.

mod any_mix;
mod blocking_queue;
mod closures;
mod cycles;
mod delays;
mod explore;
mod groups;
mod handles;
mod lending;
mod nesting;
mod ordering;
mod permits;
mod resizing;
mod retries;
mod schedules;
mod short_tasks;
mod shutdown;
mod spawning;
mod support;
mod waiters;
mod waking;
mod worker_state;
