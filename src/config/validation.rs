//! Refuses settings that cannot work, and says what to change.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::settings::PoolConfig;
use super::values::{QueueCapacity, RejectionPolicy};

const MAX_THREADS: usize = 32_768;
const MAX_NAME_BYTES: usize = 128;
const STACK_SIZES: RangeInclusive<usize> = 128 << 10..=1 << 30;

/// A setting that cannot work. The message names the pool and the key, and says what to change.
///
/// ```
/// let builder = crewpool::ThreadPoolExecutor::builder("mail").core_threads(8).max_threads(4);
/// let error = builder.build().unwrap_err();
/// assert_eq!((error.pool(), error.key()), ("mail", "core_threads"));
/// assert!(error.to_string().ends_with("lower core_threads or raise max_threads"));
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct ConfigError {
    pool: String,
    key: &'static str,
    problem: String,
}

impl ConfigError {
    pub(crate) fn new(pool: &str, key: &'static str, problem: impl Into<String>) -> Self {
        let pool = pool[..pool.floor_char_boundary(MAX_NAME_BYTES)].to_owned();
        Self { pool, key, problem: problem.into() }
    }

    /// The name of the pool.
    pub fn pool(&self) -> &str {
        &self.pool
    }

    /// The setting at fault, such as `max_threads`, or `name` for the pool's name.
    pub fn key(&self) -> &str {
        self.key
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pool {:?}: {} {}", self.pool, self.key, self.problem)
    }
}

impl std::error::Error for ConfigError {}

/// `main` prints a returned error with `Debug`.
impl fmt::Debug for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PoolConfig {
    /// Checks these settings for a pool of this name.
    pub(crate) fn validate(&self, pool: &str) -> Result<(), ConfigError> {
        let refuse = |key, problem: &str| Err(ConfigError::new(pool, key, problem));
        let (core, max) = (self.core_threads, self.max_threads);

        // The Prometheus exporter renders `a\b` and `a\\b` as one label value.
        if pool.trim().is_empty() || pool.contains('\\') || !fits_a_thread_name(pool) {
            return refuse(
                "name",
                &format!(
                    "must be 1 to {MAX_NAME_BYTES} bytes with no control character or backslash, such as \"mail\""
                ),
            );
        }
        if !self.thread_name_prefix.as_deref().is_none_or(fits_a_thread_name) {
            return refuse(
                "thread_name_prefix",
                &format!(
                    "must be at most {MAX_NAME_BYTES} bytes with no control character, such as \"mail-\""
                ),
            );
        }
        // Either count alone sets both, so when they are equal the user may have written either.
        if core == max && max > MAX_THREADS {
            let problem = format!("and max_threads are {max}; lower them to {MAX_THREADS} or less");
            return refuse("core_threads", &problem);
        }
        for (key, threads) in [("core_threads", core), ("max_threads", max)] {
            if threads > MAX_THREADS {
                return refuse(key, &format!("is {threads}; lower it to {MAX_THREADS} or less"));
            }
        }
        if max == 0 {
            return refuse(
                "max_threads",
                "is 0, so no task could run; set it to 1 or more (core_threads alone sets both)",
            );
        }
        if core > max {
            return refuse(
                "core_threads",
                &format!(
                    "({core}) is above max_threads ({max}); lower core_threads or raise max_threads"
                ),
            );
        }
        if self.queue_capacity == QueueCapacity::Unbounded
            && !self.grows_eagerly()
            && max > core.max(1)
        {
            return refuse(
                "max_threads",
                &format!(
                    "({max}) can never be reached, because an unbounded queue never fills; \
                 bound queue_capacity, turn on eager_growth, or raise core_threads to {max}"
                ),
            );
        }
        if self.rejection_policy == RejectionPolicy::DiscardOldest && self.queue_limit() == 0 {
            return refuse(
                "rejection_policy",
                "is discard_oldest, but with a queue_capacity of 0 there is nothing to discard; \
                 raise queue_capacity or use discard",
            );
        }
        if self.max_running_per_group == Some(0) {
            return refuse(
                "max_running_per_group",
                "is 0, so no task could ever start; raise it, or set it to none",
            );
        }
        if let Some(size) = self.stack_size.filter(|size| !STACK_SIZES.contains(size)) {
            return refuse(
                "stack_size",
                &format!(
                    "is {size} bytes; use {} (128 KiB) to {} (1 GiB)",
                    STACK_SIZES.start(),
                    STACK_SIZES.end()
                ),
            );
        }
        for (key, limit) in [
            ("start_deadline", self.start_deadline),
            ("stuck_task_threshold", self.stuck_task_threshold),
        ] {
            if limit == Some(Duration::ZERO) {
                return refuse(
                    key,
                    "is 0, which every task would exceed; raise it, or set it to none",
                );
            }
        }
        Ok(())
    }

    /// For settings that come as a whole, whose equal thread counts may only be the defaults.
    pub(crate) fn check_room_to_size(&self, pool: &str) -> Result<(), ConfigError> {
        if self.auto_size && self.core_threads == self.max_threads {
            let problem = format!(
                "has nothing to choose, since core_threads and max_threads are both {}; \
                 set them to the bounds that you want, such as 1 and 512",
                self.max_threads
            );
            return Err(ConfigError::new(pool, "auto_size", problem));
        }
        Ok(())
    }

    /// Checks that a live pool with these settings can take on `next`.
    pub(crate) fn validate_change(&self, next: &Self, pool: &str) -> Result<(), ConfigError> {
        let fixed = [
            ("thread_name_prefix", self.thread_name_prefix != next.thread_name_prefix),
            ("stack_size", self.stack_size != next.stack_size),
        ];
        match fixed.into_iter().find(|&(_, changed)| changed) {
            Some((key, _)) => Err(ConfigError::new(
                pool,
                key,
                "cannot change on a live pool; put the old value back, or restart with the new one",
            )),
            None => next.validate(pool),
        }
    }
}

fn fits_a_thread_name(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES && !text.contains(char::is_control)
}
