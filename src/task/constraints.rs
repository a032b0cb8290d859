//! The options that decide when a task may start.

use std::fmt;
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::num::NonZeroU64;
use std::sync::LazyLock;
use std::time::Duration;

use crate::time::nanos;

/// Which queued tasks start first. Within a level, the oldest does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// Starts last and is evicted first, but is passed over at most 16 times in a row.
    Low,
    /// The default.
    #[default]
    Normal,
    /// Starts first and is evicted last.
    High,
}

impl Priority {
    pub(crate) const ASCENDING: [Self; 3] = [Self::Low, Self::Normal, Self::High];

    /// Its bit in a set of priorities.
    #[inline]
    pub(crate) const fn bit(self) -> u8 {
        1 << self as u8
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["low", "normal", "high"][*self as usize])
    }
}

/// The latest moment at which a task may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Deadline(NonZeroU64);

impl Deadline {
    pub fn after(now: u64, allowed: Duration) -> Self {
        Self::at(now.saturating_add(nanos(allowed)))
    }

    pub fn at(moment: u64) -> Self {
        Self(NonZeroU64::new(moment).unwrap_or(NonZeroU64::MIN))
    }

    #[inline]
    pub fn moment(self) -> u64 {
        self.0.get()
    }
}

/// A user's key, hashed. A collision would only run two keys one at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(NonZeroU64);

impl Key {
    pub fn of(key: impl Hash) -> Self {
        static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let mut hasher = ByValue(SEED.build_hasher());
        key.hash(&mut hasher);
        Self(NonZeroU64::new(hasher.finish()).unwrap_or(NonZeroU64::MIN))
    }
}

/// Hashes an integer by its value alone, so that `17u32` and `17i64` are one key.
struct ByValue(DefaultHasher);

macro_rules! write_as_i128 {
    ($($method:ident: $integer:ty),*) => {$(
        fn $method(&mut self, value: $integer) {
            self.0.write_i128(value as i128);
        }
    )*};
}

impl Hasher for ByValue {
    write_as_i128!(write_u8: u8, write_u16: u16, write_u32: u32, write_u64: u64, write_usize: usize);
    write_as_i128!(write_i8: i8, write_i16: i16, write_i32: i32, write_i64: i64, write_isize: isize);

    fn write_i128(&mut self, value: i128) {
        self.0.write_i128(value);
    }

    fn write_u128(&mut self, value: u128) {
        self.0.write_u128(value);
        // The largest values have the same bits as negative ones.
        if i128::try_from(value).is_err() {
            self.0.write_u8(1);
        }
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.finish()
    }
}
