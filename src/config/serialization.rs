//! serde for the settings. Formats that do not describe themselves carry each value as text.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::ser::{Serialize, Serializer};

use super::draft::{Draft, SETTINGS, find_setting};
use super::scalar::{Kind, Scalar};
use super::settings::PoolConfig;
use super::values::{QueueCapacity, RejectionPolicy};

impl Serialize for PoolConfig {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entries = SETTINGS.iter().map(|setting| (setting.key, (setting.write)(self)));
        // Collected, because some formats need the length first.
        let given: Vec<_> = entries.filter(|(_, value)| !matches!(value, Scalar::Null)).collect();
        serializer.collect_map(given)
    }
}

impl<'de> Deserialize<'de> for PoolConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ConfigVisitor)
    }
}

struct ConfigVisitor;

impl<'de> Visitor<'de> for ConfigVisitor {
    type Value = PoolConfig;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of pool settings, such as { max_threads = 8 }")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<PoolConfig, A::Error> {
        let mut draft = Draft::new();
        while let Some(key) = entries.next_key::<String>()? {
            let setting = find_setting(&key).map_err(de::Error::custom)?;
            draft.set(setting, &entries.next_value()?).map_err(de::Error::custom)?;
        }
        Ok(draft.finish())
    }
}

macro_rules! serde_as_scalar {
    ($kind:ty, $what:literal) => {
        impl Serialize for $kind {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.write().serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $kind {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::read(&Scalar::deserialize(deserializer)?)
                    .map_err(|problem| de::Error::custom(format_args!("{} {problem}", $what)))
            }
        }
    };
}

serde_as_scalar!(QueueCapacity, "the queue capacity");
serde_as_scalar!(RejectionPolicy, "the rejection policy");

impl Serialize for Scalar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let typed = serializer.is_human_readable();
        match *self {
            Self::Text(ref text) => serializer.serialize_str(text),
            Self::Flag(flag) if typed => serializer.serialize_bool(flag),
            Self::Whole(number) if typed && let Ok(number) = u64::try_from(number) => {
                serializer.serialize_u64(number)
            }
            _ => serializer.serialize_str(&self.to_string()),
        }
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(ScalarVisitor)
        } else {
            String::deserialize(deserializer).map(Self::Text)
        }
    }
}

/// Accepts anything, so that the setting can word the refusal.
struct ScalarVisitor;

impl<'de> Visitor<'de> for ScalarVisitor {
    type Value = Scalar;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, text, true or false")
    }

    fn visit_unit<E>(self) -> Result<Scalar, E> {
        Ok(Scalar::Null)
    }

    fn visit_none<E>(self) -> Result<Scalar, E> {
        Ok(Scalar::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Scalar, E> {
        Ok(Scalar::Flag(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Scalar, E> {
        Ok(Scalar::Whole(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Scalar, E> {
        Ok(Scalar::Whole(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Scalar, E> {
        Ok(Scalar::Float(format!("{number:?}")))
    }

    fn visit_str<E>(self, text: &str) -> Result<Scalar, E> {
        Ok(Scalar::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Scalar, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| Scalar::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Scalar, A::Error> {
        IgnoredAny.visit_map(entries).map(|_| Scalar::Table)
    }
}
