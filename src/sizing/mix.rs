//! Counts finished tasks so that those which did next to nothing hardly count.
//!
//! A task that finds itself too late and returns at once is not throughput. Were it counted, a pool
//! would seem to finish as much with two threads as with two hundred.

/// Tasks that finished since the last sample, and took about as long as each other.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Finished {
    pub count: f64,
    /// Their run times, added up.
    pub time: f64,
}

/// A task counts in full if it takes this share of the typical time.
const FULL_SHARE: f64 = 1.0 / 12.0;
/// Or this many seconds.
const ALWAYS_FULL: f64 = 0.000_4;

#[derive(Debug, Default)]
pub(super) struct Mix {
    /// The run time of the tasks that take up the threads' time, as a geometric mean.
    typical: Option<f64>,
}

impl Mix {
    /// Waiting for each other can make a few tasks very long, so the others are also compared with `base`.
    pub fn count(&mut self, groups: &[Finished], base: Option<f64>) -> Finished {
        let groups = groups.iter().filter(|it| it.count > 0.0 && it.time > 0.0);
        let time: f64 = groups.clone().map(|it| it.time).sum();
        if time <= 0.0 {
            return Finished::default();
        }
        let mean = |group: &Finished| group.time / group.count;
        let latest = groups.clone().map(|it| it.time / time * mean(it).ln()).sum::<f64>().exp();
        let before = self.typical.unwrap_or(latest);
        let typical = before * (latest / before).powf((time / before / 3.0).min(0.3));
        self.typical = Some(typical);
        let full = (FULL_SHARE * typical.min(base.unwrap_or(typical))).min(ALWAYS_FULL);
        let weight = |group| (mean(group) / full).powi(4).min(1.0);
        Finished { count: groups.map(|it| it.count * weight(it)).sum(), time }
    }
}
