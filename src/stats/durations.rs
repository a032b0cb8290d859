//! A histogram as users read it.

use std::fmt;
use std::time::Duration;

use super::histogram::{Bucket, Histogram};

/// How long tasks waited, or ran. It holds every task that a worker has finished.
///
/// ```
/// let pool = crewpool::ThreadPoolExecutor::builder("mail").build()?;
/// let before = pool.stats().run;
/// pool.submit(|| ())?.join()?;
/// let lately = pool.stats().run.since(&before);
/// assert_eq!((lately.count(), lately.quantile(0.99)), (1, Some(lately.total())));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Durations(pub(crate) Histogram);

impl Durations {
    /// How many tasks it holds.
    pub fn count(&self) -> u64 {
        self.0.count()
    }

    /// Their exact sum.
    pub fn total(&self) -> Duration {
        Duration::from_nanos_u128(self.0.nanos())
    }

    /// Their exact mean, if there are any.
    pub fn mean(&self) -> Option<Duration> {
        mean(Bucket { count: self.count(), nanos: self.0.nanos() })
    }

    /// About the time that this share of the tasks stayed within, such as 0.99 for the 99th percentile.
    ///
    /// It is the mean of the [bucket](crate::export::histogram_buckets) that holds that task. It is `None` if
    /// there are no tasks, or if `share` is not from 0 to 1.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        if !(0.0..=1.0).contains(&share) {
            return None;
        }
        let rank = ((share * self.count() as f64).ceil() as u64).min(self.count()).max(1);
        let mut seen = 0;
        mean(self.0.buckets.into_iter().find(|bucket| {
            seen += bucket.count;
            seen >= rank
        })?)
    }

    /// Only the tasks that have finished since an earlier reading of the same pool.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let buckets = std::array::from_fn(|index| {
            let (now, before) = (self.0.buckets[index], earlier.0.buckets[index]);
            Bucket {
                count: now.count.saturating_sub(before.count),
                nanos: now.nanos.saturating_sub(before.nanos),
            }
        });
        Self(Histogram { buckets })
    }
}

fn mean(bucket: Bucket) -> Option<Duration> {
    bucket.nanos.checked_div(bucket.count.into()).map(Duration::from_nanos_u128)
}

impl fmt::Debug for Durations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Durations")
            .field("count", &self.count())
            .field("mean", &self.mean())
            .field("p99", &self.quantile(0.99))
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_covers_only_the_tasks_since_an_earlier_reading() {
        let mut before = Durations::default();
        before.0.record([100_000_000_000].into_iter());
        let none = before.since(&before);
        assert_eq!((none.mean(), none.quantile(0.5)), (None, None));

        let mut now = before.clone();
        for (count, seconds) in [(90, 1), (5, 4), (5, 20)] {
            now.0.record(std::iter::repeat_n(seconds * 1_000_000_000, count));
        }
        let added = now.since(&before);
        assert_eq!(added.mean(), Some(Duration::from_millis(2100)));
        for (share, seconds) in [(0.0, 1), (0.9, 1), (0.91, 4), (0.95, 4), (0.96, 20), (1.0, 20)] {
            assert_eq!(added.quantile(share), Some(Duration::from_secs(seconds)), "{share}");
        }
        assert_eq!([-0.1, 99.0, f64::NAN].map(|share| added.quantile(share)), [None; 3]);
    }
}
