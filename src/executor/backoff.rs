//! The usual pauses between a task's attempts.

use std::iter::FusedIterator;
use std::time::{Duration, SystemTime};

use retry_policies::policies::ExponentialBackoff;
use retry_policies::{Jitter, RetryDecision, RetryPolicy};

const MIN_FIRST_PAUSE: Duration = Duration::from_millis(1);
/// `retry_policies` adds each pause to the system's time, which a far longer one would overflow.
const MAX_PAUSE: Duration = Duration::from_secs(366 * 24 * 60 * 60);

/// Capped, jittered, exponential pauses, for [`retry`](crate::TaskBuilder::retry).
///
/// Each pause is a random time between half of `first` and a bound. The bound starts at `first`, and
/// doubles with each retry until it reaches `max`. [`between`](Self::between) sets those two.
///
/// ```
/// use std::time::Duration;
///
/// let backoff = crewpool::Backoff::retries(5).between(Duration::from_secs(1), Duration::from_secs(4));
/// assert_eq!(backoff.filter(|pause| pause.as_secs() <= 4).count(), 5);
/// ```
#[derive(Clone, Debug)]
#[must_use = "pass it to `retry`"]
pub struct Backoff {
    policy: ExponentialBackoff,
    given: u32,
}

impl Backoff {
    /// Pauses for this many retries after the first attempt. `first` is 100 ms, and `max` is 30 s.
    pub fn retries(retries: u32) -> Self {
        let policy = ExponentialBackoff::builder().jitter(Jitter::Bounded);
        Self { policy: policy.build_with_max_retries(retries), given: 0 }
            .between(Duration::from_millis(100), Duration::from_secs(30))
    }

    /// Sets the bound of the first pause, and of every pause. `first` is at least 1 ms, so that it can
    /// double. `max` wins if it is the shorter, and is at most a year.
    pub fn between(mut self, first: Duration, max: Duration) -> Self {
        self.policy.max_retry_interval = max.min(MAX_PAUSE);
        self.policy.min_retry_interval =
            first.max(MIN_FIRST_PAUSE).min(self.policy.max_retry_interval);
        self
    }
}

impl Iterator for Backoff {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        let now = SystemTime::now();
        let RetryDecision::Retry { execute_after } = self.policy.should_retry(now, self.given)
        else {
            return None;
        };
        self.given += 1;
        // The bounds hold even if the system's clock is set between its two readings.
        let pause = execute_after.duration_since(now).unwrap_or_default();
        Some(pause.clamp(self.policy.min_retry_interval / 2, self.policy.max_retry_interval))
    }
}

impl FusedIterator for Backoff {}
