//! One value as a person wrote it, and its reading as each kind of setting.
//!
//! Every kind can be read from text, because that is all an environment variable can hold.

use std::fmt;
use std::time::Duration;

use humantime_serde::re::humantime;

use super::settings::MAX_DURATION;
use super::values::{QueueCapacity, RejectionPolicy};

const MAX_QUOTE_BYTES: usize = 128;
const MAX_EXACT_FLOAT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
const POLICIES: [RejectionPolicy; 5] = [
    RejectionPolicy::Abort,
    RejectionPolicy::CallerRuns,
    RejectionPolicy::Discard,
    RejectionPolicy::DiscardOldest,
    RejectionPolicy::Block,
];

#[derive(Clone, Debug)]
pub(crate) enum Scalar {
    Null,
    Flag(bool),
    Whole(i128),
    /// As it was spelled, because `1.000` is not as clear as `1.0`.
    Float(String),
    Text(String),
    List,
    Table,
}

impl Scalar {
    fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text.trim()),
            _ => None,
        }
    }

    fn is_word(&self, words: &[&str]) -> bool {
        self.text().is_some_and(|text| words.iter().any(|word| word.eq_ignore_ascii_case(text)))
    }

    /// The text that a number could be read from.
    fn digits(&self) -> Option<&str> {
        match self {
            Self::Float(digits) => Some(digits),
            _ => self.text(),
        }
    }

    /// The `25` of `25.000`, which is 25 thousand in much of the world.
    fn ambiguous_thousands(&self) -> Option<u16> {
        self.digits()?
            .strip_suffix(".000")?
            .parse()
            .ok()
            .filter(|number| (1..1000).contains(number))
    }

    /// Templates write whole numbers as floats too, such as `8.0` and `1e+06`.
    fn whole(&self) -> Option<i128> {
        if let Self::Whole(number) = self {
            return Some(*number);
        }
        let number: f64 = self.digits()?.parse().ok()?;
        let is_whole = number.fract() == 0.0 && number.abs() <= MAX_EXACT_FLOAT;
        (is_whole && self.ambiguous_thousands().is_none()).then_some(number as i128)
    }

    fn refuse<T>(&self, advice: impl fmt::Display) -> Result<T, String> {
        Err(format!("is {self}; {advice}"))
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("empty"),
            Self::Flag(flag) => flag.fmt(f),
            Self::Whole(number) => number.fmt(f),
            Self::Text(text) => f.write_str(&quote(text)),
            Self::Float(digits) => write!(f, "{digits:.MAX_QUOTE_BYTES$}"),
            Self::List => f.write_str("a list"),
            Self::Table => f.write_str("a table"),
        }
    }
}

/// A user's text for a message: quoted, escaped and short.
pub(crate) fn quote(text: &str) -> String {
    let (shown, rest) = text.split_at(text.floor_char_boundary(MAX_QUOTE_BYTES));
    format!("{shown:?}{}", if rest.is_empty() { "" } else { "..." })
}

/// What `max_threads`, `max-threads`, `maxThreads` and `MAX_THREADS` have in common.
pub(crate) fn fold(word: &str) -> String {
    word.replace(['_', '-', ' '], "").to_lowercase()
}

/// The type of a setting.
pub(super) trait Kind: Sized {
    /// The error continues a sentence that starts with the setting's key.
    fn read(value: &Scalar) -> Result<Self, String>;

    /// `Null` stands for leaving the key out.
    fn write(&self) -> Scalar;
}

impl Kind for bool {
    fn read(value: &Scalar) -> Result<Self, String> {
        match (value, value.whole()) {
            (Scalar::Flag(flag), _) => Ok(*flag),
            (_, Some(number @ (0 | 1))) => Ok(number == 1),
            _ if value.is_word(&["true", "yes", "on"]) => Ok(true),
            _ if value.is_word(&["false", "no", "off"]) => Ok(false),
            _ => value.refuse("write true or false"),
        }
    }

    fn write(&self) -> Scalar {
        Scalar::Flag(*self)
    }
}

impl Kind for usize {
    fn read(value: &Scalar) -> Result<Self, String> {
        if let Some(n) = value.ambiguous_thousands() {
            return value
                .refuse(format_args!("the dot could mean thousands, so write {n} or {n}000"));
        }
        match value.whole().map(u32::try_from) {
            Some(Ok(number)) => Ok(number as usize),
            _ => {
                value.refuse(format_args!("write a whole number from 0 to {}, such as 8", u32::MAX))
            }
        }
    }

    fn write(&self) -> Scalar {
        Scalar::Whole(*self as i128)
    }
}

