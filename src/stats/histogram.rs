//! Fixed buckets that keep an exact count and sum each.

const MICRO: u64 = 1_000;
const MILLI: u64 = 1_000_000;
const SECOND: u64 = 1_000_000_000;

/// Inclusive upper bounds in nanoseconds. One more bucket takes what is above them.
#[rustfmt::skip]
pub(crate) const BUCKET_BOUNDS: [u64; 23] = [
    10 * MICRO, 25 * MICRO, 50 * MICRO, 100 * MICRO, 250 * MICRO, 500 * MICRO,
    MILLI, 2_500 * MICRO, 5 * MILLI, 10 * MILLI, 25 * MILLI, 50 * MILLI,
    100 * MILLI, 250 * MILLI, 500 * MILLI, SECOND, 2_500 * MILLI, 5 * SECOND,
    10 * SECOND, 30 * SECOND, 60 * SECOND, 300 * SECOND, 1_800 * SECOND,
];

/// For each power of two, the bucket that it falls in and that bucket's bound.
const OCTAVES: [(usize, u64); 64] = {
    let (mut octaves, mut power, mut bucket) = ([(BUCKET_BOUNDS.len(), u64::MAX); 64], 0, 0);
    while bucket < BUCKET_BOUNDS.len() {
        if 1 << power <= BUCKET_BOUNDS[bucket] {
            octaves[power] = (bucket, BUCKET_BOUNDS[bucket]);
            power += 1;
        } else {
            bucket += 1;
        }
    }
    octaves
};

/// Each bound is at least twice the one before, so an octave holds at most one.
#[inline(always)]
fn bucket_of(nanos: u64) -> usize {
    if nanos <= BUCKET_BOUNDS[0] {
        return 0;
    }
    let (bucket, bound) = OCTAVES[nanos.ilog2() as usize];
    bucket + usize::from(nanos > bound)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bucket {
    pub count: u64,
    /// A backlog of a million tasks would overflow 64 bits of waiting in five hours.
    pub nanos: u128,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Histogram {
    pub buckets: [Bucket; BUCKET_BOUNDS.len() + 1],
}

impl Histogram {
    #[inline]
    pub fn record(&mut self, samples: impl ExactSizeIterator<Item = u64> + Clone) {
        let start = (u64::MAX, 0, 0);
        let (least, most, sum) =
            samples.clone().fold(start, |(least, most, sum): (u64, u64, u128), nanos| {
                (least.min(nanos), most.max(nanos), sum + u128::from(nanos))
            });
        let mut add = |sample, count, nanos| {
            let bucket = &mut self.buckets[bucket_of(sample)];
            (bucket.count, bucket.nanos) = (bucket.count + count, bucket.nanos + nanos);
        };
        // Tasks that run one after another mostly take about as long.
        if bucket_of(least) == bucket_of(most) {
            add(most, samples.len() as u64, sum);
        } else {
            samples.for_each(|nanos| add(nanos, 1, nanos.into()));
        }
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().map(|bucket| bucket.count).sum()
    }

    pub fn nanos(&self) -> u128 {
        self.buckets.iter().map(|bucket| bucket.nanos).sum()
    }

    pub fn add(&mut self, other: &Self) {
        for (mine, theirs) in self.buckets.iter_mut().zip(&other.buckets) {
            mine.count += theirs.count;
            mine.nanos += theirs.nanos;
        }
    }
}

/// The queue waits and run times of tasks that share a name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Timings {
    pub wait: Histogram,
    pub run: Histogram,
}

impl Timings {
    pub fn add(&mut self, other: &Self) {
        self.wait.add(&other.wait);
        self.run.add(&other.run);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_agrees_with_a_search_around_every_power_of_two() {
        for nanos in (0..64).flat_map(|power| [(1 << power) - 1, 1 << power]).chain([u64::MAX]) {
            assert_eq!(bucket_of(nanos), BUCKET_BOUNDS.partition_point(|&bound| bound < nanos));
        }
    }

    #[test]
    fn a_bound_belongs_to_the_bucket_below_it() {
        for (index, bound) in BUCKET_BOUNDS.into_iter().enumerate() {
            let mut histogram = Histogram::default();
            histogram.record([bound, bound + 1].into_iter());
            assert_eq!(histogram.buckets[index], Bucket { count: 1, nanos: bound.into() });
            assert_eq!(
                histogram.buckets[index + 1],
                Bucket { count: 1, nanos: (bound + 1).into() }
            );
        }
    }
}
