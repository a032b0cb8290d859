//! serde for the parts of `Stats` that do not derive it. A time is a number of seconds.

use std::time::Duration;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::counts::Rejections;
use super::durations::Durations;

pub(super) fn seconds<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(time.as_secs_f64())
}

impl Serialize for Rejections {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let counts = self.by_outcome();
        let mut fields = serializer.serialize_struct("Rejections", counts.len())?;
        counts.iter().try_for_each(|(outcome, count)| fields.serialize_field(outcome, count))?;
        fields.end()
    }
}

impl Serialize for Durations {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let times = [
            ("total_seconds", Some(self.total())),
            ("mean_seconds", self.mean()),
            ("p50_seconds", self.quantile(0.5)),
            ("p90_seconds", self.quantile(0.9)),
            ("p99_seconds", self.quantile(0.99)),
        ];
        let mut fields = serializer.serialize_struct("Durations", 1 + times.len())?;
        fields.serialize_field("count", &self.count())?;
        for (name, time) in times {
            fields.serialize_field(name, &time.map(|time| time.as_secs_f64()))?;
        }
        fields.end()
    }
}