impl Kind for QueueCapacity {
    fn read(value: &Scalar) -> Result<Self, String> {
        if value.is_word(&["unbounded"]) {
            return Ok(Self::Unbounded);
        }
        usize::read(value).map(Self::Bounded).map_err(|problem| problem + ", or \"unbounded\"")
    }

    fn write(&self) -> Scalar {
        self.limit().map_or_else(|| Scalar::Text(self.to_string()), |limit| limit.write())
    }
}

impl Kind for RejectionPolicy {
    fn read(value: &Scalar) -> Result<Self, String> {
        let word = fold(value.text().unwrap_or_default());
        let word = word.strip_suffix("policy").unwrap_or(&word);
        match POLICIES.into_iter().find(|policy| fold(policy.as_str()) == word) {
            Some(policy) => Ok(policy),
            None => {
                let names = POLICIES.map(|policy| quote(policy.as_str()));
                value.refuse(format_args!("write one of {}", names.join(", ")))
            }
        }
    }

    fn write(&self) -> Scalar {
        Scalar::Text(self.to_string())
    }
}

impl Kind for Duration {
    fn read(value: &Scalar) -> Result<Self, String> {
        const FORMS: &str = r#"write a duration such as "500ms", "60s" or "1h 30m""#;
        const TOO_LONG: &str = r#"write at most "366d", or "forever""#;

        match value.whole() {
            Some(0) => return Ok(Self::ZERO),
            Some(n @ 1..) => return value.refuse(format_args!(r#"add a unit: "{n}s" or "{n}ms""#)),
            _ if value.is_word(&["forever"]) => return Ok(Self::MAX),
            _ => {}
        }
        let Some(text) = value.text().filter(|text| text.len() <= 64) else {
            return value.refuse(FORMS);
        };
        if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
            return value.refuse(r#"M could mean minutes or months, so write "1m" or "30d""#);
        }
        // humantime panics on a sum near 2^64 seconds, which 64 bytes of short numbers cannot reach.
        if text.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > 10) {
            return value.refuse(TOO_LONG);
        }
        // It also skips spaces inside a number, and so would read "1 30m" as 130 minutes.
        let numbers = text.split(char::is_alphabetic);
        if numbers.map(str::trim).any(|number| number.contains(char::is_whitespace)) {
            return value.refuse(FORMS);
        }
        match humantime::parse_duration(&text.to_lowercase()) {
            Ok(duration) if duration <= MAX_DURATION => Ok(duration),
            Ok(_) => value.refuse(TOO_LONG),
            Err(_) => value.refuse(FORMS),
        }
    }

    fn write(&self) -> Scalar {
        if *self > MAX_DURATION {
            return Scalar::Text("forever".to_owned());
        }
        Scalar::Text(humantime::format_duration(*self).to_string())
    }
}

/// A limit that can be turned off.
impl Kind for Option<Duration> {
    fn read(value: &Scalar) -> Result<Self, String> {
        if matches!(value, Scalar::Null) || value.is_word(&["none"]) {
            return Ok(None);
        }
        Duration::read(value).map(Some).map_err(|problem| problem + ", or \"none\" for no limit")
    }

    fn write(&self) -> Scalar {
        self.as_ref().map_or_else(|| Scalar::Text("none".to_owned()), Kind::write)
    }
}

/// A number with a computed default. It refuses "none", which would read as "no limit".
impl Kind for Option<usize> {
    fn read(value: &Scalar) -> Result<Self, String> {
        if matches!(value, Scalar::Null) || value.is_word(&["default"]) {
            return Ok(None);
        }
        usize::read(value).map(Some).map_err(|problem| problem + ", or \"default\"")
    }

    fn write(&self) -> Scalar {
        self.as_ref().map_or(Scalar::Null, Kind::write)
    }
}

/// A number that has no limit by default.
pub(super) fn read_limit(value: &Scalar) -> Result<Option<usize>, String> {
    if matches!(value, Scalar::Null) || value.is_word(&["none"]) {
        return Ok(None);
    }
    usize::read(value).map(Some).map_err(|problem| problem + ", or \"none\" for no limit")
}

impl Kind for Option<String> {
    fn read(value: &Scalar) -> Result<Self, String> {
        match value {
            Scalar::Null => Ok(None),
            Scalar::Text(text) => Ok(Some(text.clone())),
            _ => value.refuse(r#"write text in quotes, such as "mail-""#),
        }
    }

    fn write(&self) -> Scalar {
        self.clone().map_or(Scalar::Null, Scalar::Text)
    }
}
